"""What one run showed, as items that can be set beside another run's."""

import re
from collections import Counter
from typing import Any, Dict, Iterator, List, NamedTuple, Sequence, Tuple

Key = Tuple[str, int, str, int]
COLOUR = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_REDRAWN = re.compile(r"^[^\n\r\x08]*[\r\x08].*\n?", re.M)
_PROGRESS = re.compile(r"[0-9] ?%|[0-9] ?/ ?[0-9?]|it/s|s/it|B/s|[\u2500-\u259f]|===|###|^\W*$")
# All that these print is about the environment, such as its commits and its optional packages.
_LISTS_VERSIONS = re.compile(
    r"\b(?:show_versions|print_versions|show_config|show_runtime|collect_env|get_pretty_env_info|version_info)\("
)
_WORD = re.compile(r"[^\s'\"(),:;<>=\[\]{}]+")
_OF_AN_ENVIRONMENT = re.compile(
    r"site-packages|/envs/[0-9a-f]{8}|/layers/[\w.+-]+-[0-9a-f]{8}|/\.envs/|/repro-[0-9a-f]{10}"
)
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]+")
_GAP = re.compile(r"\n\[[\d,]+ bytes left out\]\n")


class Item(NamedTuple):
    """All that one statement showed, or the rest of a rank's output, or one file."""

    source: str
    """script, library (what that printed while the statement ran), warnings, stdout or file."""
    rank: int = 0
    name: str = ""
    """Of the script or the file."""
    line: int = 0
    code: str = ""
    text: str = ""
    value: str = ""
    """The values behind the text. Empty where only the text was seen."""
    state: str = ""
    """The same, with objects of unknown classes given by their attributes. Empty if there are none."""
    draws: str = ""
    is_echo: bool = False
    is_cut: bool = False
    """Whether the text or the values go on."""

    @property
    def key(self) -> Key:
        return self.source, self.rank, self.name if self.source == "file" else "", self.line


class Shown(NamedTuple):
    items: Dict[Key, Item]
    """In the order in which they began."""
    versions: Dict[str, str]
    script: str = ""
    """The digest of its code."""
    began: float = 0
    is_cut: bool = False


def shown_in(notes: Sequence[Dict[str, Any]], outputs: Sequence[str], versions: Dict[str, str]) -> Shown:
    """`outputs` are the ranks' stdout, and `versions` those of the packages."""
    records = [note for note in notes if note["kind"] == "shown"]
    draws = " ".join(sorted(record["draws"] for record in records))
    items: Dict[Key, Item] = {}
    for item in (*_printed(records, outputs, draws), *_files(notes, draws)):
        text = item.text.replace("\r", "\\r") if item.source == "file" else item.text
        item = item._replace(text=masked(text), value=masked(item.value), state=masked(item.state))
        earlier = items.get(item.key)  # Several processes may warn.
        if item.text.strip() and not _LISTS_VERSIONS.search(item.code):
            lines = sorted((earlier.text + item.text).splitlines(True)) if earlier else [item.text]
            items[item.key] = item._replace(text="".join(lines))
    named = {"module " + name: version for record in records for name, version in record["versions"].items()}
    return Shown(
        items,
        dict(named, **versions),
        next((record["digest"] for record in records if record["digest"]), ""),
        min((note.get("began", note["at"]) for note in notes if note["kind"] in ("shown", "began")), default=0),
        any(record["is_cut"] for record in records) or any(map(_GAP.search, outputs)),
    )


def masked(text: str) -> str:
    """Without colours, progress bars, addresses, and paths into an environment."""
    text = COLOUR.sub("", text).replace("\r\n", "\n")
    text = _REDRAWN.sub(_as_left, text) if "\r" in text or "\x08" in text else text
    if _OF_AN_ENVIRONMENT.search(text):
        text = _WORD.sub(lambda word: "<path>" if _OF_AN_ENVIRONMENT.search(word.group()) else word.group(), text)
    return _ADDRESS.sub("0x...", text)


def _as_left(line: Any) -> str:
    """What stays on the screen of a line that redraws itself, unless that is a progress bar."""
    last: str = re.split(r"[\r\x08]", line.group())[-1]
    return "" if _PROGRESS.search(last) else last


def _printed(records: List[Dict[str, Any]], outputs: Sequence[str], draws: str) -> Iterator[Item]:
    for rank, output in enumerate(outputs):
        own = [record for record in records if record["rank"] == rank]
        for record in own:
            for statement in record["statements"]:
                yield Item(rank=rank, name=record["script"], **statement)
        # What is left was printed by other processes, or by compiled code.
        written = Counter(line for record in own for line in record["written"].split("\n"))
        head, *tail = _GAP.split(output)
        rest = []
        for line in head.split("\n")[: -2 if tail else None]:
            written[line] -= 1
            rest += [line] * (written[line] < 0)
        yield Item("stdout", rank, text="\n".join(rest), draws=draws)


def _files(notes: Sequence[Dict[str, Any]], draws: str) -> Iterator[Item]:
    for note in notes:
        if note["kind"] == "file":
            yield Item("file", name=note["name"], text=note["text"] if note["text"].strip() else "(empty)", draws=draws)
