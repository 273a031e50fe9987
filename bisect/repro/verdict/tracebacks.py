"""Finds the exceptions in a log, and among them the root cause."""

import re
from dataclasses import dataclass, replace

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
    found: list[Raised] = []
    frames: list[Frame] = []
    rank: int | None = None
    cause: Raised | None = None
    open_message = awaits_code = ignored = False
    for raw in plain_text(log).split("\n"):
        if named := _RANK.match(raw):
            rank = int(named[1] or named[2])
        line = _PREFIX.sub("", raw[:_LONGEST_LINE]).rstrip()
        if line.startswith("Exception ignored"):
            ignored, open_message = True, False
        elif line.endswith("(most recent call last):"):
            frames, open_message, awaits_code = [], False, False
        elif frame := _FRAME.match(line):
            frames.append(Frame(frame[1], int(frame[2]), frame[3] or ""))
            open_message, awaits_code = False, True
        elif line.startswith(_CAUSED) and found:
            cause, open_message = found.pop(), False
        elif line.startswith(_DURING) and found:
            found.pop()
            open_message = False
        elif awaits_code and line and (line[0].isspace() or not _ends_traceback(line)):
            frames[-1] = replace(frames[-1], code=line.strip())
            awaits_code = False
        elif header := (_ends_traceback(line) if frames else not open_message and _ON_ITS_OWN.match(line)):
            if not ignored:
                shallow = cause if cause is None or len(cause.chain) < 20 else cause.chain[-1]
                found.append(Raised(header[1], (header[2] or "").strip(), tuple(frames), shallow, rank))
            open_message = not ignored and ":" in line
            frames, cause, awaits_code, ignored = [], None, False, False
        elif open_message and (again := _ON_ITS_OWN.match(line)):
            found.append(Raised(again[1], (again[2] or "").strip(), rank=rank))
        elif open_message and line and found[-1].message.count("\n") < _LONGEST_MESSAGE:
            found[-1] = replace(found[-1], message=f"{found[-1].message}\n{line}".strip())
        elif not line and open_message and found[-1].message:
            open_message = False
    return found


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
