import json
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from repro.errors import BadInput
from repro.scenario.model import Scenario
from repro.scenario.overrides import with_requirements, with_settings
from repro.scenario.reader import load_scenario, parse_scenario
from repro.scenario.schema import schema_text
from repro.scenario.text import decode
from tests.command_line import CHECKOUT

CLEAN = """\
model: {type: gpt2, task: causal-lm}
strategy: ddp
precision: bf16
python: "3.10"
bisect: {package: transformers, good: "4.20", bad: "4.30"}
"""


def read(text):
    return parse_scenario(text, Path("s.yaml"))


def refusal(text):
    with pytest.raises(BadInput) as refused:
        read(text)
    return str(refused.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "s.yaml"
    text = "description: caf\xe9 \u20ac\n" + CLEAN
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    assert load_scenario(path) == parse_scenario(text, path)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\x1a\ufeff")))
@example("a==1.0\n\n# \u2713\n")
@example("# coding: latin-1 \xb5s \xb1")
def test_valid_utf8_and_marked_utf16_are_never_misread(text):
    for data in (
        text.encode(),
        text.encode("utf-8-sig"),
        *(f"\ufeffa{text}".encode(f"utf-16-{e}") for e in ("le", "be")),
    ):
        assert decode(data, "a", 1) == "a" * (data[:1] in (b"\xff", b"\xfe")) + text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_its_mark_is_refused_and_not_guessed_at(encoding):
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        decode(CLEAN.encode(encoding), "s.yaml", 1)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("bf16", "bfloat16"),
        ("bf16", "BF16"),
        ("ddp", "DDP"),
        ("ddp", "\uff44\uff44\uff50"),
        ("gpt2", "GPT2"),
        ("causal-lm", "Causal_LM"),
        ('"', ""),
        ('"3.10"', "\u201c3.10\u201d"),
    ],
)
def test_a_value_reads_the_same_however_it_was_typed(clean, typed):
    assert read(CLEAN.replace(clean, typed)) == read(CLEAN)


def test_versions_and_variables_stay_as_typed_while_config_values_get_their_types():
    scenario = read(
        "model: {type: a, config: {n: 3, p: 1e-5, on: true, s: '3', none: null}}\nenv: {A: 010, B: no, C: }"
    )
    assert scenario.model.config == {"n": 3, "p": 1e-5, "on": True, "s": "3", "none": None}
    assert scenario.env == {"A": "010", "B": "no", "C": ""}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("world_sze: 2", "Did you mean world_size?"),
        ("precision: bf17", "Did you mean bf16?"),
        ("steps: many", "a whole number"),
        ("good: 4.20.0", "under `bisect`"),
        ("bisect: {pakage: a}", "Did you mean package?"),
        ("script: a.py", "`script` replaces `model`"),
        ("backend: nccl\ndevice: cpu", "backend: gloo"),
        ("packages: [torch=1.13.1]", "torch==1.13.1"),
        ("packages: [six>=1.10,<1.16]", "Put quotes around"),
        ("package: torch", "under `bisect`"),
        ("shm_size: 64", "like 64m"),
        ("python: 2.7", "3.6"),
        ("model: again", "already given on line 1"),
        ("```", "around a pasted scenario"),
        ("\tsteps: 1", "not tabs"),
        ("name: !!python/object/apply:os.getcwd []", "plain data"),
    ],
)
def test_a_mistake_names_the_file_the_line_and_the_way_out(line, words):
    message = refusal(f"model: gpt2\n{line}\n")
    assert message.startswith("s.yaml:2: ") and words in message


def test_an_alias_bomb_is_refused_and_a_plain_alias_is_not():
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
    assert "expands to more than" in refusal(bomb)
    assert "nested" in refusal("model: &m [*m]") and "undefined alias" in refusal("model: *m")
    assert read("model: &m gpt2\nname: *m").name == "gpt2"
    assert read("model: {type: a, config: {<<: [{a: 1}, {a: 2, b: 2}], b: !!str 3}}").model.config == {"a": 1, "b": "3"}


def test_empty_documents_are_ignored_and_a_second_one_is_refused():
    assert read("---\n---\nmodel: gpt2\n---\n") == read("model: gpt2")
    assert refusal("model: gpt2\n---\nmodel: bert").startswith("s.yaml:3: a second YAML document")


def test_deep_nesting_and_a_huge_file_are_refused(tmp_path):
    assert "nested" in refusal("model: " + "[" * 2000)
    (tmp_path / "s.yaml").write_text("#" * (1 << 20) + "\nmodel: gpt2")
    with pytest.raises(BadInput, match="larger than 1 MB"):
        load_scenario(tmp_path / "s.yaml")


def test_a_missing_script_is_named_with_its_line():
    assert refusal("name: a\nscript: absent.py").startswith("s.yaml:2: there is no script absent.py")


def test_a_shipped_scenario_is_found_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_scenario(Path("scenarios/gpt2_gloo.yaml")) == load_scenario(Path("gpt2_gloo"))
    with pytest.raises(BadInput, match=r"Did you mean scenarios/gpt2_gloo\.yaml"):
        load_scenario(Path("scenarios/gpt2_glo.yaml"))


def test_overrides_replace_one_value_and_keep_the_rest():
    scenario = with_requirements(read(CLEAN + "packages: [Torch==1.13.1, numpy<2]"), ["torch==2.1.2"])
    scenario = with_settings(scenario, {"config.n_layer": "3", "env.A.B": "1", "world_size": "4"})
    assert scenario.packages == ("numpy<2", "torch==2.1.2")
    assert (scenario.model.config, scenario.env, scenario.size, scenario.precision) == (
        {"n_layer": 3},
        {"A.B": "1"},
        4,
        "bf16",
    )


def test_the_published_schema_is_current_and_accepts_the_shipped_scenarios():
    schema = json.loads((CHECKOUT / "scenarios/scenario.schema.json").read_text())
    assert schema == json.loads(schema_text())
    for path in (CHECKOUT / "scenarios").glob("*.yaml"):
        jsonschema.validate(YAML(typ="safe").load(path), schema)
        assert load_scenario(path).name == path.stem


fragments = st.sampled_from(
    [
        *Scenario.model_fields,
        "type",
        "config",
        "gpt2",
        "1e999",
        "-1",
        "nan",
        *"[]{}:,\n\"'*&!|>-?%# \t\\",
        ": ",
        "\n  ",
        "<<",
    ]
)


@settings(max_examples=1000)
@given(
    st.lists(fragments | st.text(max_size=3), max_size=14).map("".join), st.sampled_from(list(Scenario.model_fields))
)
def test_any_text_gives_a_scenario_or_a_message(text, key):
    for candidate in (text, f"model: gpt2\n{key}: {text}", f"{key}: {text}"):
        with suppress(BadInput):
            assert isinstance(read(candidate), Scenario)
