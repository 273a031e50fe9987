"""The sentence for each reason why there is no answer, and for each remark. describe/findings.py fills them in."""

from repro.engine.findings import Reason, Topic

_ELSEWHERE = (
    "Name a --good that is further away. If none passes, the cause lies elsewhere: "
    "search another --package or --setting, or dates."
)
_OBSTACLE = "Remove that obstacle, or name another --bad or --python."
_VERSIONS = "Name the versions from the failing machine with --with and --python"
_NO_COMMIT = "no commit can be named: {release} {its}, but "

# Each has the headline, and what to try.
REASONS: dict[Reason, tuple[str, str]] = {
    "passes": ("{name} passes, so there is no failure to hunt", f"{_VERSIONS}. If it fails rarely, use --flaky."),
    "fails otherwise": (
        "{name} fails, but not in the way that is hunted",
        "Cure this failure first, for example with --with. To hunt it instead, remove `expect`.",
    ),
    "untestable": ("{name} cannot be tested: {why}", _OBSTACLE),
    "good end fails alike": (
        "{name}, the good end, fails in the same way, so this range does not explain it",
        _ELSEWHERE,
    ),
    "good end does not pass": (
        "{name}, the good end, does not pass: {why}",
        "Name another --good, or leave it out to search for one. --with and --python change its environment.",
    ),
    "none passes": ("No {noun} of {subject} that was tried passes: it fails as far back as {point}", _ELSEWHERE),
    "out of time": ("Time ran out before there was an answer", ""),
    "same lock": ("The same packages both passed and failed: try --flaky", ""),
    "not among these": ("the change is not among the {nouns} that the index still has, {first} to {last}", ""),
    "packaging differs": (
        _NO_COMMIT + "its own commit, {commit}, {other}: the difference is in how the release was built or packaged",
        "",
    ),
    "history lacks it": (
        _NO_COMMIT + "the nearest commit, {commit}, {other}: the release holds changes that this repository lacks",
        "",
    ),
    "too rare": (
        "{name} did not show the failure in {runs} runs, so it is rarer than 3% here",
        f"{_VERSIONS}, or repeat the step in the script.",
    ),
    "red at both ends": ("In {runs} runs, {name} failed only in tests that always fail at the good end too", ""),
    "not yet failed": ("{name} did not show the failure in {runs} runs", ""),
    "no good end yet": ("No good {noun} was found yet", ""),
    "fail as often": (
        "{subject} {good} fails about as often as {bad}, or more: the ends do not explain it",
        "Name an older --good, or search another --package, a --setting, or dates.",
    ),
    "ends may not differ": ("It is not yet clear whether {subject} {good} and {bad} differ", ""),
    "no number": (
        "{name} gives no {metric}: {why}",
        "A trial has to pass and print the number. Mend that, or name another end.",
    ),
    "same": ("No difference in {metric} shows between {subject} {good} and {bad}", ""),
    "better": ("{name}, the bad end, has the better {metric}", ""),
    "under": ("{name}, the bad end, is not beyond the threshold of {threshold}", ""),
    "over": ("{subject} {good}, the good end, is already beyond the threshold of {threshold}", ""),
    "same output": (
        "{subject} {good} and {bad} show the same, so there is no difference to hunt",
        f"{_VERSIONS}, or name a --good that is further away.",
    ),
    "other output": ("{subject} {good} and {bad} differ, but not in the way that is hunted", ""),
    "same output back to": ("{subject} {bad} shows no difference to hunt, as far as {point}", f"{_VERSIONS}."),
    "shows expected": ("{name} shows what is expected, so there is no difference to hunt", f"{_VERSIONS}."),
    "always shown": ("Every {noun} of {subject} that was tried shows that, as far as {point}", _ELSEWHERE),
    "nothing to compare with": (
        "No other {noun} of {subject} that was tried runs to the end, so there is nothing to compare {bad} with",
        "Name a --good that runs, or leave out what only {bad} can do.",
    ),
    "output varies": (
        "{spot} does not show the same each time, so its output names nobody",
        "If the wrong output comes only sometimes, use --flaky.",
    ),
    "gradual": ("The change in {metric} is gradual: no {noun} made a quarter of it", ""),
    "unclear": ("The ends differ in {metric}, but no step stood out when it was measured again", ""),
}
NO_FIX = "no later {subject} that was tried passes: {point} still fails"
NO_VALUE = (
    "No value of {subject} up to {last} passes, so that setting does not explain it",
    "Name a --good that passes, or search another --setting or a --package.",
)
SWAPPED_ENDS = "{good} fails, though. If the ends are the wrong way round, swap --good and --bad."

_ON_BRANCH = "that commit is only on the branch of {older}, and {newer} lacks it"
# Each has the row's label, and its text. The topics that are missing change the headline instead.
REMARKS: dict[Topic, tuple[str, str]] = {
    "only today": ("note", "the bad end fails only with today's versions of the other packages"),
    "fails today": (
        "today",
        "with today's versions of the other packages it fails, and no good end passes with them either: {failure}\n"
        "If that is your failure, name it under `expect`, or give dates as --good and --bad and no --package",
    ),
    "without shortcuts": ("note", "shortcuts changed a verdict, so the search was repeated without them"),
    "flaky": ("flaky", "{point} is flaky: it passed {passed} of {runs} runs"),
    "follows from the code": ("proved", "only the passing side's code has {name}, so one run of each is enough"),
    "swapped": ("swapped", "the other packages that moved are not the cause"),
    "not swapped": ("swapped", "{moved} moved too, and could not be tried apart from {subject}"),
    "budget": ("note", "The budget of {trials} trials is spent. With a higher --max-trials it goes on from here."),
    "time": ("note", "Time ran out. The same command goes on from here."),
    "yanked": ("yanked", "{releases} came between them, and may hold the change. `repro run --at` tries one"),
    "all ignored": ("note", "--all does not apply to a metric; `repro matrix` runs any points"),
    "newest that fits": ("note", "the bad end is {taken}, the newest release that installs here. Of {newest}, {why}"),
    "nightly commits": ("commits", "{old}..{new}\n{link}"),
    "mapped": ("mapped", "{release} has no tag; the nearest commit, {commit}, differs from it in {files}"),
    "only on branch": ("note", _ON_BRANCH),
    "branch fails too": ("note", _ON_BRANCH + "; {base} fails too"),
    "merged by": ("merged by", "{hash}\n{title}"),
    "merging": ("merge", "its parents each behave as before, so the change comes from merging them"),
    "unrelated": ("merge", "it merges {commit}, whose history is unrelated"),
    "branch point": ("merge", "its branch started at {commit}, which behaves as the merge does"),
    "suspects": ("suspects", "{names}, in this order, from the traceback and the imports. --package names another"),
    "inside merge": ("merge", "inside it, {inside}"),
}
