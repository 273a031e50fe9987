"""Records the README's picture from a real run: `python docs/pictures/record.py`."""

import io
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

PICTURE = Path(__file__).with_name("run.svg")
SCRIPT = 'from packaging.version import parse\n\nparse("1.0-custom-build")\n'
ARGUMENTS = "bisect --script check.py --package packaging --good 20.4 --bad 24.2 --why"
COLUMNS = 108
# Rich loads its font from the web, which an image in a README may not do.
WEB_FONT = re.compile(r"\s*@font-face \{.*?\}", re.S)


def answer() -> str:
    """From a cache of its own, so that no trial is reused."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        Path(folder, "check.py").write_text(SCRIPT)
        command = ["env", f"REPRO_CACHE_DIR={cache}", sys.executable, "-m", "repro", *shlex.split(ARGUMENTS)]
        printed = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
    if any(path in printed for path in (folder, cache, str(Path.home()))):
        sys.exit(f"The answer shows a path of this machine:\n{printed}")
    return printed


def show(console: Console, line: str) -> None:
    """A long row goes on under its text, and not under its label."""
    label = re.match(r"  \w+  +| *", line)[0]
    for place, part in enumerate(Text(line.removeprefix(label)).wrap(console, COLUMNS - len(label))):
        part.rstrip()
        console.print(Text(" " * len(label) if place else label) + part)


def main() -> None:
    console = Console(record=True, file=io.StringIO(), width=COLUMNS)
    for command, printed in (("cat check.py", SCRIPT + "\n"), (f"repro {ARGUMENTS}", answer())):
        console.print(Text(f"$ {command}", "bold #7ee787"))
        for line in printed.splitlines():
            show(console, line)
    picture = WEB_FONT.sub("", console.export_svg(title="", unique_id="run"))
    PICTURE.write_text("".join(f"{line.rstrip()}\n" for line in picture.splitlines() if line.strip()))


if __name__ == "__main__":
    main()
