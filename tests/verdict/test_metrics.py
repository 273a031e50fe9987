import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.runners.outcome import Outcome, Rank
from repro.scenario.model import Metric
from repro.verdict.metrics import MetricOracle, is_timed, measured, number_in
from repro.verdict.oracle import Oracle, Reading


def printing(text: str) -> Outcome:
    return Outcome((Rank(0, 0, stdout=text, peak_memory=5 << 20),), seconds=2.5)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("loss: 1.5", 1.5),
        ("Loss = -2e-3\r\n", -0.002),
        ("step=3,loss=.25,lr=1", 0.25),
        ("loss: 9\nloss: 8.\n", 8),
        ("loss: 1\nval_loss: 2\neval/loss: 3\nloss_scale: 4", 1),
        ("{'loss': 0.75, 'epoch': 1.0}", 0.75),
        ('{"loss": "0.75"}', 0.75),
        ("loss: tensor(0.5000, grad_fn=<NllLossBackward0>)", 0.5),
        ("loss=np.float32(0.5)", 0.5),
        ("loss: 1,234,567.5 units", 1234567.5),
        ("\x1b[1mloss\x1b[0m:\t\x1b[32m7ms\x1b[0m", 7),
        ("50%| loss=3\r100%| loss=2", 2),
    ],
)
def test_the_last_number_printed_under_the_name_is_read(text, number):
    assert number_in(printing(text), Metric(name="loss")) == number


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("loss: nan", "is nan"),
        ("loss: 1,5", "not a number"),
        ("loss: 0,125", "not a number"),
        ("loss: info", "no line"),
    ],
)
def test_what_is_no_number_is_a_skip_with_its_reason(text, reason):
    judgement = Oracle().judge(measured(Reading(None, ()), printing(text), Metric(name="loss")))
    assert judgement.verdict == "skip"
    assert reason in judgement.reason


def test_a_pattern_reads_other_forms():
    assert number_in(printing("it took 1.25 s"), Metric(name="time", pattern=r"took (\S+) s")) == 1.25


def test_time_memory_and_the_workloads_notes_need_no_printing():
    assert number_in(printing(""), Metric(name="seconds")) == 2.5
    assert number_in(printing(""), Metric(name="peak_memory")) == 5 << 20
    notes = tuple({"kind": "metric", "name": "loss", "value": value} for value in (1.0, 2.0))
    assert number_in(Outcome(notes=notes), Metric(name="loss")) == 1.5


@pytest.mark.parametrize(("worse", "verdict"), [(None, "bad"), ("higher", "bad"), ("lower", "good")])
def test_a_number_beyond_the_threshold_is_a_failure_outside_a_search_too(worse, verdict):
    metric = Metric(name="loss", threshold=1, worse=worse)
    reading = measured(Reading(None, ()), printing("loss: 2"), metric)
    assert Oracle().judge(reading).verdict == MetricOracle.of(metric).judge(reading).verdict == verdict


def test_times_are_known_by_their_names():
    assert all(is_timed(Metric(name=name)) for name in ("step_time", "seconds", "tokens/s", "p99_ms", "latency"))
    assert not any(is_timed(Metric(name=name)) for name in ("loss", "peak_memory", "params", "tokens"))


@given(
    st.lists(st.sampled_from([*"0123456789.,_-+e:= '(\n", "loss", "nan", "\u0663"]), max_size=40), st.text(max_size=5)
)
def test_any_output_and_any_name_give_a_number_or_a_reason(pieces, name):
    for metric in (Metric(name="loss"), Metric(name=name)):
        reading = measured(Reading(None, ()), printing("loss=" + "".join(pieces)), metric)
        assert MetricOracle.of(metric).judge(reading).reason
