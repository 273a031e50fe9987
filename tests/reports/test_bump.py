import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from repro.describe.bump.answer import ignore_rules
from repro.journal.bump import Break, Bump, Change, Culprit, Finding, FirstBadCommit, Safe
from repro.reports.bump import markdown, terminal

WERKZEUG = Change(package="werkzeug", old="2.3.4", to="3.0.1")
FOUND = Bump(
    status="found",
    python="3.10",
    moves=(Change(package="click", old="8.1.3", to="8.1.7"), WERKZEUG),
    culprits=(Culprit(**dict(WERKZEUG), group=1, last_good="2.3.8", first_bad="3.0.0"),),
    findings=(Finding(group=1, scenario="check", failure="ImportError: url_quote", passed=5, failed=2),),
    safe=Safe(pins=("click==8.1.7", "werkzeug==2.3.4"), held=(WERKZEUG,)),
)


def tokens(text):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    return [token for block in blocks for token in block.children or [block]]


def filled_with(text, copies=1):
    change = Change(package=text, old=text, to=text)
    commit = FirstBadCommit(hash=text, subject=text, url=f"https://github.com/a/b/commit/0123abc{text}")
    culprit = Culprit(**dict(change), group=1, last_good=text, first_bad=text, commit=commit, note=text)
    lines = (text,) * copies
    finding = Finding(group=1, scenario=text, failure=text, tests=lines, output="\n".join(lines), changed=lines)
    return Bump(
        status="found",
        **dict.fromkeys(("reason", "next_step", "python", "output", "command", "patch"), text),
        culprits=(culprit,),
        findings=(finding,) * min(copies, 30),
        safe=Safe(pins=lines, held=(change,)),
        suspects=(change,),
        already_failing=lines,
        breaks=(Break(package=text, first_bad=text, tests=lines[:1], failure=text),) * 2,
        written=lines[:1],
    )


def test_the_answer_comes_first_then_the_evidence_then_what_to_merge():
    assert terminal(FOUND).startswith(
        "werkzeug 3.0.0 is the first release that fails (2.3.8 passes)\n"
        "\n"
        "  culprit   werkzeug 2.3.4 -> 3.0.1: 3.0.0 is the first release that fails, 2.3.8 passes\n"
        "  failure   ImportError: url_quote\n"
        "  checked   the good side passed 5 of 5 runs, the bad side failed 2 of 2\n"
        "\n"
        "Safe to merge, verified: 1 of 2 changes:\n"
        "  click==8.1.7\n"
        "  werkzeug==2.3.4  # held back\n"
    )


def test_the_rules_for_the_bots_parse_and_start_at_the_first_bad_release():
    fences = {token.info: token.content for token in tokens(markdown(FOUND)) if token.type == "fence"}
    ignored = YAML(typ="safe").load(fences["yaml"])
    assert ignored == {"ignore": [{"dependency-name": "werkzeug", "versions": [">=3.0.0"]}]}
    rule = {"matchPackageNames": ["werkzeug"], "allowedVersions": "<3.0.0"}
    assert json.loads(fences["json"]) == {"packageRules": [rule]}


def test_a_downgrade_is_ignored_downwards_and_an_added_package_has_no_rule():
    down = Culprit(package="a", old="3", to="1", group=1, last_good="3", first_bad="2")
    added = Culprit(package="b", old=None, to="1", group=2)
    assert ignore_rules(Bump(status="found", culprits=(down, added))) == [("a", "<=2", ">2")]


def with_culprit(**facts):
    return FOUND.model_copy(update={"culprits": (FOUND.culprits[0].model_copy(update=facts),)})


def test_a_culprit_that_no_file_names_gets_a_limit_and_no_rule_for_a_bot():
    text = terminal(with_culprit(is_named=False, limit_in="requirements.txt"))
    assert "werkzeug<3.0.0  # to requirements.txt" in text and "Dependabot" not in text


def test_the_advice_lets_in_no_release_that_has_not_passed():
    assert ignore_rules(with_culprit(stays=True)) == [("werkzeug", ">2.3.4", "<=2.3.4")]


def test_a_single_change_that_is_held_back_is_not_called_safe():
    text = terminal(FOUND.model_copy(update={"moves": (WERKZEUG,)}))
    assert "No part of this bump is safe to merge" in text and "0 of 1" not in text


def test_the_answer_reads_back_from_its_json():
    assert json.loads(FOUND.model_dump_json())["culprits"][0]["from"] == "2.3.4"
    assert Bump.model_validate_json(FOUND.model_dump_json()) == FOUND


MARKUP = [
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    "\n\n",
    "</details>",
    "<!--",
    "<img src=x>",
    "](x)",
    "\\",
    "\x1b[0m",
    " ",
    "|",
    "#",
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([*MARKUP, "@someone"]), max_size=8), st.sampled_from([None, 700, 1500]))
def test_foreign_text_stays_in_code_where_it_marks_up_and_mentions_nothing(parts, limit):
    parsed = tokens(markdown(filled_with("@someone".join(parts) + "@someone"), limit))
    assert not any("someone" in token.content for token in parsed if token.type not in ("fence", "code_inline"))
    assert not any(token.type in ("link_open", "image") for token in parsed)
    tags = re.findall(r"<(/?\w+)", "".join(token.content for token in parsed if token.type.startswith("html")))
    assert set(tags) <= {"details", "/details", "summary", "/summary", "sub", "/sub"}
    assert tags.count("details") == tags.count("/details")


@pytest.mark.slow
def test_a_long_report_is_cut_to_the_limit_and_keeps_its_answer():
    text = markdown(filled_with("long \N{COLLISION SYMBOL} " * 30, copies=300), 65_000)
    assert 30_000 < len(text.encode("utf-16-le")) // 2 <= 65_000
    assert text.startswith("### `long") and "was cut to fit" in text
