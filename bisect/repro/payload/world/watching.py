"""Logs what a Python process of a trial reads and writes, and refuses the writes that would reach the user's files.

Every Python process of a trial imports this, so it imports little. `sightings` reads the log.
"""

import errno
import os
import sys
from _thread import get_ident
from os import fsdecode, fsencode
from stat import S_ISDIR

from . import paths, wrapping, zones

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, List, Optional, Set, Tuple

LOG = "seen"
# It holds how the names of the variables begin whose reading is logged.
VARIABLES = "REPRO_WATCHED_VARIABLES"
NO_PROGRAMS = "REPRO_NO_PROGRAMS"
# An entry of the log is one of these, then its text, then a zero byte.
READ, LISTED, PROBED, WROTE, MADE, ESCAPED, REFUSED = "r", "l", "p", "w", "m", "e", "!"
VARIABLE, COPIED, PROGRAM, WORDS, COMPILED = "v", "V", "x", "t", "c"
_NOT_FILES = ("/proc/", "/sys/", "/dev/null", "/dev/tty", "/dev/pts", "/dev/std", "/dev/fd/", "/dev/urandom")
# Libraries ask these about the machine. They read nothing of the user's.
_INQUIRIES = ("uname", "ldconfig", "lscpu", "nproc", "nvidia-smi", "sysctl", "sw_vers", "hostname", "lsb_release")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class _Refusal(PermissionError):
    pass


class _Watch:
    def __init__(self, log: str) -> None:
        self.log = log
        self.zones = zones.Zones(os.environ.get(zones.VARIABLE, ""))
        self.unwatched = self.zones.installed + _NOT_FILES + (os.path.dirname(log) + "/",)
        self.refuses_programs = NO_PROGRAMS in os.environ
        self.known: Set[str] = set()
        self.busy: Set[int] = set()
        self.listed_variables: Dict[str, str] = {}

    def add(self, kind: str, text: str) -> None:
        if kind + text not in self.known:
            self.known.add(kind + text)
            paths.append(self.log, fsencode(kind + text) + b"\0")

    def look(self, kind: str, path: "Any") -> None:
        if isinstance(path, int) or (isinstance(path, str) and path.startswith(self.unwatched)):
            return
        path = paths.absolute("." if path is None else path)
        if not (path + "/").startswith(self.unwatched):
            self.add(kind, path)

    def change(self, kind: str, path: "Any", follows: bool = True) -> None:
        """`follows` is false for the calls that act on a link itself."""
        if isinstance(path, int):
            return
        path = paths.absolute(path)
        if path.startswith(_NOT_FILES) or ("/__pycache__" in path and path.startswith(self.zones.installed)):
            return
        real = paths.real(path, follows)
        zone = None if real.startswith(_NOT_FILES) else self.zones.of(real)
        if zone is None and self.zones.of(path) == zones.OWN and not real.startswith(_NOT_FILES):
            self._refuse(ESCAPED, real)
        if zone == zones.GUARDED:
            self._refuse(REFUSED, real)
        if not path.startswith(self.unwatched):
            self.add(kind, path)

    def _refuse(self, kind: str, real: str) -> None:
        if "/__pycache__" not in real:
            self.add(kind, real)
        raise _Refusal(real)

    def opened(self, path: "Any", _mode: "Any", flags: int) -> None:
        is_new = flags & (os.O_TRUNC | os.O_EXCL)
        if not is_new and flags & os.O_ACCMODE != os.O_WRONLY:
            self.look(READ, path)
        if flags & _WRITING:
            self.change(MADE if is_new else WROTE, path)

    def renamed(self, source: "Any", target: "Any", *folders: "Any") -> None:
        if all(folder in (-1, None) for folder in folders):
            self.look(READ, source)
            self.change(WROTE, source, follows=False)
            self.change(MADE, target, follows=False)
            if S_ISDIR(paths.mode(source)):  # What is read under its new name cannot be traced.
                self.add(COMPILED, "")

    def removed(self, path: "Any", folder: "Any" = None, *_: "Any") -> None:
        if folder in (-1, None):
            self.look(PROBED, path)
            if paths.mode(path, follows=False):
                self.change(MADE, path, follows=False)

    def made_folder(self, path: "Any", _mode: "Any" = None, folder: "Any" = None) -> None:
        if folder in (-1, None):
            self.look(PROBED, path)
            if not paths.mode(path, follows=False):
                self.change(MADE, path, follows=False)

    def linked(self, source: "Any", target: "Any", *_: "Any") -> None:
        end = fsdecode(source)
        self.look(READ, end if end.startswith("/") else paths.absolute(target) + "/../" + end)
        self.change(MADE, target, follows=False)

    def connected(self, database: "Any") -> None:
        address = fsdecode(database)
        path = address[5:].partition("?")[0] if address.startswith("file:") else address
        if path and ":memory:" not in path:
            self.look(READ, path)
            self.look(READ, path + "-wal")  # It holds the latest rows.
            if "mode=ro" not in address:
                self.change(WROTE, path)

    def imported(self, _name: str, file: "Optional[str]", *_: "Any") -> None:
        """Only an extension's event has a file."""
        if file and (not file.startswith(self.zones.installed[0]) or "-packages/" in file or "dbm" in file):
            self.look(READ, file)
            self.add(COMPILED, "")

    def started(self, program: "Any", words: "Any", variables: "Any" = None) -> None:
        words = [fsdecode(word) for word in ([words] if isinstance(words, (str, bytes)) else words)]
        program = fsdecode(program or words[0])
        name = paths.name_of(program)
        if name == "sh" and words[1:2] == ["-c"] and paths.name_of(words[2].split()[0]) in _INQUIRIES:
            return
        if name not in _INQUIRIES:
            self.add(WORDS, " ".join(words))
            self.look(READ if "/" in program else PROBED, program)
            if not _is_watched(program, words, os.environ if variables is None else variables):
                self.add(PROGRAM, name)
                if self.refuses_programs:
                    self._refuse(REFUSED, name)

    def executed(self, program: "Any", words: "Any", variables: "Any" = None) -> None:
        """A search of PATH tries each folder."""
        if isinstance(program, int) or "/" not in fsdecode(program) or paths.mode(program):
            self.started(None if isinstance(program, int) else program, words, variables)

    def variable(self, name: "Any") -> None:
        self.add(COPIED if self.listed_variables.get(name) is name else VARIABLE, fsdecode(name))


def _is_watched(program: str, words: "List[str]", variables: "Any") -> bool:
    """Whether it is the environment's Python or one of its scripts, and will start this watch too."""
    commands = variables.get("VIRTUAL_ENV", "") + "/bin/"
    path = program if "/" in program else commands + program
    has_probe = "REPRO_NOTES" in variables and "/payload/startup" in variables.get("PYTHONPATH", "")
    if not has_probe or not path.startswith(commands) or not paths.mode(path):
        return False
    if paths.name_of(path).startswith("python"):
        flags = [word for word in words[1:4] if word.startswith("-") and not word.startswith(("--", "-W", "-X", "-m"))]
        return not set("".join(flags)) & set("ISE")
    return b"python" in paths.first_bytes(path, 60)


_HANDLERS: "Dict[str, Callable[..., object]]" = {
    "open": _Watch.opened,
    "os.stat": lambda watch, path, *_: watch.look(PROBED, path),
    "os.chdir": lambda watch, path: watch.look(PROBED, path),
    "os.listdir": lambda watch, path: watch.look(LISTED, path),
    "os.scandir": lambda watch, path: watch.look(LISTED, path),
    "os.rename": _Watch.renamed,
    "os.remove": _Watch.removed,
    "os.rmdir": _Watch.removed,
    "os.mkdir": _Watch.made_folder,
    "os.symlink": _Watch.linked,
    "os.link": lambda watch, source, target, *_: (watch.opened(source, None, os.O_RDWR), watch.change(MADE, target)),
    "os.truncate": lambda watch, path, *_: watch.opened(path, None, os.O_RDWR),
    "os.chmod": lambda watch, path, *_: watch.change(WROTE, path),
    "os.utime": lambda watch, path, *_: watch.change(WROTE, path),
    "shutil.rmtree": lambda watch, path, *_: paths.mode(path) and watch.change(MADE, path),
    "sqlite3.connect": _Watch.connected,
    "import": _Watch.imported,
    "ctypes.dlopen": lambda watch, _name: watch.add(COMPILED, ""),
    "subprocess.Popen": lambda watch, program, words, _folder, variables: watch.started(program, words, variables),
    "os.system": lambda watch, command: watch.started(None, ["sh", "-c", command]),
    "os.exec": _Watch.executed,
    "os.posix_spawn": _Watch.executed,
    "variable": _Watch.variable,
}
_watch: "Optional[_Watch]" = None
_is_wrapped = False


def start(log: str) -> None:
    global _watch, _is_wrapped
    if _watch is None or _watch.log != log:
        _watch = _Watch(log)
    if not _is_wrapped:
        _is_wrapped = True
        wrapping.wrap(_hear)
        _watch_variables()
    if not hasattr(sys, "addaudithook"):  # Nothing tells when an extension is loaded.
        _hear("ctypes.dlopen", (None,))


def stop() -> None:
    global _watch
    _watch = None


def _hear(event: str, arguments: "Tuple[Any, ...]") -> None:
    __tracebackhide__ = True
    if event not in _HANDLERS or _watch is None or get_ident() in _watch.busy:
        return
    watch, refused = _watch, None
    watch.busy.add(get_ident())
    try:
        _HANDLERS[event](watch, *arguments)
    except _Refusal as refusal:
        refused = refusal.args[0]
    except (OSError, TypeError, ValueError, LookupError, AttributeError, RecursionError):
        pass  # The call itself complains about bad arguments.
    finally:
        watch.busy.discard(get_ident())
    if refused:
        raise PermissionError(errno.EACCES, "A trial may not change this file", refused)


def _watch_variables() -> None:
    """Through the functions that spell a name, so that no frame of ours shows in a KeyError.

    Most names do not matter, and are passed over with a test that torch.compile can follow.
    """
    environ: Any = os.environ
    beginnings = tuple(environ.get(VARIABLES, "").split())
    encode, decode = environ.encodekey, environ.decodekey

    def encodekey(name: str) -> "Any":
        encoded = encode(name)
        if name.startswith(beginnings):
            _hear("variable", (name,))
        return encoded

    def decodekey(encoded: bytes) -> "Any":
        name = decode(encoded)
        if _watch is not None:
            _watch.listed_variables[name] = name
        return name

    environ.encodekey, environ.decodekey = encodekey, decodekey
