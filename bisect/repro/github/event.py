"""The event that started the workflow."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from repro.envs.lockfiles.base import Checkout
from repro.errors import BadInput
from repro.github.workflow import variable
from repro.scenario.text import read_text

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class Payload(BaseModel):
    """The part that matters here of an object that GitHub sends."""

    model_config = ConfigDict(frozen=True)


class Account(Payload):
    login: str
    type: str = "User"


class Branch(Payload):
    sha: Hash


class PullRequest(Payload):
    number: int
    head: Branch
    base: Branch


class Repository(Payload):
    owner: Account


class WorkflowRun(Payload):
    head_sha: Hash
    head_branch: str | None = None
    head_repository: Repository | None = None


class MergeGroup(Payload):
    base_sha: Hash


class Event(Payload):
    pull_request: PullRequest | None = None
    workflow_run: WorkflowRun | None = None
    merge_group: MergeGroup | None = None
    before: str | None = None
    """Where the branch stood before a push. All zeros for a new branch."""

    def base_in(self, checkout: Checkout) -> str:
        """The ref that holds the old state."""
        if self.pull_request:
            # The event's base can be older than the one that GitHub merged the head into.
            parents = checkout.parents()
            return parents[0] if parents[1:] == [self.pull_request.head.sha] else self.pull_request.base.sha
        if self.merge_group:
            return self.merge_group.base_sha
        if self.before and re.fullmatch(r"[0-9a-f]{40,64}", self.before) and self.before.strip("0"):
            return self.before
        raise BadInput(
            "This event has no base to compare with.",
            "Set the input `base` to a ref. After a step that upgrades the lock file, that is HEAD.",
        )


def read_event() -> Event:
    path = Path(variable("GITHUB_EVENT_PATH"))
    try:
        return Event.model_validate_json(read_text(path, 64))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise BadInput(f"{path} is not an event of GitHub: {where}: {first['msg']}.", "Check the path.") from None
