"""Over random histories, a named culprit is a true flip of the hunted failure."""

import pytest

from tests.engine.histories import flaky_run, steady_run


@pytest.mark.parametrize("first", range(0, 1000, 250))
def test_a_steady_failure_never_gets_a_wrong_culprit(first):
    statuses = {seed: steady_run(seed) for seed in range(first, first + 250)}
    assert [seed for seed, status in statuses.items() if status == "wrong"] == []
    assert list(statuses.values()).count("found") > 60


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.3, 0.6])
@pytest.mark.parametrize("is_declared", [True, False])
def test_a_flaky_failure_is_named_rightly_as_often_as_the_confidence_says(rate, is_declared):
    named = list(filter(None, (flaky_run(seed, rate, is_declared) for seed in range(300))))
    assert len(named) > 150 and sum(is_right for is_right, _ in named) >= 0.95 * len(named)
