import time

from repro.chains.triage import extras
from repro.chains.triage.extras import Allowance, explained
from repro.engine.findings import Chain, Finding


def test_an_explanation_that_breaks_does_not_lose_the_answer(monkeypatch):
    monkeypatch.delenv("REPRO_DEBUG", raising=False)
    monkeypatch.setattr(extras.Pair, "of", lambda _: 1 / 0)
    chain = Chain((), Finding(context=None, subject="gizmo-for-tests"), ())
    assert explained(chain, Allowance()) is chain


def test_short_code_is_shrunk_only_when_asked():
    short, long = {"a.py": "x = 1\n"}, {"a.py": "x = 1\n" * 30}
    assert Allowance().to_shrink(short) is None and Allowance().to_shrink(long) < 60
    assert Allowance(is_thorough=True).to_shrink(short) == 300


def test_a_proof_is_begun_only_if_there_is_time_to_finish_it():
    a_minute_in = Allowance(began=time.monotonic() - 60)
    assert a_minute_in.to_explain(seconds_a_trial=0.5) and not a_minute_in.to_explain(seconds_a_trial=10)
    assert Allowance(is_thorough=True).to_explain(seconds_a_trial=10).seconds == 300
