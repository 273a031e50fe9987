"""Takes a scenario's secrets out of what is stored or shown: those in its variables, and those among its arguments."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from repro.scenario.model import Scenario
from repro.secrets import HIDDEN, is_secret, redact, redact_words, secrets_among

_WORDS = ("args", "command")
_PASSWORD = re.compile(r"://[^/\s@:]{0,256}:([^/\s@]{1,512})@")


@dataclass(frozen=True)
class Secrets:
    variables: Mapping[str, str] = field(repr=False)
    values: tuple[str, ...] = field(repr=False)

    @classmethod
    def of(cls, scenario: Scenario) -> "Secrets":
        return cls(scenario.env, (*secrets_among(scenario.command or scenario.args), *cls.among(scenario.env).values))

    @classmethod
    def among(cls, variables: Mapping[str, str]) -> "Secrets":
        """The values of secret names, and the passwords in addresses."""
        words = [f"{name}={value}" for name, value in variables.items() if name != "PWD"]
        passwords = (password for word in words for password in _PASSWORD.findall(word))
        return cls(variables, (*(value for word in words for value in secrets_among([word])), *passwords))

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
        form["env"] = shown_variables(form["env"])
    return form


def shown_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Without their logins."""
    secrets = Secrets.among(variables)
    shown = {name: secrets.words([f"{name}={value}"])[0].partition("=")[2] for name, value in variables.items()}
    return {name: HIDDEN if is_secret(name) else value for name, value in shown.items()}
