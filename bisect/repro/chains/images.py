"""The search over a list of images. Its final pair goes on to `diff`."""

from repro.axes.axis import Setup
from repro.axes.images import ImageAxis
from repro.chains.anchoring import standing_setup
from repro.chains.diff.chain import diff_images
from repro.describe.images import with_diff, without_diff
from repro.engine.context import Context
from repro.engine.findings import Boundary, Ends, Finding, OnAxis
from repro.engine.request import Request
from repro.engine.search import search
from repro.errors import BadInput, MachineTrouble, nearest_choice
from repro.journal.result import Result
from repro.scenario.images import end_among, images_in
from repro.scenario.model import Scenario


def search_images(request: Request, context: Context) -> OnAxis:
    scenario, trials = request.scenario, context.trials
    names, good, bad = _ends(request)
    for end in (bad, good):  # The user's own names must be there. Those between them may be skipped.
        trials.runner.target("3", _on(scenario, end))

    def setup_on(image: str) -> Setup:
        return standing_setup(_on(scenario, image), trials)

    return search(ImageAxis(names, setup_on), Ends(names.index(good), names.index(bad)), context)


def on_to_diff(found: Finding, tags: Result, request: Request) -> Result:
    """A pair of tags is an answer, so it stands if the two cannot be rebuilt."""
    if not isinstance(found, Boundary):
        return tags
    good, bad = (found.axis.labels[position] for position in found.ends.sides(found.flip))
    scenario, trials = request.scenario.model_copy(update={"python": None}), found.context.trials
    try:
        return with_diff(tags, diff_images(good, bad, scenario, trials, request.commits, request.repo, request.why))
    except (BadInput, MachineTrouble) as error:
        return without_diff(tags, error)


def _on(scenario: Scenario, image: str) -> Scenario:
    """With the image's own Python."""
    return scenario.model_copy(update={"image": image, "python": None})


def _ends(request: Request) -> tuple[list[str], str, str]:
    """By default the first image is the good end, and the last the bad one."""
    scenario = request.scenario
    listed = list(dict.fromkeys(images_in(scenario.bisect.values if scenario.bisect.setting == "image" else ())))
    good, bad = (typed and end_among(listed, typed) for typed in (request.good, request.bad))
    if not listed:
        if not good or not (bad := bad or scenario.image):
            raise BadInput("There are no images to compare.", "List them, oldest first:  --image team/app:1,2,3")
        listed = [good, bad]
    if strays := [end for end in (good, bad) if end and end not in listed]:
        raise BadInput(f"{strays[0]} is not among the images.", nearest_choice(strays[0], listed))
    good = good or listed[-1 if bad == listed[0] else 0]
    bad = bad or listed[0 if good == listed[-1] else -1]
    if good == bad:
        raise BadInput(f"Both ends are {bad}.", "Give --good and --bad different images.")
    return listed, good, bad
