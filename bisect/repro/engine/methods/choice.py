"""Chooses the method."""

from repro.engine.context import Context
from repro.engine.methods.certain import Certain
from repro.engine.methods.method import Method


def method_for(context: Context) -> Method:
    """The other two are imported late, since they need NumPy."""
    if context.scenario.metric:
        from repro.engine.methods.metric import Measuring

        return Measuring(context.scenario.metric)
    if context.is_flaky:
        from repro.engine.methods.flaky import Flaky

        return Flaky()
    return Certain()
