"""The warm parent's side of the shortcut: importing ahead, and moving a forked child into its own environment."""

import gc
import importlib
import os
import sys
import threading
from typing import Any, Dict, List, Set


class _Lookups:
    """Records every top-level name that is looked for, since a package that is absent matters too."""

    def __init__(self) -> None:
        self.names: Set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self.names.add(name.partition(".")[0])


def import_ahead(modules: List[str], subject_modules: List[str]) -> Dict[str, Any]:
    """Says whether forking is safe, which names the imports depended on, and which import drew in the subject."""
    lookups = _Lookups()
    sys.meta_path.insert(0, lookups)
    usable, draws_subject = True, None
    gc.disable()
    for module in modules:
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            usable = usable and (module + ".").startswith("{}.".format(error.name))
        except BaseException:
            usable = False
        if draws_subject is None and lookups.names.intersection(subject_modules):
            draws_subject = module
    sys.meta_path.remove(lookups)
    # A child's collector would otherwise walk, and so copy, every object of the parent.
    getattr(gc, "freeze", gc.collect)()
    gc.enable()
    cuda = sys.modules.get("torch.cuda")
    forkable = threading.active_count() == 1 and not getattr(cuda, "_initialized", False)
    names = lookups.names.union(name.partition(".")[0] for name in sys.modules)
    return {"usable": usable and forkable, "names": sorted(names), "draws_subject": draws_subject}


def enter_environment(prefix: str) -> None:
    """Makes this process look as if the environment's own Python had started it."""
    old = sys.prefix
    sys.path[:] = [prefix + path[len(old) :] if path.startswith(old + os.sep) else path for path in sys.path]
    sys.prefix = sys.exec_prefix = prefix
    sys.executable = os.path.join(prefix, "bin", "python")
    importlib.invalidate_caches()
    loaded: Dict[str, Any] = sys.modules
    if "site" in loaded:
        loaded["site"].PREFIXES[:] = [prefix if path == old else path for path in loaded["site"].PREFIXES]
    if "multiprocessing.spawn" in loaded:
        loaded["multiprocessing.spawn"].set_executable(sys.executable)
    if "tempfile" in loaded:
        loaded["tempfile"].tempdir = None
    if "pkg_resources" in loaded and old != prefix:
        loaded["pkg_resources"]._initialize_master_working_set()


def reseed() -> None:
    """A new interpreter starts with new random state, and so must a fork."""
    loaded: Dict[str, Any] = sys.modules
    for name in ("random", "numpy.random"):
        if name in loaded:
            loaded[name].seed()
    generator = getattr(loaded.get("torch"), "default_generator", None)
    if generator is not None:
        generator.seed()
