"""Gets a report's text from a file, standard input or a GitHub issue."""

import os
import re
import sys
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import AwareDatetime, BaseModel, RootModel

from repro.errors import BadInput, MachineTrouble
from repro.offline import index_only
from repro.scenario.text import decode, read_text, with_plain_lines

LIMIT_MB = 5
_ISSUE_PATH = re.compile(r"/([\w-][\w.-]*)/(\.?[\w-][\w.-]*)/(?:issues|pull)/(\d{1,12})(?:/\w*)?")
_BY_HAND = "Save the issue's text in a file, and pass that."


class Post(BaseModel):
    body: str | None


class Issue(Post):
    title: str
    comments: int = 0
    created_at: AwareDatetime | None = None


def read_report(source: str) -> str:
    return dated_report(source)[0]


def dated_report(source: str) -> tuple[str, datetime | None]:
    """With the time at which it was filed, for an issue."""
    filed = None
    if source == "-":
        text = decode(sys.stdin.buffer.read((LIMIT_MB << 20) + 1), "The report", LIMIT_MB)
    elif re.match(r"https?://|(?:www\.)?github\.com/", source, re.I):
        text, filed = _issue_text(source if "://" in source else f"https://{source}")
    else:
        text = read_text(Path(source), LIMIT_MB)
    if not text.strip():
        raise BadInput("The report is empty.", "Pass the issue's text, with its versions and its traceback.")
    return text, filed


def _issue_text(url: str) -> tuple[str, datetime | None]:
    """The title, the description and the first hundred comments."""
    server = urlsplit(os.environ.get("GITHUB_SERVER_URL") or "https://github.com").hostname
    try:
        address = urlsplit(url)
        issue = _ISSUE_PATH.fullmatch(address.path) if address.hostname in (server, f"www.{server}") else None
    except ValueError:
        issue = None
    if not issue:
        raise BadInput(f"That is not the address of an issue, like https://{server}/OWNER/NAME/issues/1.", _BY_HAND)
    if index_only():
        raise BadInput("REPRO_INDEX_ONLY is set, so GitHub is not contacted.", _BY_HAND)
    text, filed = _posts(f"/repos/{issue[1]}/{issue[2]}/issues/{issue[3]}")
    return with_plain_lines(text), filed


def _posts(path: str) -> tuple[str, datetime | None]:
    from repro.github_api import Api, RateLimited, Refused

    api = Api.of_user(f"Check the network and GITHUB_API_URL. {_BY_HAND}")
    try:
        issue = api.call("GET", path, Issue)
        later = api.call("GET", f"{path}/comments?per_page=100", RootModel[list[Post]]).root if issue.comments else []
    except (RateLimited, Refused) as error:
        status = error.status if isinstance(error, Refused) else 403
        if status in (404, 410):
            step = "Check the address. A private repository needs GITHUB_TOKEN."
            raise BadInput("GitHub has no such issue.", step) from None
        if status == 401:
            raise BadInput("GitHub refused the token.", "Renew or unset GH_TOKEN and GITHUB_TOKEN.") from None
        cause = "GitHub refused the request, as it does past its rate limit." if status == 403 else error.cause
        raise MachineTrouble(cause, "Set GITHUB_TOKEN, or wait.") from None
    return "\n\n".join([issue.title, *(post.body or "" for post in (issue, *later))]), issue.created_at
