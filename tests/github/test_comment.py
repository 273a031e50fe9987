import pytest

from repro.errors import MachineTrouble
from repro.github.comment import Thread
from repro.github.event import Event
from repro.github_api import Api, Refused
from tests.github.stand_in import BOT, REPOSITORY, TOKEN, GitHub

VISITOR = {"login": "visitor", "type": "User"}


@pytest.fixture
def github():
    with GitHub() as server:
        server.waits = []
        server.api = Api(server.url, TOKEN, server.waits.append)
        yield server


def keep(github, text, name=".", **options):
    return Thread(github.api, REPOSITORY, 7, "b" * 40).keep(name, text, **options)


def test_one_comment_is_posted_and_then_edited_on_whichever_page_it_stands(github):
    for _ in range(230):
        github.add_comment("Looks good", VISITOR)
    assert [keep(github, text) for text in ("one", "two", "two")] == ["posted", "edited", "unchanged"]
    assert [comment["body"][-3:] for comment in github.comments if comment["user"] == BOT] == ["two"]


def test_each_job_has_a_comment_of_its_own(github):
    assert [keep(github, "text", name) for name in ("api", "web", "api")] == ["posted", "posted", "unchanged"]


@pytest.mark.parametrize("account", [BOT, {"login": "maintainer", "type": "User"}])
def test_a_copy_of_the_mark_by_someone_else_is_left_alone(github, account):
    github.account = account
    keep(github, "one")
    github.comments[0]["user"] = VISITOR
    assert [keep(github, "two"), keep(github, "three")] == ["posted", "edited"]
    assert github.comments[0]["body"].endswith("one")


def test_a_run_of_an_older_commit_does_not_overwrite_a_newer_one(github):
    github.pull["head"]["sha"] = "c" * 40
    assert keep(github, "old") == "outdated" and not github.comments


def test_a_comment_may_be_kept_up_to_date_without_starting_one(github):
    assert keep(github, "fine", create=False) == "not needed"
    keep(github, "broken")
    assert keep(github, "fine", create=False) == "edited"


def test_rate_limits_are_waited_out_for_as_long_as_github_says(github):
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "30", "Date": "Thu, 01 Jan 1970 00:00:10 GMT"}
    github.refusals = [
        (403, {}, "You have exceeded a secondary rate limit"),
        (429, {"retry-after": "7"}, "Slow down"),
        (403, spent, "API rate limit exceeded"),
        (503, {}, "Unavailable"),
    ]
    assert keep(github, "text") == "posted"
    assert github.waits == [60, 7, 21, 8]


def test_a_limit_that_lasts_too_long_is_not_waited_for(github):
    github.refusals = [(429, {"retry-after": "3000"}, "Slow down")]
    with pytest.raises(MachineTrouble, match="429: Slow down"):
        keep(github, "text")
    assert not github.waits


def test_a_post_whose_answer_is_lost_is_not_posted_twice(github):
    github.loses_answer_to_post = True
    keep(github, "text")
    assert len(github.comments) == 1


def test_a_read_only_token_is_refused_without_retries(github):
    github.read_only = True
    with pytest.raises(Refused, match="403: Resource not accessible"):
        keep(github, "text")
    assert not github.waits


def test_the_token_follows_no_page_to_another_server(github):
    with GitHub() as other:
        github.pages_at = other.url
        for _ in range(101):
            github.add_comment("Looks good", VISITOR)
        with pytest.raises(MachineTrouble, match="another host"):
            keep(github, "text")
        assert not other.requests


def test_a_netrc_does_not_replace_the_token(github, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password else\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert keep(github, "text") == "posted"


@pytest.mark.parametrize(("head", "number"), [("b" * 40, 7), ("c" * 40, None)])
def test_a_second_workflow_finds_the_pull_request_by_its_head(github, head, number):
    run = {"head_sha": head, "head_branch": "bump", "head_repository": {"owner": {"login": "fork"}}}
    thread = Thread.of(Event.model_validate({"workflow_run": run}), github.api, REPOSITORY)
    assert (thread and thread.number) == number
