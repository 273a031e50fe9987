"""Takes a scenario's secrets out of what is stored or shown: those in its variables, and those among its arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from repro.scenario.model import Scenario
from repro.secrets import HIDDEN, is_secret, redact, redact_words, secrets_among

_WORDS = ("args", "command")


@dataclass(frozen=True)
class Secrets:
    variables: Mapping[str, str] = field(repr=False)
    values: tuple[str, ...] = field(repr=False)

    @classmethod
    def of(cls, scenario: Scenario) -> "Secrets":
        return cls(scenario.env, tuple(secrets_among(scenario.command or scenario.args)))

    def text(self, text: str) -> str:
        return redact(text, self.variables, self.values)

    def words(self, words: Sequence[str]) -> tuple[str, ...]:
        """A command line."""
        return tuple(map(self.text, redact_words(words)))

    def data(self, value: Any, key: str = "") -> Any:
        """Anything that JSON can spell."""
        if isinstance(value, dict):
            return {name: self.data(item, name) for name, item in value.items()}
        if isinstance(value, list):
            is_command = key in _WORDS and all(isinstance(item, str) for item in value)
            return list(self.words(value)) if is_command else [self.data(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def form(self, form: dict[str, Any]) -> dict[str, Any]:
        """A scenario's keys. A password may be a word of a folder's name too, and the files must still be found."""
        hidden: dict[str, Any] = self.data(form)
        return hidden | {key: form[key] for key in ("folder", "script", "project") if key in form}


def stored_form(scenario: Scenario) -> dict[str, Any]:
    """The keys that were given, as JSON, with secrets hidden."""
    form = Secrets.of(scenario).form(scenario.model_dump(mode="json", exclude_unset=True))
    if scenario.env:
        form["env"] = {name: HIDDEN if is_secret(name) else value for name, value in form["env"].items()}
    return form
