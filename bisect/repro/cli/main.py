"""The entry point. It imports only the command that was asked for, and turns every stop into a message."""

import gc
import os
import sys

COMMANDS = {
    "triage": "Take a bug report as it is, and write the reply.",
    "run": "Run a scenario or a script once, at one point.",
    "bisect": "Find the first release, commit, date or setting that fails.",
    "matrix": "Run scenarios across versions and settings, and print a grid.",
    "bump": "Find which of a dependency bump's changes broke the project.",
    "upgrade": "List every break up to the newest releases, and what passes.",
    "bounds": "Check that the lowest releases which a project allows pass.",
    "diff": "Find why it works in one environment and fails in another.",
    "init": "Write a scenario, from a bug report if you have one.",
    "report": "Render a run as Markdown or as an HTML page.",
    "shrink": "Make a run's script or scenario as small as it can be.",
    "export": "Write a run's good and bad side as a reproducer.",
    "replay": "Run an exported reproducer and check its failure.",
    "shell": "Open a shell in a point's environment.",
    "images": "List, lock, build, bootstrap or prune Docker images.",
    "cache": "Show what takes the space, and prune it.",
    "doctor": "Say what this machine can run, and how to get the rest.",
}
_HELP = """Usage: repro COMMAND [OPTIONS]

  Names the release and the commit that broke an ML job, and what changed.

Commands:
{commands}

Options:
  --version   Show the version.
  -h, --help  Show this message.

`repro COMMAND --help` lists a command's options. To see it work:

  repro bisect scenarios/gpt2_gloo.yaml"""


def main() -> None:
    gc.set_threshold(100_000)  # The imports make many objects and no garbage.
    status = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 - contextlib would slow `--help` down.
            stream.flush()
        except OSError:
            pass
    os._exit(status)  # Everything is closed, and a download that nobody waits for must not hold up the exit.


def run(arguments: list[str]) -> int:
    """The exit status of a command line."""
    name = arguments[0] if arguments else ""
    if name == "--version":
        from repro import __version__

        print(f"repro {__version__}")
        return 0
    if name in ("", "-h", "--help", "help"):
        print(_HELP.format(commands="\n".join(f"  {word:<9}{text}" for word, text in COMMANDS.items())))
        return 0 if name else 2
    try:
        from repro.cli.dispatch import dispatch

        return dispatch(arguments, COMMANDS)
    except KeyboardInterrupt:
        print("\nInterrupted. The same command resumes.", file=sys.stderr)
        return 130
