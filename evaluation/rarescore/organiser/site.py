"""Downloads from the platform. The token goes with the first request to the site, and no other."""

import contextlib
import ipaddress
import os
import re
from collections.abc import Callable, Iterator

import httpx
import tenacity

from rarescore import limits
from rarescore.display import quoted
from rarescore.messages import UsageError

TOKEN = "GRAND_CHALLENGE_AUTHORIZATION"
_TRIES = 6
_LONGEST_PAUSE = 120
_REDIRECTS = 5
_NOT_ADMITTED = f"Check that {TOKEN} holds a valid token of one of the challenge's admins."


class _Busy(Exception):
    """A failure that may pass."""

    def __init__(self, cause: str, retry_after: str = "") -> None:
        super().__init__(cause)
        self.pause = min(float(retry_after), _LONGEST_PAUSE) if retry_after.isdecimal() else 0


def _pause(state: tenacity.RetryCallState) -> float:
    """Seconds before the next try: 0.5, 1, 2 and so on, unless the server asks for more."""
    failure = state.outcome.exception() if state.outcome else None
    asked = failure.pause if isinstance(failure, _Busy) else 0
    return max(tenacity.wait_exponential(multiplier=0.5)(state), asked)


class Site:
    """The one host that may see the token."""

    def __init__(self, address: str) -> None:
        self.url = _parsed(address)
        self._local = self.url.scheme == "http"
        if not self._is_safe(self.url) or self.url.userinfo:
            raise UsageError(
                "--site must start with https://, and hold no password. Plain http is taken only "
                "for this machine, such as http://127.0.0.1:8000."
            )

    def _is_safe(self, url: httpx.URL) -> bool:
        plain = self._local and url.scheme == "http" and _is_loopback(url.host)
        return plain or (url.scheme == "https" and bool(url.host))

    def require_own(self, link: str, place: str) -> None:
        """Refuse a link that leads anywhere but to the site."""
        url = _parsed(link)
        if not url.host:
            raise UsageError(
                f"{place}: the output's file is no link. Give the predictions.json that the "
                "evaluation's page offers."
            )
        if _origin(url) != _origin(self.url) or url.userinfo:
            raise UsageError(
                f"{place}: the output is at {quoted(_origin(url))}, which is not the site "
                f"{quoted(_origin(self.url))}. If you trust it with your token, give it as --site."
            )

    @contextlib.contextmanager
    def connect(self) -> Iterator[httpx.Client]:
        """A client for `download`. A proxy could read plain http, so that never goes by one."""
        with httpx.Client(timeout=60, trust_env=not self._local) as client:
            yield client

    def download(
        self, client: httpx.Client, link: str, place: str, is_whole: Callable[[bytes], bool]
    ) -> bytes:
        """The content behind a link of the site's own. What is not whole is asked for again."""
        self.require_own(link, place)

        @tenacity.retry(
            retry=tenacity.retry_if_exception_type(_Busy),
            stop=tenacity.stop_after_attempt(_TRIES),
            wait=_pause,
            reraise=True,
        )
        def fetch() -> bytes:
            try:
                content = self._follow(client, link, place)
            except httpx.HTTPError as error:  # its text may hold a signed address
                raise _Busy(type(error).__name__) from None
            if not is_whole(content):
                raise _Busy("it arrived empty or cut off")
            return content

        try:
            return fetch()
        except _Busy as failure:
            raise UsageError(
                f"{place}: the download failed {_TRIES} times ({failure}). Run the same command "
                "later to resume."
            ) from None

    def _follow(self, client: httpx.Client, link: str, place: str) -> bytes:
        url, headers = _parsed(link), _authorization()
        for _ in range(_REDIRECTS):
            client.cookies.clear()
            with client.stream("GET", url, headers=headers) as response:
                if response.next_request is None:
                    return _content(response, place)
                url, headers = response.next_request.url, {}
            if not self._is_safe(url):
                raise UsageError(f"{place}: the site redirects to plain http. Tell its staff.")
        raise UsageError(f"{place}: the site redirects without end. {_NOT_ADMITTED}")


def _content(response: httpx.Response, place: str) -> bytes:
    status = response.status_code
    if status == 429 or status >= 500:
        raise _Busy(f"status {status}", response.headers.get("Retry-After", ""))
    if status != 200:
        # The platform answers a wrong, expired or unentitled token with 404.
        remedy = _NOT_ADMITTED if status in (401, 403, 404) else "Download the job list again."
        raise UsageError(f"{place}: the download was refused with status {status}. {remedy}")
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise UsageError(f"{place}: the site sent a web page, not the output. {_NOT_ADMITTED}")
    content = bytearray()
    for block in response.iter_bytes():
        content += block
        if len(content) > limits.FILE_BYTES:
            raise UsageError(f"{place}: the output is past the limit on file size. Leave it out.")
    return bytes(content)


def _authorization() -> dict[str, str]:
    """The header. As for gcapi, the variable holds the token alone or after the word Bearer."""
    found = re.fullmatch(r"\s*(?:[A-Za-z]+\s+)?([!-~]+)\s*", os.environ.get(TOKEN, ""))
    if not found:
        raise UsageError(
            f"{TOKEN} holds no token. Make one on the platform, under Manage API Tokens in your "
            "account, and set the variable to it."
        )
    return {"Authorization": f"Bearer {found[1]}"}


def _parsed(address: str) -> httpx.URL:
    """The address, or an empty one where it is none."""
    try:
        url = httpx.URL(address)
        return url if url.host and (url.port or 0) < 2**16 else httpx.URL()
    except (httpx.InvalidURL, UnicodeError):
        return httpx.URL()


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
