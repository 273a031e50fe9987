"""Gets a report's text from a file, standard input or a GitHub issue."""

import os
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from repro.envs.cache import index_only
from repro.errors import BadInput, MachineTrouble
from repro.scenario.text import decode, read_text

LIMIT_MB = 5
_ISSUE_PATH = re.compile(r"/([\w-][\w.-]*)/(\.?[\w-][\w.-]*)/(?:issues|pull)/(\d{1,12})(?:/\w*)?")
_BY_HAND = "Save the issue's text in a file, and pass that."


def read_report(source: str) -> str:
    if source == "-":
        text = decode(sys.stdin.buffer.read((LIMIT_MB << 20) + 1), "The report", LIMIT_MB)
    elif re.match(r"https?://|(?:www\.)?github\.com/", source, re.I):
        text = _issue_text(source if "://" in source else f"https://{source}")
    else:
        text = read_text(Path(source), LIMIT_MB)
    if not text.strip():
        raise BadInput("The report is empty.", "Pass the issue's text, with its versions and its traceback.")
    return text


def _issue_text(url: str) -> str:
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
    api = (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
    endpoint = f"{api}/repos/{issue[1]}/{issue[2]}/issues/{issue[3]}"
    try:
        opening = _get(endpoint)
        comments = _get(f"{endpoint}/comments?per_page=100") if opening.get("comments") else []
        text = "\n\n".join([opening["title"], *(post["body"] or "" for post in (opening, *comments))])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise MachineTrouble(
            "GitHub's API did not answer with an issue.", f"Check GITHUB_API_URL. {_BY_HAND}"
        ) from None
    return decode(text.encode(errors="replace"), "The issue", LIMIT_MB)


def _get(endpoint: str) -> Any:
    import requests

    headers = {"Accept": "application/vnd.github+json"}
    if token := os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN"):
        headers["Authorization"] = f"Bearer {token.strip()}"
    try:
        answer = requests.get(endpoint, headers=headers, timeout=30)
    except requests.RequestException as error:
        raise MachineTrouble(f"Cannot reach GitHub's API ({type(error).__name__}).", _BY_HAND) from None
    if answer.status_code in (404, 410):
        raise BadInput("GitHub has no such issue.", "Check the address. A private repository needs GITHUB_TOKEN.")
    if answer.status_code == 401:
        raise BadInput("GitHub refused the token.", "Renew or unset GH_TOKEN and GITHUB_TOKEN.")
    if answer.status_code in (403, 429):
        raise MachineTrouble(
            "GitHub refused the request, as it does past its rate limit.", "Set GITHUB_TOKEN, or wait."
        )
    if not answer.ok:
        raise MachineTrouble(f"GitHub answered with status {answer.status_code}.", "Try again later.")
    return answer.json()
