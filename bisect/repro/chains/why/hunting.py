"""Looks for a mix that flips the verdict, and then makes it as small as it can be."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from repro import progress
from repro.chains.why.mixing import Attempt, Mixer
from repro.engine.flips import cut_down
from repro.explain.code.hunks import BAD, GOOD, Hunk
from repro.explain.code.ranking import Suspect, ranked
from repro.explain.code.runs import Run
from repro.search.subsets import Needs

_FIRST_ALONE = 2
_FILES_TOGETHER = 2
_MOST_REPAIRS = 3
_MOST_TANGLED = 6
_WORD = re.compile(r"\w+")


@dataclass
class Hunt:
    mixers: Sequence[Mixer]
    """By the side that each starts from."""
    runs: Sequence[Run]
    suspects: Sequence[Suspect]
    worded_in: Callable[[], Sequence[str]]
    """The changed compiled files that hold the failure's message."""
    best: Attempt | None = None
    """The smallest mix so far that flips."""
    cleared: set[Suspect] = field(default_factory=set)
    """Those that the bad side still fails without."""
    is_all_cleared: bool = False
    is_repaired: bool = False
    """Whether the last mix came of adding to one that failed otherwise."""

    def find(self) -> None:
        self.best = next((attempt for attempt in self._attempts() if attempt.flips), None)

    @property
    def is_work_cleared(self) -> bool:
        """Whether all that is left ran only during an import, and is not named by the failure."""
        return all(each in self.cleared for each in self.suspects if each.is_at_work or each.evidence)

    def _attempts(self) -> Iterator[Attempt]:
        """Single changes in order of rank. Those of one file often need each other, and a batch clears many at once."""
        left = list(self.suspects)
        for suspect in left[:_FIRST_ALONE]:
            yield from self._alone(suspect)
        working = [each for each in self.suspects if each.is_at_work or each.evidence]
        for path in list(dict.fromkeys(each.path for each in working))[:_FILES_TOGETHER]:
            yield from self._together([each for each in working if each.path == path])
        left, size = left[_FIRST_ALONE:], 2
        while left := [each for each in left if each not in self.cleared]:
            if self.is_work_cleared and self.worded_in():
                return
            progress.narrowed(f"{len(left)} of {len(self.suspects)} changes left")
            batch = left[:size]
            yield from self._alone(batch[0]) if len(batch) == 1 else self._together(batch, repairs=1)
            left = left[len(batch) == 1 :]
            size = size * 2 if self.cleared.issuperset(batch) else max(len(batch) // 2, 1)
        if everything := _hunks(self.suspects, with_typing=True):
            yield (attempt := self.mixers[BAD].attempt(everything))
            self.is_all_cleared = attempt.flips is False
            yield from () if self.is_all_cleared else self._repaired(GOOD, everything, 1)
        if data := self.mixers[BAD].delta.data:
            yield self.mixers[BAD].attempt(data)

    def _alone(self, suspect: Suspect) -> Iterator[Attempt]:
        if suspect.has_a_favourite:
            self.is_repaired = False
            yield self.mixers[BAD].attempt(suspect.hunks[:1])
        yield from self._together([suspect])
        if suspect not in self.cleared:
            yield from self._repaired(GOOD, suspect.hunks, 1)

    def _together(self, suspects: Sequence[Suspect], repairs: int = _MOST_REPAIRS) -> Iterator[Attempt]:
        for attempt in self._repaired(BAD, _hunks(suspects), repairs):
            yield attempt
            self.cleared.update(suspects if attempt.flips is False else ())

    def _repaired(self, base: int, hunks: Sequence[Hunk], repairs: int) -> Iterator[Attempt]:
        """A mix that fails in another way says what it lacks, as the hunted failure said where to look."""
        mixer, self.is_repaired = self.mixers[base], False
        yield (attempt := mixer.attempt(hunks))
        for _ in range(repairs):
            taken = {hunk.key for hunk in (*attempt.hunks, *attempt.carried)}
            rest = [hunk for key, hunk in mixer.hunks.items() if key not in taken and not _takes_a_name(hunk, base)]
            lacking = (
                [each for each in ranked(rest, self.runs, attempt.clues) if each.evidence] if attempt.clues else []
            )
            if not lacking:
                return
            earlier, self.is_repaired = attempt, True
            yield (attempt := mixer.attempt([*attempt.hunks, *lacking[0].hunks, *self._callers(lacking[0], base)]))
            if attempt.clues == earlier.clues:
                return

    def _callers(self, suspect: Suspect, base: int) -> list[Hunk]:
        """A method that is brought over for what it sets does nothing until it is called."""
        first, name = suspect.hunks[0], suspect.name.rpartition(".")[2]
        is_brought = (first.kind, first.inside) == ("definition", "class") and first.parts[1 - base].text
        near = (hunk for each in self.suspects if is_brought and each.path == suspect.path for hunk in each.hunks)
        return [hunk for hunk in near if name in hunk.parts[1 - base].names.attributes]

    def narrow(self) -> None:
        """First to the functions and statements that are needed, and then to their hunks."""
        assert self.best is not None
        changes, cleared = defaultdict(list), {hunk for suspect in self.cleared for hunk in suspect.hunks}
        for hunk in sorted(self.best.hunks, key=cleared.__contains__):
            changes[f"{hunk.path} {hunk.name}"].append(hunk)
        self._narrow(changes, {})
        self._narrow({hunk.key: [hunk] for hunk in self.best.hunks}, self.mixers[self.best.base].needs)

    def _narrow(self, units: Mapping[str, Sequence[Hunk]], needs: Needs) -> None:
        """The likeliest is tried alone before any halving."""
        if len(units) > 2 and self._flips(next(iter(units.values()))):
            assert self.best is not None
            units = {key: own for key, own in units.items() if set(own) <= set(self.best.hunks)}

        def flips(some: Collection[str]) -> bool | None:
            return self._flips([hunk for key in units if key in some for hunk in units[key]])

        cut_down(list(units), flips, needs, self.is_repaired and len(units) <= _MOST_TANGLED)

    def _flips(self, hunks: Sequence[Hunk]) -> bool | None:
        assert self.best is not None
        attempt = self.mixers[self.best.base].attempt(hunks)
        if attempt.flips and len(attempt.hunks) <= len(self.best.hunks):
            self.best = attempt
        return attempt.flips


def _hunks(suspects: Sequence[Suspect], with_typing: bool = False) -> list[Hunk]:
    """A name that only the bad side has does no harm by being there, and its users may stay."""
    every, own = [hunk for suspect in suspects for hunk in suspect.hunks], list[Hunk]()
    for each in suspects:
        some = [hunk for hunk in each.hunks if not _takes_a_name(hunk, BAD) or _is_blamed(each, hunk)]
        own += [hunk for hunk in some if with_typing or not hunk.is_typing or hunk is each.hunks[0]]
    return own or every


def _is_blamed(suspect: Suspect, hunk: Hunk) -> bool:
    return suspect.evidence >= 40 and (hunk.kind != "header" or hunk is suspect.hunks[0])


def _takes_a_name(hunk: Hunk, base: int) -> bool:
    """Whether all that taking the hunk would do is to remove a definition, or a function's parameter."""
    old, new = hunk.parts[base], hunk.parts[1 - base]
    if hunk.kind == "header":
        return new.names.bound < old.names.bound and set(_WORD.findall(new.text)) <= set(_WORD.findall(old.text))
    return hunk.inside != "function" and not new.text and bool(old.names.bound) and not hunk.name.endswith("__")
