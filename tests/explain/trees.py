"""Installed trees of a toy package, from the text of their files."""

from textwrap import dedent

from repro.explain.code.trees import Tree


def tree(folder, files, metadata=""):
    """`files` is the text of toy/__init__.py, or each file's by its path inside toy/."""
    files = {"__init__.py": files} if isinstance(files, str) else {"__init__.py": "", **files}
    for path, text in files.items():
        (folder / "toy" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "toy" / path).write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
    (folder / "toy-1.dist-info").mkdir()
    (folder / "toy-1.dist-info/METADATA").write_text(f"Name: toy\n{metadata}")
    return Tree(folder, "toy")


def sides(folder, good, bad):
    return tree(folder / "good", good), tree(folder / "bad", bad)
