"""Finds the exceptions in a log, and among them the root cause."""

import re
from dataclasses import dataclass, field, replace

_LONGEST_LINE = 2000
_LONGEST_MESSAGE = 12
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
# What torch, torchrun, pytest and exception groups put before each line of a traceback.
_PREFIX = re.compile(r"^(?:\[(?:rank|default)\d+\]: ?|INTERNALERROR> ?|E {3}| {0,12}[|+] )+")
_RANK = re.compile(r"^\[(?:rank|default)(\d+)\]:|^-- Process (\d+) terminated")
_FRAME = re.compile(r'\s*File "([^"]*)", line (\d+)(?:, in ?(.*))?$')
_NAME = r"(?:[A-Za-z_<][\w<>]*\.)*[A-Za-z_]\w*"
_AFTER_FRAMES = re.compile(rf"({_NAME})(?::(?: (.*))?)?$")
_ERROR_NAME = r"(?:[A-Za-z_]\w*\.)*(?:(?:[A-Z]\w*)?(?:Error|Exception)|Stop(?:Async)?Iteration)"
_ON_ITS_OWN = re.compile(rf"({_ERROR_NAME})(?:: (.*))?$")
_CAUSED = "The above exception was the direct cause of the following exception"
_DURING = "During handling of the above exception, another exception occurred"
_LAUNCHERS = {"ChildFailedError", "ProcessRaisedException", "ProcessExitedException", "CalledProcessError"}
_LOST_PEER = re.compile(
    r"Connection (?:closed|reset) by (?:peer|remote)|Socket (?:closed|Timeout)|Broken pipe|Received \d+ death signal"
    r"|got signal: 15|remote process exited|Failed to recv, got 0 bytes|NCCL communicator was aborted",
    re.I,
)


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    function: str
    code: str = ""


@dataclass(frozen=True)
class Raised:
    type: str
    message: str
    frames: tuple[Frame, ...] = ()
    """Outermost first. Empty for an exception that was printed as one line."""
    cause: "Raised | None" = None
    """What it was raised `from`."""
    rank: int | None = None
    """The rank that the log itself names, where a script starts its own."""

    @property
    def short_type(self) -> str:
        return self.type.rpartition(".")[2]

    @property
    def chain(self) -> tuple["Raised", ...]:
        """This exception, then its causes down to the root."""
        links = [self]
        while links[-1].cause:
            links.append(links[-1].cause)
        return tuple(links)

    @property
    def is_echo(self) -> bool:
        """Whether it only tells that another process failed."""
        return self.short_type in _LAUNCHERS or _LOST_PEER.search(self.chain[-1].message) is not None


def plain_text(log: str) -> str:
    return _COLOUR.sub("", log).replace("\r\n", "\n").replace("\r", "\n")


def exceptions_in(log: str) -> list[Raised]:
    """Every exception in the order of printing. One that caused the next is that one's `cause`."""
    reader = _Reader()
    for line in plain_text(log).split("\n"):
        reader.take(line)
    return reader.found


@dataclass
class _Reader:
    found: list[Raised] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    rank: int | None = None
    cause: Raised | None = None
    open_message: bool = False
    awaits_code: bool = False
    ignored: bool = False

    def take(self, raw: str) -> None:
        if named := _RANK.match(raw):
            self.rank = int(named[1] or named[2])
        line = _PREFIX.sub("", raw[:_LONGEST_LINE]).rstrip()
        if self._take_marker(line):
            self.open_message = False
        elif self.awaits_code and line and (line[0].isspace() or not _ends_traceback(line)):
            self.frames[-1] = replace(self.frames[-1], code=line.strip())
            self.awaits_code = False
        elif header := (_ends_traceback(line) if self.frames else not self.open_message and _ON_ITS_OWN.match(line)):
            self._take_header(header)
        elif self.open_message:
            self._take_message(line)

    def _take_marker(self, line: str) -> bool:
        """Whether it is one of the lines that Python itself words."""
        if line.startswith("Exception ignored"):
            self.ignored = True
        elif line.endswith("(most recent call last):"):
            self.frames, self.awaits_code = [], False
        elif frame := _FRAME.match(line):
            self.frames.append(Frame(frame[1], int(frame[2]), frame[3] or ""))
            self.awaits_code = True
        elif line.startswith(_CAUSED) and self.found:
            self.cause = self.found.pop()
        elif line.startswith(_DURING) and self.found:
            self.found.pop()
        else:
            return False
        return True

    def _take_header(self, header: re.Match[str]) -> None:
        if not self.ignored:
            cause = self.cause if self.cause is None or len(self.cause.chain) < 20 else self.cause.chain[-1]
            self.found.append(Raised(header[1], (header[2] or "").strip(), tuple(self.frames), cause, self.rank))
        self.open_message = not self.ignored and ":" in header[0]
        self.frames, self.cause, self.awaits_code, self.ignored = [], None, False, False

    def _take_message(self, line: str) -> None:
        last = self.found[-1]
        if again := _ON_ITS_OWN.match(line):
            self.found.append(Raised(again[1], (again[2] or "").strip(), rank=self.rank))
        elif line and last.message.count("\n") < _LONGEST_MESSAGE:
            self.found[-1] = replace(last, message=f"{last.message}\n{line}".strip())
        elif not line and last.message:
            self.open_message = False


def _ends_traceback(line: str) -> re.Match[str] | None:
    header = _AFTER_FRAMES.match(line)
    if not header:
        return None
    # Code that has lost its indentation, such as `raise`, is not an exception's name.
    return header if header[2] is not None or header[1].rpartition(".")[2].lstrip("_")[:1].isupper() else None


def root_cause(log: str) -> Raised | None:
    """The last exception that is neither a launcher's wrapper nor a peer's lost connection, or else the last."""
    found = exceptions_in(log)
    own = [raised for raised in found if not raised.is_echo]
    if not own:
        return found[-1] if found else None
    last = own[-1]
    if not last.frames:
        # A script that repeats a rank's error as one line still has that rank's traceback above it.
        last = next((r for r in own if r.frames and r.short_type == last.short_type and _alike(r, last)), last)
    return last


def _alike(full: Raised, repeated: Raised) -> bool:
    return full.message[:20] == repeated.message[:20]
