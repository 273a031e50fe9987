"""Prints the import that would give a report's code a name that it lacks. It runs as a trial's script.

Its first argument lists, in JSON, names with the attributes that the code asks of each. The first name is looked for,
and the others only in the module that has it. The other arguments are the distributions to look in.
"""

import collections
import glob
import importlib
import json
import os
import pkgutil
import re
import sys
import time
from types import ModuleType
from typing import Iterator, List, Optional, Tuple

SECONDS = 30
_NOT_FOR_USERS = re.compile(r"_|tests?$|conftest|setup|benchmarks?$|examples?$|vendor|extern")


def top_modules(distribution: str) -> List[str]:
    wanted = re.sub(r"[-_.]+", "_", distribution).lower()
    for folder in sys.path:
        for record in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "RECORD")):
            if os.path.basename(os.path.dirname(record)).partition("-")[0].replace(".", "_").lower() == wanted:
                with open(record, encoding="utf-8") as file:
                    tops = re.findall(r"^([A-Za-z]\w*)(?:/__init__)?\.py,", file.read(), re.M)
                return sorted(set(tops))
    return []


def public_modules(tops: List[str]) -> Iterator[Tuple[str, ModuleType]]:
    """The shallow ones first."""
    waiting, deadline = collections.deque(tops), time.time() + SECONDS
    while waiting and time.time() < deadline:
        name = waiting.popleft()
        try:
            module = importlib.import_module(name)
        except (Exception, SystemExit):
            continue
        yield name, module
        inner = (each[1] for each in pkgutil.iter_modules(getattr(module, "__path__", [])))
        waiting.extend(name + "." + each for each in inner if not _NOT_FOR_USERS.match(each))


def import_from(path: str, module: ModuleType, name: str, attributes: List[str]) -> Optional[str]:
    def fits(value: object) -> bool:
        return all(hasattr(value, attribute) for attribute in attributes)

    parent, _, last = path.rpartition(".")
    if last == name and attributes and fits(module):
        return "from {} import {}".format(parent, name) if parent else "import " + name
    if hasattr(module, name) and fits(getattr(module, name)):
        return "from {} import {}".format(path, name)
    is_short_for_it = len(name) <= 4 and re.match(".*".join(name.lower()), last.lower())
    return "import {} as {}".format(path, name) if attributes and is_short_for_it and fits(module) else None


def main(wanted: str, *distributions: str) -> None:
    (name, attributes), *others = json.loads(wanted)
    for path, module in public_modules([top for each in distributions for top in top_modules(each)]):
        try:
            statement = import_from(path, module, name, attributes)
            # A short name is more likely the reporter's own variable.
            more = [import_from(path, module, *each) for each in others if statement and len(each[0]) > 2]
        except Exception:
            continue
        if statement:
            print("".join("\nfound: " + each for each in [statement, *more] if each))
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
