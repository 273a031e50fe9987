"""The client of GitHub's REST API. It follows pages, waits out rate limits and retries what is safe to repeat."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import requests
from pydantic import BaseModel, ValidationError

from repro.errors import MachineTrouble, ReproError

Shape = TypeVar("Shape", bound=BaseModel)

_ATTEMPTS = 5
_MOST_WAITING_SECONDS = 300
_MOST_PAGES = 100


class Refused(ReproError):
    """GitHub understood the request, and will not do it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status}: {message}")
        self.status = status


class Unanswered(MachineTrouble):
    """GitHub may or may not have done it."""


class RateLimited(MachineTrouble):
    """GitHub asks for a longer wait than the caller has."""


class Api:
    """`advice` is the next step of its errors. `patience` is how many seconds it may wait in all before it gives up."""

    def __init__(
        self,
        address: str,
        token: str = "",
        sleep: Callable[[float], None] = time.sleep,
        *,
        advice: str = "Try again later.",
        patience: float = _MOST_WAITING_SECONDS,
    ) -> None:
        self.address = address.rstrip("/")
        self.sleep = sleep
        self.advice = advice
        self.patience = patience
        self.waited = 0.0
        self.session = requests.Session()
        self.session.headers.update(
            {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28", "User-Agent": "repro"}
        )

        # As `auth` and not as a header, or a .netrc would replace it.
        def authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        self.session.auth = authorise if token else None

    @classmethod
    def of_user(cls, advice: str = "Try again later.") -> "Api":
        """With the address and the token that GitHub's own tools use. Somebody is waiting, so it tries only once."""
        address = os.environ.get("GITHUB_API_URL") or "https://api.github.com"
        token = os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN") or ""
        return cls(address, token.strip(), advice=advice, patience=0)

    def call(self, method: str, path: str, shape: type[Shape], body: Mapping[str, str] | None = None) -> Shape:
        return self._parsed(shape, _json(self._send(method, self.address + path, json=body)))

    def every(self, path: str, shape: type[Shape], **query: str) -> Iterator[Shape]:
        response = self._send("GET", self.address + path, params={**query, "per_page": "100"})
        for _ in range(_MOST_PAGES):
            page = _json(response)
            yield from (self._parsed(shape, entry) for entry in (page if isinstance(page, list) else [page]))
            following = response.links.get("next", {}).get("url")
            if not following:
                return
            if not following.startswith(f"{self.address}/"):
                raise MachineTrouble("GitHub's next page is on another host, which gets no token.", self.advice)
            response = self._send("GET", following)
        raise MachineTrouble(f"{path} has more than {_MOST_PAGES} pages.", self.advice)

    def _send(self, method: str, url: str, **options: Any) -> requests.Response:
        for attempt in range(_ATTEMPTS):
            try:
                response = self.session.request(method, url, timeout=30, **options)
            except requests.RequestException as error:
                trouble, wait = type(error).__name__, None
            else:
                if response.ok:
                    return response
                trouble, wait = f"{response.status_code}: {_message(response)}", _limited_for(response, attempt)
                if wait is None and response.status_code < 500:
                    raise Refused(response.status_code, _message(response))
            if wait is None and method == "POST":
                break
            kind, wait = (MachineTrouble, 2.0**attempt) if wait is None else (RateLimited, wait)
            if attempt + 1 == _ATTEMPTS or self.waited + wait > self.patience:
                raise kind(f"GitHub's API is not available ({trouble}).", self.advice)
            self.waited += wait
            self.sleep(wait)
        raise Unanswered(f"GitHub's API did not answer ({trouble}).", self.advice)

    def _parsed(self, shape: type[Shape], data: Any) -> Shape:
        try:
            return shape.model_validate(data)
        except ValidationError:
            raise MachineTrouble(f"GitHub's answer is not the expected {shape.__name__}.", self.advice) from None


def _limited_for(response: requests.Response, attempt: int) -> float | None:
    """The seconds to wait, if this is a rate limit."""
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    with suppress(KeyError, ValueError):
        return max(1, int(headers["retry-after"]))
    if headers.get("x-ratelimit-remaining") == "0":
        with suppress(KeyError, ValueError):
            now = parsedate_to_datetime(headers["date"]).timestamp()
            return max(0, int(headers["x-ratelimit-reset"]) - now) + 1
    is_limit = response.status_code == 429 or "rate limit" in _message(response).lower()
    return 60 * 2.0**attempt if is_limit else None


def _json(response: requests.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None


def _message(response: requests.Response) -> str:
    body = _json(response)
    return str(body.get("message") if isinstance(body, dict) else response.reason)[:300]
