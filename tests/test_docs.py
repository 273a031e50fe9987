"""The manual's transcripts run as written, and whatever else it names exists."""

import functools
import json
import os
import pkgutil
import re
import subprocess
from pathlib import Path

import pytest

from repro.cli.main import COMMANDS
from tests.command_line import CHECKOUT, REPRO
from tests.docker_base import base_image
from tests.manual import PAGES, anchors, command_lines, examples, links, shows

RECIPES = examples(CHECKOUT / "docs/recipes.md")
TASKS = ["bisect", "builds", "bump", "cache", "commits", "docker", "flaky", "indexes", "matrix", "reports", "workload"]
MANUAL = "".join(page.read_text() for page in PAGES)
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))


def follow(repro, example):
    for name, text in example.files.items():
        repro.write(name, text)
    for arguments, printed in example.commands:
        ran = repro(*arguments)
        assert ran.status in (0, 1) and shows(ran.out, printed), ran


@functools.cache
def help_of(*words):
    return subprocess.run([REPRO, *words, "--help"], capture_output=True, text=True, check=True).stdout


def options_of(*words):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", help_of(*words).partition("Options:")[2]))


@pytest.mark.index
def test_the_tutorial_runs_as_written(real_repro):
    steps = examples(CHECKOUT / "docs/tutorial.md").values()
    assert len(steps) > 2
    for step in steps:
        follow(real_repro, step)


@pytest.mark.index
@pytest.mark.slow
@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_runs_as_written(real_repro, title):
    if any("docker" in arguments for arguments, _ in RECIPES[title].commands):
        base_image("3.10")
    follow(real_repro, RECIPES[title])


@pytest.mark.index
@pytest.mark.slow
@pytest.mark.parametrize("name", TASKS)
def test_a_task_page_runs_as_written(real_repro, name):
    if name in ("docker", "builds"):
        base_image("3.10")
    if name == "commits":
        if "REPRO_TEST_CLONES" not in os.environ:
            pytest.skip("REPRO_TEST_CLONES names no clone of packaging")
        (real_repro.folder.parent / "packaging").symlink_to(Path(os.environ["REPRO_TEST_CLONES"], "packaging"))
    steps = examples(CHECKOUT / f"docs/{name}.md").values()
    assert any(step.commands for step in steps)
    for step in steps:
        follow(real_repro, step)


@pages
def test_every_command_that_a_page_mentions_takes_its_options(page):
    for words in command_lines(page):
        own = words[: words.index("--")] if "--" in words else words
        has_subcommand = "Commands:" in help_of(own[0]) and own[1:] and not own[1].startswith("-")
        used = {word.partition("=")[0] for word in own if re.match(r"--?[a-z]", word)}
        assert used <= options_of(*own[: 1 + bool(has_subcommand)]), words


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(command):
    assert [each for each in options_of(command) - {"-h"} if not re.search(rf"{each}(?![\w-])", MANUAL)] == []


def test_the_reference_lists_every_command():
    assert [name for name in COMMANDS if f"`repro {name}" not in (CHECKOUT / "docs/cli.md").read_text()] == []


def test_the_readme_leads_to_every_page():
    linked = {CHECKOUT / link for link in links(CHECKOUT / "README.md")}
    assert set((CHECKOUT / "docs").glob("*.md")) - linked == set()


def test_the_architecture_names_every_folder():
    source, page = CHECKOUT / "bisect/repro", (CHECKOUT / "docs/architecture.md").read_text()
    rows = {line.split("`")[1]: line for line in page.splitlines() if re.match(r"\| `\w+/`", line)}
    folders = [file.parent.relative_to(source).parts for file in source.glob("*/*/__init__.py")]
    assert folders and [(top, sub) for top, sub in folders if f"`{sub}/`" not in rows.get(f"{top}/", "")] == []


def test_every_scenario_key_is_in_the_manual():
    schema = json.loads((CHECKOUT / "scenarios/scenario.schema.json").read_text())
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())}
    assert sorted(key for key in keys if not re.search(rf"[`.]{key}[`:]|\b{key}: ", MANUAL)) == []


@pages
def test_every_link_leads_somewhere(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        if "://" not in link:
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_each_rule_names_a_function_that_exists():
    names = re.findall(r"\| `([a-z_]+(?:\.\w+){2,})` \|$", (CHECKOUT / "docs/architecture.md").read_text(), re.M)
    assert len(names) > 11 and all(callable(pkgutil.resolve_name(f"repro.{name}")) for name in names)
