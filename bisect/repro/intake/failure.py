"""Finds what went wrong in a report: its traceback, or else a symptom that it describes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from repro.intake.lines import Fact, Line
from repro.scenario.names import package_name
from repro.verdict.tracebacks import Raised, exceptions_in

Symptom = Literal["nan", "hang", "signal"]
_PREFIX = re.compile(r"(?:\[(?:rank|default)\d+\]: ?|stderr: )+")
_OPENS = re.compile(r"Traceback \(most recent call last\)|^\s*File \"[^\"]*\", line \d")
_FRAME = re.compile(r"File |Cell In|Input In|\[?<ipython-input|\[?[/~]|-*> ?\d|\d+ |\(?\.\.\.|[\^~│╭╰]")
_ERROR = r"(?:[A-Z]\w{0,60}(?:Error|Exception)|StopIteration)"
_CLOSES = re.compile(r"[\w.]{0,200}(?:Error|Exception|Iteration|Interrupt|Exit|Warning)\b")
_NAMED_FREELY = re.compile(r"(?:\w{1,60}\.){0,9}[A-Z]\w{0,60}[A-Z]\w{1,60}: ")
_INLINE = re.compile(rf"\b({_ERROR}): (\S.{{2,300}})")
_COMMENT_STARTS = re.compile(r"^(?:@?[\w-]{1,40} (?:· )?)?comment(?:ed\b| ·)")
_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\]+((?:google[/\\]+)?[A-Za-z]\w{0,60})([\w/\\.]{0,200})")
_CHAINS = ("The above exception was", "During handling of")
_PYTHON = re.compile(r"[/\\][Pp]ython(3)\.?(\d{1,2})[/\\]")
_RERAISED = re.compile(r"Caught \w+ in (?:replica|DataLoader|pin memory)")
# What differs on another machine or with a tiny model: paths, addresses and numbers.
_VOLATILE = re.compile(r"\(?(?:[A-Za-z]:\\|(?<![\w])[/~])\S+|0x[0-9a-f]+|(?<![\w.])\d[\d.]*")
_SYMPTOMS: tuple[tuple[Symptom, re.Pattern[str]], ...] = (
    ("signal", re.compile(r"\bseg(?:mentation )?fault|\bSIG(?:SEGV|BUS|ABRT)\b|core dumped|\bBus error", re.I)),
    ("nan", re.compile(r"\bnans?\b", re.I)),
    ("hang", re.compile(r"\b(?:hangs?|hanging|deadlocks?|freezes|(?:gets?|is) stuck)\b", re.I)),
)


@dataclass(frozen=True)
class Failure:
    type: str
    message: str
    """The part of it that another machine would print too."""
    places: tuple[str, ...]
    """The frames inside packages, each as `package/path.py function`, outermost first."""


def traceback_lines(lines: Sequence[Line]) -> frozenset[int]:
    """The numbers of the lines inside tracebacks, whose source code is not the reporter's script."""
    inside: set[int] = set()
    is_open = after_frame = False
    for line in lines:
        raw = _unprefixed(line)
        if _OPENS.search(raw):
            is_open, after_frame = True, "File " in raw
        elif not is_open or not raw.strip():
            continue
        elif _CLOSES.match(raw.strip()) or (not after_frame and _NAMED_FREELY.match(raw)):
            is_open = False
        elif after_frame or raw[0].isspace() or _FRAME.match(raw):
            after_frame = False
        else:
            is_open = False
            continue
        inside.add(line.number)
    return frozenset(inside)


def find_failure(lines: Sequence[Line]) -> Fact[Failure] | None:
    """The first failure in `lines`, which hold no script. Later ones are other people's, or other versions'."""
    found = [raised for raised in exceptions_in(_log(lines)) if not _RERAISED.match(raised.message)]
    own = [raised for raised in found if not raised.is_echo]
    inline = _inline(lines)
    if raised := next((raised for raised in own if raised.frames), None):
        root = raised.chain[-1]
        said = f"{root.type}: {root.message.partition(chr(10))[0]}".strip(": ")
        line = next((line for line in lines if _unprefixed(line).strip().endswith(said)), None)
        line = line or next((line for line in lines if root.type in line.raw), lines[0])
        # An error that the reporter quotes goes before the traceback in a later comment.
        between = (each.text for each in lines if inline and inline.line.number < each.number < line.number)
        if not any(map(_COMMENT_STARTS.search, between)) or (inline and inline.value.type == root.short_type):
            return Fact(Failure(root.short_type, stable_part(root.message), _places(raised)), line, said)
    return inline


def _inline(lines: Sequence[Line]) -> Fact[Failure] | None:
    """A notebook's traceback, one whose lines have run together, or one error quoted in a sentence."""
    # A title adds words of its own, so it comes last and gives only the type.
    for line in (*lines[1:], *lines[:1]):
        quoted = _INLINE.search(line.raw[:4000])
        if quoted and not Raised(quoted[1], quoted[2]).is_echo and not _RERAISED.match(quoted[2]):
            paths = [
                place for above in lines if above.number <= line.number for place in _INSTALLED.finditer(above.raw)
            ]
            places = tuple(f"{place[1]}{place[2]}".replace("\\", "/") for place in paths)
            in_backticks = line.raw.count("`", 0, quoted.start()) > 0
            message = (quoted[2].partition("`")[0] if in_backticks else quoted[2]).rstrip("* ")
            is_title = line.number == 1 and len(lines) > 1 and not places
            return Fact(Failure(quoted[1], "" if is_title else stable_part(message), places), line, quoted[0])
    return None


def find_symptom(lines: Sequence[Line]) -> Fact[Symptom] | None:
    for line in lines:
        for symptom, pattern in _SYMPTOMS:
            if pattern.search(line.text):
                return Fact(symptom, line)
    return None


def packages_in(failure: Failure) -> list[str]:
    """The packages that the traceback passes through, innermost first."""
    tops = (re.match(r"(?:google/+)?\w*", place) for place in reversed(failure.places))
    return list(dict.fromkeys(package_name(top[0].replace("/", "-")) for top in tops if top))


def python_in_paths(lines: Sequence[Line]) -> Fact[str] | None:
    for line in lines:
        if path := _PYTHON.search(line.raw):
            return Fact(f"{path[1]}.{path[2]}", line, f"...{path[0]}...")
    return None


def _unprefixed(line: Line) -> str:
    prefix = _PREFIX.match(line.raw)
    return line.raw[prefix.end() if prefix else 0 :][:4000]


def _log(lines: Sequence[Line]) -> str:
    """The tracebacks alone. One under a list item is indented as a whole, and has to end at the margin."""
    inside = traceback_lines(lines)
    texts = (_unprefixed(line) for line in lines if line.number in inside or _unprefixed(line).startswith(_CHAINS))
    return "\n".join(text.lstrip() if _CLOSES.match(text.lstrip()) else text for text in texts)


def _places(raised: Raised) -> tuple[str, ...]:
    frames = [frame for link in raised.chain for frame in link.frames]
    paths = ((_INSTALLED.search(frame.file), frame.function) for frame in frames)
    return tuple(f"{path[1]}{path[2]} {function}".replace("\\", "/") for path, function in paths if path)


def stable_part(message: str) -> str:
    pieces = [piece.strip(" ,:;([") for piece in _VOLATILE.split(message.partition("\n")[0][:300])]
    piece = pieces[0] if len(pieces[0]) >= 20 else max(pieces[:2], key=len)
    piece = piece if len(piece) <= 120 else piece[:120].rpartition(" (" if " (" in piece[20:120] else " ")[0]
    return piece if re.search(r"\w", piece) else ""
