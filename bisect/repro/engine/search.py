"""Where on an ordered axis does the verdict flip?"""

from dataclasses import replace

from repro import progress
from repro.axes.axis import Axis
from repro.engine.context import Context
from repro.engine.cross_check import cross_check
from repro.engine.ends import as_of_today, settle
from repro.engine.findings import Boundary, Ends, NoAnswer, OnAxis
from repro.engine.methods.certain import shortcuts_mislead
from repro.engine.methods.choice import method_for
from repro.engine.points import Points
from repro.engine.stage import Disagrees, Series
from repro.engine.trials import OutOfTime
from repro.journal.result import StageSummary
from repro.search.positions import Verdict, flips

_MOST_POINTS_KEPT = 5000
_MAY_SHOW_TODAY = ("passes", "fails otherwise", "too rare", "same output")


def search(axis: Axis, ends: Ends, context: Context, confirms: bool = True) -> OnAxis:
    """Settles the ends, locates the flip, confirms and cross-checks it.

    `confirms=False` is for a search whose answer the next one confirms.
    """
    context.trials.journal.add_stage(stage_of(axis, ends, {}))
    return _Search(Points(axis, ends, context), confirms).finding()


def verdict_at(axis: Axis, position: int, context: Context) -> Verdict:
    points = Points(axis, Ends(None, position), context)
    return method_for(context).decide(points, points.observe(position))


def stage_of(axis: Axis, ends: Ends, verdicts: dict[int, Verdict]) -> StageSummary:
    """The journal's record of a search, as far as its ends and its verdicts tell."""
    low, high = ends.span if ends.good is not None or ends.is_fix else (min(verdicts, default=ends.bad), ends.bad)
    kept = range(low, high + 1) if high - low < _MOST_POINTS_KEPT else [at for at in verdicts if low <= at <= high]
    changes = tuple((axis.labels[flip.before], axis.labels[flip.after]) for flip in flips(verdicts, low, high))
    points = tuple(axis.labels[position] for position in kept)
    return StageSummary(axis.name, axis.subject, "fix" if ends.is_fix else "regression", points=points, flips=changes)


class _Search:
    def __init__(self, points: Points, confirms: bool) -> None:
        self.points, self.confirms = points, confirms

    def finding(self) -> OnAxis:
        try:
            try:
                return self._settled()
            except Disagrees as disagreement:
                return self._again(disagreement.series)
        except OutOfTime:
            return self._so_far()

    def _settled(self) -> OnAxis:
        method = method_for(self.points.context)
        stop = settle(self.points, method)
        if not (isinstance(stop, NoAnswer) and stop.reason in _MAY_SHOW_TODAY):
            return stop or self._located()
        if isinstance(today := as_of_today(self.points, method, stop), OnAxis):
            return today
        progress.note("The bad end fails only with today's versions of the other packages. Going on with those.")
        self.points = today
        return self._located().remarking("only today")

    def _located(self) -> OnAxis:
        method = method_for(self.points.context)
        found = method.locate(self.points, self.confirms)
        return cross_check(self.points, method, found) if isinstance(found, Boundary) and found.is_confirmed else found

    def _again(self, series: Series) -> OnAxis:
        """After a point has disagreed with itself: either shortcuts are to blame, or the failure is flaky."""
        points = self.points
        if shortcuts_mislead(points, series):
            progress.note(f"{series.spot} behaves differently in a new process. Searching again without shortcuts.")
            self.points = Points(points.axis, points.ends, replace(points.context, start="plain"))
            return self.finding().remarking("without shortcuts")
        if points.oracle.hunts_output and not points.context.is_flaky:
            return self._without_noise(series)
        if not points.context.may_turn_flaky:
            raise Disagrees(series)
        passed, runs = points.tally(series)["good"], len(series.trials)
        progress.note(f"{series.spot} passed {passed} of {runs} runs. Going on as with --flaky.")
        points.context = replace(points.context, is_flaky=True)
        return self._settled().remarking("flaky", point=series.spot, passed=passed, runs=runs)

    def _without_noise(self, series: Series) -> OnAxis:
        """Output that comes and goes is noise, unless --flaky says that it is the failure."""
        from repro.engine.comparing.reference import without_the_hunted

        if not (points := without_the_hunted(self.points)):
            return replace(self.points.no_answer("output varies", shows=False), facts={"spot": series.spot})
        progress.note(f"{series.spot} does not show the same each time. Looking for another difference.")
        self.points = points
        return self.finding()

    def _so_far(self) -> OnAxis:
        points, verdicts = self.points, self.points.verdicts()
        is_steady = not points.context.is_flaky and all(len(points.tally(each)) == 1 for each in points.seen.values())
        good = points.ends.good
        if good is None or (verdicts.get(good), verdicts.get(points.ends.bad)) != ("good", "bad") or not is_steady:
            return points.no_answer("out of time", shows=False)
        return points.narrowed(flips(verdicts, *points.ends.span)[0], None, is_final=False).remarking("time")
