"""`repro cache`."""

import json
import re
import shutil
import time
from dataclasses import asdict
from typing import Annotated, Any

import typer

from repro.cli import options as shared
from repro.envs import cache, eviction
from repro.envs.usage import AREAS, Usage, readable
from repro.errors import BadInput
from repro.runners.upkeep import stored_images

app = typer.Typer(add_completion=False, rich_markup_mode=None, help="Show what takes the space, and prune it.")
_LARGEST_SHOWN = 8
_DAY = 24 * 3600
_UV_ADVICE = "`uv cache prune` or `uv cache clean` frees those."


@app.callback(invoke_without_command=True)
def default(context: typer.Context, as_json: shared.Json = False) -> None:
    if context.invoked_subcommand is None:
        show(as_json)


@app.command()
def show(as_json: shared.Json = False) -> None:
    """List the areas and the largest entries. This is the default."""
    survey = _survey()
    print(json.dumps(survey) if as_json else "\n".join(_lines(survey)))


@app.command()
def prune(
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Keep the most recently used, up to this size, such as 20g.")
    ] = None,
    unused_for: Annotated[
        str | None, typer.Option(metavar="DAYS", help="Remove what has not been used for this many days.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would go, and remove nothing.")] = False,
    as_json: shared.Json = False,
) -> None:
    """Remove layers, images and whatever else can be made again, least recently used first.

    With no option, prunes to REPRO_CACHE_LIMIT, or without that removes all that it can. Journals, entries that a run
    is using, and files that repro did not make always stay.
    """
    limit = eviction.standing_limit() if max_size is None else eviction.parse_limit(max_size, "--max-size")
    if limit is None:
        limit = 0 if unused_for is None else 1 << 62
    since = 0 if unused_for is None else time.time() - _days(unused_for) * _DAY
    images = stored_images()
    cache.let_go()  # This is no run, and needs nothing in the cache.
    pruned = eviction.prune(limit, images, since, dry_run)
    if as_json:
        print(json.dumps({"format": 1, "dry_run": dry_run, **asdict(pruned)}))
        return
    count = f"{len(pruned.removed)} {'entry' if len(pruned.removed) == 1 else 'entries'}"
    verb, left = ("Would remove", "would be left") if dry_run else ("Removed", "is left")
    print(f"{verb} {count}, {readable(pruned.before - pruned.after)}. {readable(pruned.after)} {left}.")
    for name in pruned.removed if dry_run else ():
        print(f"  {name}")
    if pruned.still_shared:
        print(f"{readable(pruned.still_shared)} of that stays on the disk as hard links elsewhere. {_UV_ADVICE}")
    if pruned.in_use:
        print(f"{pruned.in_use} more would go, but a run is using them.")
    elif pruned.after > limit:
        print("The rest is journals and the records that replay them, which always stay.")


def _days(typed: str) -> float:
    if not (match := re.fullmatch(r"(\d{1,5}(?:\.\d{1,9})?) ?(?:d|days?)?", typed.strip().lower())):
        raise BadInput(f"--unused-for: {typed!r} is not a number of days.", "Write one like 30 or 0.5.")
    return float(match[1])


def _survey() -> dict[str, Any]:
    usage, images = Usage(), stored_images()
    cache.let_go()
    areas = [
        {"name": area.name, "holds": area.holds, "entries": len(own), "size": usage.size_of(*own)}
        for area in AREAS
        if (own := [entry for entry in usage.entries if entry.area is area])
    ]
    if images:
        size = sum(image.size for image in images)
        areas.append({"name": "docker", "holds": "Docker images", "entries": len(images), "size": size})
    with cache.disk_errors():
        entries: list[dict[str, Any]] = [
            {
                "name": f"{entry.area.name}/{entry.path.name}",
                "size": usage.size_of(entry),
                "used": entry.used,
                "in_use": eviction.is_in_use(entry),
            }
            for entry in usage.entries
            if entry.area.evicted in ("unheld", "idle")
        ]
    entries += [{"name": each.name, "size": each.size, "used": each.used, "in_use": each.in_use} for each in images]
    return {
        "format": 1,
        "folder": str(cache.root()),
        "size": usage.size + sum(image.size for image in images),
        "shared": usage.size_of(*usage.entries, shared_only=True),
        "limit": eviction.standing_limit(),
        "free": shutil.disk_usage(next(up for up in (cache.root(), *cache.root().parents) if up.exists())).free,
        "areas": sorted(areas, key=lambda area: -int(str(area["size"]))),
        "entries": sorted(entries, key=lambda entry: -entry["size"]),
    }


def _lines(survey: dict[str, Any]) -> list[str]:
    limit = "no limit" if survey["limit"] is None else f"limit {readable(survey['limit'])}"
    lines = [f"{survey['folder']} holds {readable(survey['size'])} ({limit}; {readable(survey['free'])} free)"]
    if not survey["areas"]:
        return lines
    lines.append("")
    for area in survey["areas"]:
        lines.append(f"  {area['name']:<10}{readable(area['size']):>11}{area['entries']:>7}  {area['holds']}")
    lines += ["", "Largest:"] if survey["entries"] else []
    for entry in survey["entries"][:_LARGEST_SHOWN]:
        days = int((time.time() - entry["used"]) / _DAY)
        when = "in use" if entry["in_use"] else "used today" if days < 1 else f"used {days} day{'s' * (days > 1)} ago"
        lines.append(f"  {readable(entry['size']):>11}  {when:<18}{re.sub(r'-[0-9a-f]{20}$', '', entry['name'])}")
    if survey["shared"]:
        lines += [
            "",
            f"{readable(survey['shared'])} is hard links to files that uv's cache, or something else, has too.",
        ]
        lines.append(f"Pruning here leaves them on the disk. {_UV_ADVICE}")
    return [*lines, "", "Make room:  repro cache prune --max-size SIZE"]
