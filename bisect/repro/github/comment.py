"""Keeps one comment on a pull request up to date."""

from dataclasses import dataclass
from typing import Literal

from repro.envs.cache import digest
from repro.github.event import Account, Event, Payload, PullRequest
from repro.github_api import Api, Refused, Unanswered

COMMENT_LIMIT = 65_536 - 100
"""In characters, with room for the mark."""

Outcome = Literal["posted", "edited", "unchanged", "outdated", "not needed"]


class Comment(Payload):
    id: int
    body: str | None = None
    user: Account | None = None


@dataclass(frozen=True)
class Thread:
    api: Api
    repository: str
    number: int
    head: str
    """The commit that was tested."""

    @classmethod
    def of(cls, event: Event, api: Api, repository: str) -> "Thread | None":
        """A second workflow asks GitHub for the pull request, because the first one's files could name any."""
        if event.pull_request:
            return cls(api, repository, event.pull_request.number, event.pull_request.head.sha)
        run = event.workflow_run
        if run and run.head_repository and run.head_branch:
            branch = f"{run.head_repository.owner.login}:{run.head_branch}"
            for pull in api.every(f"/repos/{repository}/pulls", PullRequest, state="open", head=branch):
                if pull.head.sha == run.head_sha:
                    return cls(api, repository, pull.number, run.head_sha)
        return None

    def keep(self, name: str, markdown: str, create: bool = True) -> Outcome:
        """`name` tells this comment from those of other jobs."""
        mark = f"<!-- repro bump {digest(name)} -->\n"
        if self.api.call("GET", f"/repos/{self.repository}/pulls/{self.number}", PullRequest).head.sha != self.head:
            return "outdated"
        try:
            return self._write(mark, mark + markdown, create)
        except Unanswered:
            # The comment may have arrived all the same, so it is looked for before it is posted again.
            return self._write(mark, mark + markdown, create)

    def _write(self, mark: str, body: str, create: bool) -> Outcome:
        path = f"/repos/{self.repository}/issues"
        if own := self._own(mark):
            if own.body == body:
                return "unchanged"
            try:
                self.api.call("PATCH", f"{path}/comments/{own.id}", Comment, {"body": body})
                return "edited"
            except Refused as refusal:
                if refusal.status != 404:
                    raise
        if not create:
            return "not needed"
        self.api.call("POST", f"{path}/{self.number}/comments", Comment, {"body": body})
        return "posted"

    def _own(self, mark: str) -> Comment | None:
        """Anyone can copy the mark, so the author counts too."""
        every = self.api.every(f"/repos/{self.repository}/issues/{self.number}/comments", Comment)
        marked = [each for each in every if (each.body or "").startswith(mark.rstrip())]
        login = self._login() if marked else None
        for comment in marked:
            if comment.user and (comment.user.login == login if login else comment.user.type == "Bot"):
                return comment
        return None

    def _login(self) -> str | None:
        """None for a workflow's or an app's token, which belongs to no user."""
        try:
            return self.api.call("GET", "/user", Account).login
        except Refused:
            return None
