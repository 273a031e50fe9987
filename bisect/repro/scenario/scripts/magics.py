"""Turns IPython's magics and shell lines into plain Python, line for line, and collects what `pip install` names."""

import ast
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from repro.scenario.values import parse_requirement

_ESCAPED = re.compile(
    r"(?P<indent>\s*)(?:(?P<target>[\w.]+(?:\s*,\s*[\w.]+)*)\s*=\s*)?(?P<sign>!!?|%)(?P<rest>.*)", re.S
)
_HELP = re.compile(r"\s*(?:\?{1,2}[\w.*%]+|[\w.*%\[\]]+\?{1,2})\s*$")
_WITHOUT_A_SIGN = re.compile(r"(\s*)((?:pip3?|conda) (?:un)?install .*|cd [~./\w][^=(]*)$")
_PIP = re.compile(
    r"(?:sudo )?(?:\S*python[\d.]* -m |\{sys\.executable\} -m |uv )?\S*\bpip[\d.]* (.*)|uv (add .*)", re.S
)
# They would change the machine, or the environment under test.
_INSTALLER = re.compile(r"(?:sudo|apt|apt-get|yum|dnf|apk|brew|conda|mamba|micromamba|jupyter)\b")
_OPTIONS_WITH_A_VALUE = re.compile(
    r"-[ifcrtCe]|--(?:.*-url|find-links|constraint|requirement|editable|target|no-binary|only-binary|trusted-host"
    r"|upgrade-strategy|progress-bar|config-settings|use-feature|use-deprecated|root-user-action|timeout|retries)"
)
_TIMING = ("time", "timeit", "prun", "memit", "lprun")
_TIMING_OPTIONS = re.compile(r"(?:-[nrpslfTD]\s*[\w.]+\s+|-[tcqo]\s+)*")
_IN_THE_SHELL = ("ls", "cat", "mkdir", "rm", "rmdir", "cp", "mv")
_FOR_THE_SCREEN = re.compile(
    r"matplotlib|config|(?:re|un)?load_ext|autoreload|aimport|autosave|xmode|colors|pdb|debug|pinfo2?|psource|whos?"
    r"|history|hist|pwd|lsmagic|clear|watermark|tensorflow_version|gui|pprint|paste|cpaste|tb|autoawait"
)
_RUNS_ITS_BODY = (*_TIMING, "capture", "python", "python3")
_PROSE = ("html", "HTML", "markdown", "latex", "javascript", "js", "svg")
_TOKEN = re.compile(r"\"\"\"|'''|\\.|[\"'#()\[\]{}]")
_FILLED_IN = re.compile(r"(?<![{$])\{([A-Za-z_][\w.]*)\}|\$([A-Za-z_]\w*)")
_EXPORTED = re.compile(r"^([ \t]*)get_ipython\(\)\.(system|magic|run_line_magic|run_cell_magic)(\(.*\))[ \t]*$", re.M)


def as_typed(text: str) -> str:
    """With the magics that nbconvert has turned into calls."""
    return _EXPORTED.sub(_as_typed, text)


def _as_typed(call: re.Match[str]) -> str:
    try:
        given = ast.literal_eval(call[3][:-1] + ",)")
        name, *rest = map(str, given)
    except (ValueError, SyntaxError, TypeError):
        return call[0]
    sign = {"system": "!", "run_cell_magic": "%%"}.get(call[2], "%")
    return "\n".join([f"{call[1]}{sign}{' '.join([name, *rest[:1]])}", *rest[1:]])


@dataclass
class Magics:
    requirements: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def cell(self, lines: list[str]) -> list[str]:
        """As many lines as it was given."""
        first = next((nth for nth, line in enumerate(lines) if line.strip() and line.lstrip()[0] != "#"), None)
        if first is None or not lines[first].lstrip().startswith("%%"):
            return list(self._lines(lines))
        (name, _, words), body = lines[first].strip()[2:].partition(" "), lines[first + 1 :]
        if name in _RUNS_ITS_BODY:
            setup = words[_options_end(words) :] if name == "timeit" else ""
            return [*lines[:first], setup, *self.cell(body)]
        return [*lines[:first], self._whole_cell(name, words.split(), body), *[""] * len(body)]

    def _whole_cell(self, name: str, words: list[str], body: list[str]) -> str:
        if name in ("writefile", "file") and words:
            mode, text = "a" if words[0] in ("-a", "--append") else "w", "\n".join(body) + "\n"
            path = words[-1].strip("'\"")
            return f"with open({path!r}, {mode!r}, encoding='utf-8') as _file: _written = _file.write({text!r})"
        if name in ("bash", "sh", "shell") or (name == "script" and words[:1] in (["bash"], ["sh"])):
            joined = "\n".join(body).replace("\\\n", " ")
            script = "\n".join(self._shell(line) or ":" * bool(line) for line in joined.split("\n"))
            return f"_status = __import__('subprocess').call([{'sh' if name == 'sh' else 'bash'!r}, '-c', {script!r}])"
        self.left_out += [f"%%{name}"] * (name not in _PROSE)
        return "pass"

    def _lines(self, lines: list[str]) -> Iterator[str]:
        """A sign counts only where a statement begins: `%` may also open the next line of an expression."""
        depth, quote, is_joined, waiting = 0, "", False, iter(lines)
        for line in waiting:
            if depth <= 0 and not quote and not is_joined and (magic := self._as_magic(line)):
                count = 0
                while magic.endswith("\\") and (more := next(waiting, None)) is not None:
                    magic, count = f"{magic[:-1]} {more.strip()}", count + 1
                line, blank = self._line(magic), [""] * count
            else:
                blank = []
            yield from (line, *blank)
            depth, quote = _after(line, depth, quote)
            is_joined = line.endswith("\\") and not line.lstrip().startswith("#")

    @staticmethod
    def _as_magic(line: str) -> str | None:
        if bare := _WITHOUT_A_SIGN.match(line):
            return f"{bare[1]}%{bare[2]}"
        return line.rstrip() if _ESCAPED.match(line) or _HELP.match(line) else None

    def _line(self, line: str) -> str:
        if not (magic := _ESCAPED.match(line)):
            return line[: len(line) - len(line.lstrip())] + "pass"
        rest, target = magic["rest"].strip(), f"{magic['target']} = " if magic["target"] else ""
        name, _, words = rest.partition(" ")
        if magic["sign"] == "%" and name not in (*_IN_THE_SHELL, "pip", "pip3", "uv", "conda", "mamba"):
            code = self._magic(name, words.strip())
            return magic["indent"] + (target + code if code else f"{target}None" if target else "pass")
        if not (command := self._shell(rest)):
            return magic["indent"] + (f"{target}[]" if target else "pass")
        call = f"getoutput({_filled(command)}).splitlines()" if target else f"call({_filled(command)}, shell=True)"
        return f"{magic['indent']}{target or '_status = '}__import__('subprocess').{call}"

    def _magic(self, name: str, words: str) -> str | None:
        if name in _TIMING:
            return words[_options_end(words) :]
        if name == "cd" and words:
            return f"__import__('os').chdir(__import__('os').path.expanduser({_filled(words.strip(_QUOTES))}))"
        if name in ("env", "set_env"):
            pair = re.fullmatch(r"(\w+)(?:\s*=\s*|\s+)(.*)", words)
            return pair and f"__import__('os').environ[{pair[1]!r}] = {_filled(pair[2])}"
        if name == "run" and (path := next((word for word in words.split() if word.endswith(".py")), None)):
            argv = f"__import__('sys').argv[:] = {words[words.index(path) :].split()!r}"
            return f"{argv}; globals().update(__import__('runpy').run_path({path!r}, globals(), '__main__'))"
        if name == "pylab":
            return "import numpy, matplotlib, numpy as np, matplotlib.pyplot as plt; from pylab import *"
        self.left_out += [] if _FOR_THE_SCREEN.fullmatch(name) else [f"%{name}"]
        return None

    def _shell(self, command: str) -> str:
        """Without what installs. Empty if nothing else is left."""
        parts = [part.strip() for part in re.split(r"&&|;(?=\s)", command)]
        if not any(_PIP.match(part) or _INSTALLER.match(part) for part in parts):
            return command
        for part in parts:
            if pip := _PIP.match(part):
                self._pip(pip[1] or pip[2])
            elif _INSTALLER.match(part):
                self.left_out.append(part)
        return " && ".join(part for part in parts if part and not _PIP.match(part) and not _INSTALLER.match(part))

    def _pip(self, arguments: str) -> None:
        try:
            words = shlex.split(re.split(r"\s(?:[12&]?>>?\s*[/&]|[12&]?>\s|\|)", arguments)[0], comments=True)
        except ValueError:
            words = arguments.split()
        verb = next((nth for nth, word in enumerate(words) if not word.startswith("-")), None)
        if verb is None or words[verb] not in ("install", "add"):
            return
        # On the usual index, a name from another one may be a stranger's.
        sources = [word for word in words if "://" in word and "download.pytorch.org" not in word]
        if sources and any(re.match(r"-[if]$|--.*-url|--find-links", word) for word in words):
            self.left_out.append(f"pip {arguments}")
            return
        for before, word in zip(words[verb:], words[verb + 1 :], strict=False):
            if _OPTIONS_WITH_A_VALUE.fullmatch(before):
                self.left_out += [f"pip install {before} {word}"] * bool(
                    re.match(r"-[rec]$|--(?:req|ed|constr)", before)
                )
            elif not word.startswith("-"):
                try:
                    self.requirements.append(parse_requirement("scikit-learn" if word == "sklearn" else word))
                except ValueError:
                    self.left_out.append(f"pip install {word}")


_QUOTES = "'\""


def _options_end(words: str) -> int:
    options = _TIMING_OPTIONS.match(f"{words} ")
    return options.end() if options else 0


def _filled(text: str) -> str:
    """An expression for the text with `{name}` and `$name` filled in. A name that Python lacks is the shell's."""
    parts, at = [], 0
    for name in _FILLED_IN.finditer(text):
        path = name[1] or name[2]
        parts += [
            repr(text[at : name.start()]),
            f"(str({path}) if {path.partition('.')[0]!r} in {{**globals(), **locals()}} else {name[0]!r})",
        ]
        at = name.end()
    return " + ".join([*parts, repr(text[at:])])


def _after(line: str, depth: int, quote: str) -> tuple[int, str]:
    """The open brackets and the open string at the end of the line."""
    for token in _TOKEN.findall(line):
        if quote:
            quote = "" if token.startswith(quote) else quote
        elif token == "#":
            break
        elif token[0] in _QUOTES:
            quote = token
        else:
            depth += (token in "([{") - (token in ")]}")
    return max(depth, 0), quote if len(quote) == 3 or line.endswith("\\") else ""
