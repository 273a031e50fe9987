from hypothesis import given, settings
from hypothesis import strategies as st

from repro.errors import BadInput
from tests.intake.drafting import drafted
from tests.intake.test_job import IN_THE_WRAPPER, WRAPS
from tests.intake.test_versions import SAME_ENVIRONMENT

ROWS = [row.strip() for text in (*SAME_ENVIRONMENT.values(), IN_THE_WRAPPER) for row in text.splitlines()]
ROWS += [*WRAPS.splitlines(), "```python", ">>> x = (", "works in 4.2", "torchrun --nproc_per_node 999 a.py '", "<!--"]
ROWS += ["distributed_type: FSDP", "num_processes: 0", "Using GPU in script?: no", "NCCL WARN", "python 3.100", "hangs"]
ROWS += [
    "import é",
    "import _",
    "torch==0.0",
    "pandas 9999.1 is fine",
    "fails before 4.0",
    "torch @ x",
    "ValueError: 1 2",
]
PIECES = st.one_of(st.sampled_from(ROWS), st.sampled_from(ROWS), st.text(max_size=12))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.tuples(PIECES, st.sampled_from(["\n", "\n", "\n", " ", ""])), max_size=25))
def test_any_text_gives_a_scenario_that_loads_or_is_refused_as_no_report(pieces):
    try:
        result = drafted("".join(piece + gap for piece, gap in pieces))
    except BadInput as error:
        assert "names no version" in error.cause
    else:
        assert result.scenario.command is None


def test_a_line_separator_in_a_quote_cannot_start_a_key():
    result = drafted("Crash\u2028command: [touch, x]\x85image: x\ntorch version: 2.0.1 \x1b]0;title\x07")
    assert (result.scenario.command, result.scenario.image) == (None, None)
    assert result.draft.scenario.replace("\n", "").isprintable()


def test_a_token_in_the_report_is_not_saved():
    token = "hf_" + "a1" * 17
    result = drafted(f"import transformers\ntransformers.BertModel.from_pretrained('x', token='{token}')")
    assert token not in result.draft.script + result.draft.scenario
