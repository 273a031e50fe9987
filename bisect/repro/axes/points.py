"""Reads a point as the user typed it."""

import re
from datetime import UTC, datetime, timedelta

from repro.envs import index
from repro.envs.releases import Release
from repro.errors import BadInput


def parse_date(typed: str) -> datetime | None:
    """The end of that day in UTC, or the moment itself if it has a time. None if it is not spelt like a date."""
    text = typed.strip()
    if text.lower() == "today":
        text = datetime.now(UTC).date().isoformat()
    if re.fullmatch(r"\d\d?[-/]\d\d?[-/]\d{4}", text):
        raise BadInput(f"The date {typed} could be read in two ways.", "Write it as YYYY-MM-DD.")
    match = re.fullmatch(r"(\d{4})[-/](\d\d?)[-/](\d\d?)([T ]\d\d:.+)?", text)
    if not match:
        return None
    try:
        moment = datetime.fromisoformat(f"{match[1]}-{match[2]:0>2}-{match[3]:0>2}{match[4] or ''}")
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        return moment if match[4] else moment + timedelta(days=1)
    except (ValueError, OverflowError):
        raise BadInput(f"{typed} is not a date.", "Write it as YYYY-MM-DD.") from None


def is_release(typed: str) -> bool:
    """Whether a point is spelt like a version, `latest` or a date, and not like a git ref."""
    text = typed.strip()
    is_hash = re.fullmatch(r"[0-9a-f]{7,40}", text) and not re.fullmatch(r"20\d{6}", text)
    return text.lower() == "latest" or parse_date(text) is not None or (not is_hash and bool(index.parse_version(text)))


def release_at(package: str, typed: str, where: str = "") -> Release:
    """The release that a version, `latest` or a date stands for."""
    if (moment := parse_date(typed)) is None:
        return index.find_release(package, typed, where)
    known = index.regular(index.known_releases(package, where))
    if earlier := [release for release in known if release.date and release.date < moment]:
        return earlier[-1]
    dates = [release.date for release in known if release.date]
    raise BadInput(
        f"{package} has no release by {typed}." if dates else f"The index gives no dates for {package}.",
        f"Its first is from {min(dates):%Y-%m-%d}." if dates else "Give a version in place of the date.",
    )
