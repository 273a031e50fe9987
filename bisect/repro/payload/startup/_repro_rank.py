"""One rank of the built-in workload, in an interpreter of its own."""

import json
import os

if __name__ == "__main__":
    __import__("_repro_payload.workload.main").workload.main.run_rank(json.loads(os.environ["REPRO_WORKLOAD"]))
