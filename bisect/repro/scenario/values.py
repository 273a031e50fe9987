"""The kinds of value in a scenario, each read the way people type it."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema


class Section(BaseModel):
    """A frozen mapping that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Conflict(ValueError):
    """An impossible combination. `key` is the one to change, so that the message can give its line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def choice(aliases: Mapping[str, str] | None = None, joiner: str = "_") -> BeforeValidator:
    """Reads a choice in any letter case, with `-`, `_` or a space between words, or by an alias."""

    def read(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        word = re.sub(r"[-_ ]+", joiner, unicodedata.normalize("NFKC", value).strip().lower())
        return (aliases or {}).get(word, word)

    return BeforeValidator(read)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


one_or_many = BeforeValidator(_listed)

_FOR_PIP = re.compile(r"[-.~/]|[\w.+-]++(?::?/|\\)|git@[\w.-]++:|[\w.+!-]+\.(?:whl|tar\.gz|zip|txt)$")
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


def parse_size(value: Any) -> int:
    """Bytes from `64m`, `64 MB`, `1.5GiB` or a plain number. Units are powers of 1024, as in Docker."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d{1,9})?) ?([kmgt]?)(?:i?b)?", str(value).strip().lower())
    if not match or float(match[1]) == 0:
        raise ValueError(f"{value!r} is not a size. Write one like 64m or 2g")
    return int(float(match[1]) * _UNITS[match[2]])


def _limit(value: Any) -> int:
    """A bare 64 would be 64 bytes, which nobody means."""
    size = parse_size(value)
    if size < 1 << 16 and str(value).strip().isdigit():
        raise ValueError(f"{value} has no unit. Write it like {value}m")
    return size


def size_label(size: int) -> str:
    """The shortest exact spelling of a size, which `parse_size` reads back."""
    unit = next(unit for unit in "tgmk" + " " if size % _UNITS[unit.strip()] == 0).strip()
    return f"{size // _UNITS[unit]}{unit}"


def parse_seconds(value: Any) -> float:
    """Seconds from `90`, `90s`, `5m` or `1.5h`."""
    match = re.fullmatch(
        r"(\d{1,7}(?:\.\d{1,20})?) ?(?:([smh])(?:ec|econds?|in|inutes?|ours?)?)?", str(value).strip().lower()
    )
    if not match or float(match[1]) == 0:
        raise ValueError(f"{value!r} is not a length of time. Write one like 90, 90s or 5m")
    return float(match[1]) * {None: 1, "s": 1, "m": 60, "h": 3600}[match[2]]


def parse_python(value: Any) -> str:
    match = re.fullmatch(r"(?:c?python|py|v)? ?(3\.(\d{1,2})(?:\.\d{1,3})?)", str(value).strip().lower())
    if not match or int(match[2]) < 6:
        raise ValueError(f"{value!r} is not a Python from 3.6 on. Write one like 3.10")
    return match[1]


class MeantForPip(ValueError):
    """An option, a path or an address, which pip takes in a requirement's place."""

    def __init__(self, text: str) -> None:
        super().__init__(f"{text!r} is not a requirement. Write one like NAME @ URL")
        self.text = text.strip()


def parse_requirement(text: str) -> str:
    if _FOR_PIP.match(text.strip()):
        raise MeantForPip(text)
    try:
        return str(Requirement(text.strip()))
    except InvalidRequirement:
        name, *version = re.split(r"[\s=]+", text.strip(), maxsplit=1)
        if re.match(r"[<>!~=]", text.strip()):
            raise ValueError(f"{text!r} is not a requirement. Put quotes around one that holds a comma") from None
        like = f"{name}=={version[0]}" if version and re.fullmatch(r"v?[\d.]+", version[0]) else "torch==2.1.2"
        raise ValueError(f"{text!r} is not a requirement. Write one like {like}") from None


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["string", "number"]})
Size = Annotated[int, BeforeValidator(_limit), _NUMBER_OR_TEXT]
Seconds = Annotated[float, BeforeValidator(parse_seconds), _NUMBER_OR_TEXT]
PythonVersion = Annotated[str, BeforeValidator(parse_python), _NUMBER_OR_TEXT]
RequirementText = Annotated[str, AfterValidator(parse_requirement)]
# A scalar kept exactly as typed, so that 4.30 is not 4.3.
Text = Annotated[str, BeforeValidator(_text), WithJsonSchema({"type": ["string", "number", "boolean"]})]
