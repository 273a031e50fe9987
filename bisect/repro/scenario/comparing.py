"""The scenario's key `compare`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from repro.scenario.values import Section, Text, one_or_many

_LONGEST_HINT = 200_000


class Compare(Section):
    """A change in output is the failure, and the good end's output is the reference."""

    expected: Annotated[Text, Field(max_length=_LONGEST_HINT)] | None = None
    """What the good side should show, or a part of it. It chooses among the differences."""
    actual: Annotated[Text, Field(max_length=_LONGEST_HINT)] | None = None
    """What the bad side shows, or a part of it."""
    strict: bool = False
    """Whether to hunt only a difference that `expected` or `actual` describes."""
    line: int | None = Field(None, ge=1)
    """The line of the script whose output is hunted."""
    warnings: bool = False
    """Whether a new warning is a difference."""
    files: Annotated[tuple[Text, ...], one_or_many] = ()
    """Files that the trial writes, as paths or patterns."""
    tolerance: float = Field(1e-5, ge=0, lt=1)
    """The relative error that floats may have. Arrays of a coarser dtype may have more."""

    @property
    def recorded(self) -> dict[str, Any]:
        """All that a trial is told."""
        return {"warnings": self.warnings, "files": list(self.files)}


def _switch(value: Any) -> Any:
    word = str(value).strip().lower() if isinstance(value, str | bool) else None
    return {} if word in ("true", "yes", "on", "1") else None if word in ("false", "no", "off", "0") else value


on_or_keys = BeforeValidator(_switch, json_schema_input_type=Compare | bool | None)
