"""`--why` on real regressions, and the manual's example of it. `-s` prints the trials that each proof takes."""

import subprocess

import pytest

from tests.command_line import CHECKOUT
from tests.manual import examples
from tests.test_cases import CASES, RELEASE_CASES, clone_of
from tests.test_docs import follow

pytestmark = pytest.mark.index
GUILTY = {
    "from_pretrained_init_empty_weights": "PreTrainedModel.get_init_context",
    "gpt2_gloo_spawn": "GPT2Attention.__init__",
    "hub_cached_download_removed": "cached_download",
    "packaging_parse_rejects_legacy_version": "parse",
    "pandas_iteritems_removed": "DataFrame.iteritems",
    "protobuf_descriptors_cannot_be_created": "_implementation_type",
    "save_pretrained_dtensor_import": "id_tensor_storage",
    "sklearn_f1_perfect_when_all_wrong": "precision_recall_fscore_support",
    "state_dict_position_ids_dropped": "BertEmbeddings.__init__",
    "tokenizer_subclass_init_order": "PreTrainedTokenizer.__init__",
}


def why_of(real_repro, name, *flags):
    case = RELEASE_CASES[name]
    arguments = ["--script", CASES / name / "check.py", "--package", case["package"], "--python", case["python"]]
    arguments += ["--good", case["last_good"], "--bad", case["first_bad"], *(f"--with={each}" for each in case["with"])]
    return real_repro.json("bisect", *arguments, "--confirm", "2", *flags, timeout=3600)["why"]


def test_the_manuals_example_runs_as_written(real_repro):
    [example] = examples(CHECKOUT / "docs/why.md").values()
    follow(real_repro, example)


@pytest.mark.slow
def test_a_removed_name_is_told_with_its_warning_and_without_a_proof(real_repro):
    why = why_of(real_repro, "pandas_iteritems_removed")
    assert why["advice"][0] == "DataFrame.iteritems was removed in 2.0.0. Use DataFrame.items."
    assert "check.py:5, 1.5.3 warned" in why["advice"][1] and "Use .items instead" in why["advice"][1]
    assert not why["verified"] and not why["trials"]


@pytest.mark.slow
@pytest.mark.parametrize("name", GUILTY)
def test_the_guilty_change_is_proved_and_lies_in_the_known_commit(real_repro, name):
    why = why_of(real_repro, name, "--why")
    print(name, why["trials"], "trials")
    assert why["verified"] and GUILTY[name] in [change["name"] for change in why["changes"]]
    if commit := RELEASE_CASES[name]["first_bad_commit"]:
        shown = subprocess.check_output(["git", "-C", clone_of(name), "show", commit], text=True, errors="replace")
        change = next(change for change in why["changes"] if change["name"] == GUILTY[name])
        assert {line for line in change["diff"].splitlines() if line[0] in "+-" and line[2:]} & set(shown.splitlines())
