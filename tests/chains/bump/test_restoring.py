"""Held packages get their old lines back, and nothing else in a file changes."""

from pathlib import Path

import pytest

from repro.chains.bump.writing import restoring
from repro.envs.lockfiles.document import Disk, Document


def document(text):
    return Document(Disk(), Path("requirements.txt"), "requirements.txt", text)


def test_a_list_takes_back_changed_added_and_removed_lines_with_their_hashes():
    old = "# top\nA_b==1 \\\n    --hash=sha256:01\n    # via x\ngone==1\n./w/near-1.0-py3-none-any.whl\nother==1\n"
    new = "# top\na-b==2 \\\n    --hash=sha256:02\n    # via y\nadded==1\n    # via a-b\n"
    new += "w/near-2.0-py3-none-any.whl\nother==2\n"
    held = {"a-b": "a-b==1", "gone": "gone==1", "added": None, "near": None}
    assert restoring.in_list(document(new), document(old), [], held) == (
        "# top\nA_b==1 \\\n    --hash=sha256:01\n    # via y\n./w/near-1.0-py3-none-any.whl\nother==2\ngone==1\n"
    )


@pytest.mark.parametrize(
    "template",
    [
        'dependencies = ["lib{}", "lib-extra{}"]  # lib\n',
        "install_requires=['Lib[x]{}; os_name == \"posix\"', 'other{}']",
        '[tool.poetry.dependencies]\nlib = {{ version = "{}" }}\nother = "{}"\n',
        "[options]\ninstall_requires =\n    lib{}\n    other{}\n",
    ],
)
def test_a_projects_own_file_takes_back_only_the_held_range(template):
    old, new = template.format("<2", "<2"), template.format("<3", "<3")
    assert restoring.in_project(new, old, ["lib"]) == template.format("<2", "<3")


def test_a_lock_takes_back_whole_entries_in_their_order():
    def lock(**versions):
        entry = '[[package]]\nname = "{}"\nversion = "{}"\n\n[package.extras]\nx = []\n\n'
        return "# made\n\n" + "".join(entry.format(*each) for each in versions.items()) + "[metadata]\nhash = 1\n"

    assert restoring.in_lock(lock(a=2, c=2, d=2), lock(a=1, b=1, c=1), {"b", "c", "d"}) == lock(a=2, b=1, c=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_file_keeps_its_encoding_and_its_line_ends(encoding):
    was, now = "# café\na==2\nb==2", "# café\na==1\nb==2"
    saved = [text.replace("\n", "\r\n").encode(encoding) for text in (was, now)]
    assert restoring.saved_like(saved[0], was, now) == saved[1]


def test_a_new_marker_and_comment_stay_when_a_pin_goes_back():
    new = 'lib==2.0 ; python_version >= "3.9"  # reviewed, twice\n'
    assert restoring.in_list(document(new), document("lib==1.0\n"), [], {"lib": "lib==1.0"}) == new.replace(
        "2.0", "1.0"
    )


@pytest.mark.parametrize(
    ("template", "only_new"),
    [
        ('[project]\nname = "p"\n{1}dependencies = ["lib{0}"]\n', 'keywords = ["lib"]\n'),
        ('[project]\ndependencies = ["lib{0}"]\n[dependency-groups]\ndocs = [{1}]\n', '"lib"'),
        ('[project]\ndependencies = ["lib{0}"]\n[project.scripts]\nlib = "p{1}:main"\n', ".new"),
        ('[tool.poetry.dependencies]\n{1}lib = "{0}"\n', 'added = "1"\n'),
        ("[options]\ninstall_requires = lib{0}\n{1}", "zip_safe = no\n"),
        ("[options]\ninstall_requires =\n{1}    lib{0}\n", "    added>=1\n"),
        ('setup({1}install_requires=["lib{0}"])\n', 'keywords=["lib"], '),
    ],
)
def test_only_a_requirement_goes_back_whatever_else_has_the_packages_name(template, only_new):
    new, old = template.format(">=2", only_new), template.format("<2", "")
    assert restoring.in_project(new, old, ["lib"]) == template.format("<2", only_new)
