"""Keeps credentials out of everything that is stored or shown."""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

HIDDEN = "***"
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|API_?KEY|ACCESS_KEY|PRIVATE_KEY)(?:_|$)"
)
_URL_USER = re.compile(r"(?<=://)[^/\s@]{1,512}@")
_KNOWN_TOKEN = re.compile(r"\b(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|pypi-[\w-]{50,})")
# A shorter value is a flag such as "true" or "1", and hiding it would garble every log.
_SHORTEST_SECRET = 8
_SHORTEST_WHOLE_WORD = 5
_SAYS_SECRET = r"(?i:password|passwd|token|secret|key)"
_SECRET_ENDING = re.compile(
    r"(?:PASSWORD|PASSWD|PASSPHRASE|(?:^|_)(?:(?:AUTH|ACCESS|API)?TOKEN|SECRET|CREDENTIALS?|AUTH|AUTHORIZATION|PWD"
    r"|(?:API|ACCESS|SECRET|PRIVATE|AUTH|ACCOUNT|LICENSE|WANDB|OPENAI)_?KEY)|^PASS|(?:DB|USER|ADMIN|SMTP)_PASS)$"
)
_TOKEN_OF_A_MODEL = re.compile(
    r"(?:^|_)(?:PAD|EOS|BOS|UNK|SEP|CLS|MASK|STOP|START|END|IMAGE|SPECIAL|PLACEHOLDER|INITIALIZER|PER|MAX|MIN)_TOKEN"
    r"(?:_IDS?)?$"
)
_SHELL_FLAGS = ("-c", "-lc", "-ec")
_OPTION = re.compile(r"--?[A-Za-z][\w.-]{0,80}")
_WHOLE_NAME = re.compile(r"[-+]{0,2}[A-Za-z_][\w.-]{0,80}")
_LOGIN = re.compile(r"[A-Za-z][\w.@-]{0,80}:(?!\d+$|//)\S+")
_NAMED = re.compile(
    r"(?<![\w.-])(?:(?P<option>--?[A-Za-z][\w.-]{0,80}+)[ \t]++(?!-)"
    r"""|(?P<name>[\w.-]{1,80}+)(?:=(?!=)|["']?:[ \t]++|["']:))"""
)
_VALUE = re.compile(r""""([^"]*+)"|'([^']*+)'|(?:(?:Bearer|Basic|[Tt]oken) )?([^\s"'&;|<>]++)""")
# A switch, a reference to a variable or a command, or what is hidden already.
_NO_SECRET = re.compile(r"|(?i:true|false|none|null|yes|no)|[01]|\$\{?[A-Z_][A-Z\d_]*\}?|\$\(.*|os\.\w+[.(\[].*|\*+")


@functools.lru_cache(maxsize=4096)
def is_secret(variable: str) -> bool:
    return _SECRET_NAME.search(variable.upper()) is not None


def redact(text: str, variables: Mapping[str, str] | None = None, values: Iterable[str] = ()) -> str:
    """Hides URL credentials, well-known token forms, `values`, and this process's and these secret variables."""
    for value in sorted((value for value in values if value in text), key=len, reverse=True):
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, HIDDEN)
        elif len(value) >= _SHORTEST_WHOLE_WORD:
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", HIDDEN, text)
        else:
            text = re.sub(rf"({_SAYS_SECRET}\W{{1,4}}){re.escape(value)}(?!\w)", rf"\1{HIDDEN}", text)
    for value in [each.get(name, "") for each in (os.environ, variables or {}) for name in filter(is_secret, each)]:
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, HIDDEN)
    return _KNOWN_TOKEN.sub(HIDDEN, _URL_USER.sub(f"{HIDDEN}@", text))


def redact_words(words: Sequence[str], variables: Mapping[str, str] | None = None) -> list[str]:
    """A command's words, without the secrets that they give as options, variables or headers."""
    shown = []
    for word, spans in zip(words, _secret_spans(words), strict=True):
        for start, end in reversed(spans):
            word = word[:start] + HIDDEN + word[end:]
        shown.append(redact(word, variables))
    return shown


def secrets_among(words: Sequence[str]) -> list[str]:
    """The values that `redact_words` hides by their place, for `redact` to hide wherever else they turn up."""
    return [word[start:end] for word, spans in zip(words, _secret_spans(words), strict=True) for start, end in spans]


def _secret_spans(words: Sequence[str]) -> Iterator[list[tuple[int, int]]]:
    for before, word in zip(("", *words), words, strict=False):
        name, equals, _ = word.partition("=")
        if _OPTION.fullmatch(before) and _names_a_secret(before) and not word.startswith("--"):
            spans = [(0, len(word))]
        elif before in ("--user", "-u") and _LOGIN.fullmatch(word):
            spans = [(word.index(":") + 1, len(word))]
        elif equals and _WHOLE_NAME.fullmatch(name) and _names_a_secret(name) and before not in _SHELL_FLAGS:
            spans = [(len(name) + 1, len(word))]
        else:
            spans = list(_spans_inside(word))
        yield [(start, end) for start, end in spans if not _NO_SECRET.fullmatch(word, start, end)]


def _spans_inside(text: str) -> Iterator[tuple[int, int]]:
    """In a word that is itself a command line, a list of settings, a header or a URL."""
    at = 0
    while named := _NAMED.search(text, at):
        at = named.end()
        if _names_a_secret(named["option"] or named["name"]) and (value := _VALUE.match(text, at)):
            at = value.end()
            yield value.span(value.lastindex or 0)


def _names_a_secret(name: str) -> bool:
    """An option counts only if it ends like a secret, since --token-limit and --password-file give none."""
    words = "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).upper()
    if _TOKEN_OF_A_MODEL.search(words) or words.startswith("NO_"):
        return False
    return _SECRET_ENDING.search(words) is not None or (name.isupper() and name[0] != "-" and is_secret(name))
