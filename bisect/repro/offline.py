"""The switch that keeps a run away from every server but the package indexes and the model hub."""

import os


def index_only() -> bool:
    return os.environ.get("REPRO_INDEX_ONLY", "").strip().lower() not in ("", "0", "false", "no", "off")
