"""Lists the pinned packages for which a mirror has a newer release."""

import json
import re
import sys

from packaging import version

PINS = """
# runtime
alpha==1.4.2
beta==2.0
gamma==0.9  # held back
"""
MIRROR = json.dumps(
    {
        "alpha": ["1.4.2", "1.5.0", "2.0.0rc1"],
        "beta": ["1.0", "2.0"],
        "gamma": ["0.9", "1.0-final-SNAPSHOT", "1.1"],
    }
)


def read_pins(text):
    pins = {}
    for line in text.splitlines():
        line = line.partition("#")[0].strip()
        if not line:
            continue
        match = re.fullmatch(r"([\w-]+)==(\S+)", line)
        if match is None:
            sys.exit(f"cannot read {line!r}")
        pins[match[1]] = match[2]
    return pins


def newest(releases, prereleases=False):
    best = None
    for text in releases:
        parsed = version.parse(text)
        if parsed.is_prerelease and not prereleases:
            continue
        if best is None or parsed > best:
            best = parsed
    return best


def outdated(pins, mirror):
    for name, pinned in sorted(pins.items()):
        try:
            latest = newest(mirror[name])
        except KeyError:
            print(f"{name} is not on the mirror", file=sys.stderr)
        else:
            if latest > version.parse(pinned):
                yield name, pinned, latest


def main():
    rows = list(outdated(read_pins(PINS), json.loads(MIRROR)))
    width = max(len(name) for name, _, _ in rows)
    for name, pinned, latest in rows:
        print(f"{name:<{width}}  {pinned} -> {latest}")


main()
