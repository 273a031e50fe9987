"""The command to type next: the one that was typed, with a few changes."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from repro.secrets import redact_words

_FLAGS = ("--json", "--fresh", "--commits", "--both-sides", "--images", "--no-shortcuts")


@dataclass(frozen=True)
class CommandLine:
    arguments: Sequence[str]
    """All that follows `repro`."""

    def changed(self, *added: str, verb: str | None = None, drop: Collection[str] = ()) -> str:
        """With more arguments, and without the options or the words in `drop`."""
        split = self.arguments.index("--") if "--" in self.arguments else len(self.arguments)
        first, *words = self.arguments[:split]
        dropped, kept, is_value = {*drop, "--json", "--fresh"}, [verb or first], False
        for word in words:
            is_dropped = word.partition("=")[0] in dropped and not is_value
            kept += [] if is_dropped or is_value else [word]
            is_value = is_dropped and word.startswith("-") and "=" not in word and word not in _FLAGS
        return shlex.join(redact_words(["repro", *kept, *added, *self.arguments[split:]]))
