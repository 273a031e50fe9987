import pytest

from repro.axes.history import origins, ranges
from repro.axes.history.log import commit_at
from repro.axes.history.mirror import Mirror
from repro.errors import BadInput


def hashes(commits):
    return [commit.hash for commit in commits]


def test_a_line_follows_first_parents(repository):
    start = repository.head
    repository.branch("topic")
    repository.commit("Inside", {"a": ""})
    repository.switch("main")
    line = [start, repository.commit("Beside", {"b": ""}), repository.merge("topic")]
    found = ranges.between(Mirror.open(str(repository.path)), start, line[-1])
    assert (hashes(found.line), found.branch) == (line, ())


def test_an_end_that_was_merged_in_leads_on_through_the_merge(repository):
    repository.branch("release")
    older = repository.commit("Release", {"a": ""})
    repository.switch("main")
    repository.commit("Beside", {"b": ""})
    line = [older, repository.merge("release"), repository.commit("Later")]
    assert hashes(ranges.between(Mirror.open(str(repository.path)), older, line[-1]).line) == line


def test_an_end_on_a_release_branch_starts_the_line_where_it_branched(repository):
    base = repository.head
    repository.branch("release")
    older = repository.commit("Patch", {"a": ""})
    repository.switch("main")
    newer = repository.commit("Later", {"b": ""})
    found = ranges.between(Mirror.open(str(repository.path)), older, newer)
    assert (hashes(found.line), hashes(found.branch)) == ([base, newer], [base, older])


def test_ends_without_shared_history_are_bad_input(repository):
    one = repository.head
    repository.git("switch", "--orphan", "pages")
    other = repository.commit("Pages", {"index.html": ""})
    with pytest.raises(BadInput, match="share no history"):
        ranges.between(Mirror.open(str(repository.path)), one, other)


def test_thousands_of_commits_collapse_to_those_that_matter(repository):
    start = repository.head
    made = repository.commit_many((f"C{n}", {"docs/a" if n % 100 else "src/demo/a.py": str(n)}) for n in range(2000))
    empty = repository.commit("Empty")
    mirror = Mirror.open(str(repository.path))
    line = ranges.between(mirror, start, empty).line
    runs = ranges.collapse(mirror, line, lambda path: path.startswith("src/"))
    assert hashes(run[0] for run in runs) == [start, *made[::100]]
    assert [commit for run in runs for commit in run] == list(line)


@pytest.mark.parametrize("clue", ["trailer", "authorship", "change"])
def test_a_cherry_pick_names_its_original(repository, clue):
    repository.commit("Before", {"src/demo/a.py": ""})
    original = repository.commit("Fix (#5)", {"src/demo/__init__.py": "VALUE = 2\n"})
    repository.commit("After", {"src/demo/__init__.py": "VALUE = 3\n"})
    repository.branch("release", "v1.0")
    if clue == "change":
        picked = repository.commit("Backport", {"src/demo/__init__.py": "VALUE = 2\n"})
    else:
        picked = repository.cherry_pick(original, name_origin=clue == "trailer")
    own = repository.commit("Only here", {"src/demo/__init__.py": "VALUE = 9\n"})
    mirror = Mirror.open(str(repository.path))
    found = [origins.cherry_picked_from(mirror, commit_at(mirror, commit)) for commit in (picked, original, own)]
    assert found == [original, None, None]


@pytest.mark.parametrize(
    ("message", "number"),
    [
        ("Fix it (#12)", 12),
        ('Revert "Fix it (#12)" (#15)', 15),
        ("Merge pull request #7 from a/b\n\nFix (#3)", 7),
        ("Merge branch 'a' into 'main'\n\nSee merge request g/r!9", 9),
        ("Fixes #12", None),
    ],
)
def test_the_pull_request_comes_from_the_message(message, number):
    assert origins.pull_request_in(message) == number
