"""The SonarQube HTTP client. It is thread-safe."""

import logging
import math
import os
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import httpx
import stamina
import truststore

from orchestrator import process
from orchestrator.cloud_regions import find_region
from orchestrator.domain.issues import Rule
from orchestrator.errors import ServiceUnavailableError, SonarError, UsageError
from orchestrator.settings import Section, Settings
from orchestrator.sonarqube.rules import has_description, parse_rule

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 12
PAGE_SIZE = 500
_TRANSIENT_STATUS_CODES = (500, 502, 503, 504)
_MAX_ATTEMPTS = 7
_MAX_CONNECTION_ATTEMPTS = 3
_MAX_RETRY_DELAY_SECONDS = 60.0
# Cloud sends no Retry-After with a 429, and its documentation says to wait a few minutes.
_RATE_LIMIT_DELAYS_SECONDS = (2, 4, 8, 16, 30, 60, 60, 60, 60)

Json = dict[str, Any]

# All clients share this semaphore, because several projects are usually on the same server.
_connection_semaphore = threading.Semaphore(MAX_CONNECTIONS)

# stamina's default hook logs every retry, which would interleave with the command's output.
stamina.instrumentation.set_on_retry_hooks([])


class SonarQubeRequestError(SonarError):
    """The server rejected the request with the HTTP status code `status`."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _RetryableError(ServiceUnavailableError):
    def __init__(self, message: str, retry_after_seconds: int = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


@dataclass(frozen=True, slots=True)
class SonarQubeProject:
    """A project with one of its branches or pull requests, verified to exist and to be readable with the token."""

    key: str
    branch: str | None = None  # None for the main branch, because Community Build rejects the `branch` parameter
    pull_request: str | None = None
    analysed_at: str | None = None

    @property
    def ref_params(self) -> Json:
        return {"branch": self.branch, "pullRequest": self.pull_request}


class SonarQube:
    def __init__(
        self,
        url: str,
        token: str | None = None,
        organization: str | None = None,
        *,
        timeout_seconds: float = 60,
        missing_token_explanation: str | None = None,
    ) -> None:
        try:
            parsed_url = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise UsageError(f"SONARQUBE_URL is not a valid URL ({error}). Copy it from your browser.") from None
        self.url = str(parsed_url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self.organization = organization
        self.is_cloud = bool(organization) or find_region(self.url) is not None
        self._token_hint = f" {missing_token_explanation}" if missing_token_explanation and not token else ""
        if token and not (token.isascii() and token.isprintable()):
            raise UsageError("SONARQUBE_TOKEN contains a non-ASCII or control character. Copy it again.")
        self._http_client = httpx.Client(
            # Server 9.9 does not support bearer tokens, and later versions still accept the token as a user name.
            auth=(token, "") if token and not self.is_cloud else None,
            headers={"Authorization": f"Bearer {token}"} if token and self.is_cloud else None,
            timeout=httpx.Timeout(timeout_seconds, connect=min(timeout_seconds, 10)),
            limits=httpx.Limits(max_keepalive_connections=MAX_CONNECTIONS),
            verify=_create_tls_context(os.environ.get("SSL_CERT_FILE") if parsed_url.scheme == "https" else None),
        )
        self._rule_cache: dict[str, Json] = {}
        self._logged_retry_time = 0.0
        self._retry_log_lock = threading.Lock()

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        if not settings.sonarqube_url:
            raise UsageError("No SonarQube server is configured. Set SONARQUBE_URL and SONARQUBE_TOKEN in .env.")
        return cls(
            settings.sonarqube_url,
            settings.sonarqube_token,
            settings.sonarqube_organization,
            missing_token_explanation=settings.credentials.explanations.get("SONARQUBE_URL"),
        )

    @cached_property
    def version(self) -> tuple[int, ...]:
        """The major and minor version. Cloud always reports 8.0, regardless of the features that it supports."""
        return tuple(int(part) for part in self.get_text("server/version").split(".")[:2] if part.isdigit())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http_client.close()

    def get(self, path: str, /, **params: Any) -> Json:
        """Send a GET to a `path` such as "issues/search". List values are joined with commas, and None is omitted."""
        return self._parse_json(self._send_with_retries("GET", path, params=_encode_params(params)))

    def get_text(self, path: str, /, **params: Any) -> str:
        return self._send_with_retries("GET", path, params=_encode_params(params)).text

    def get_raw_response(self, target: str, accept_header: str) -> httpx.Response:
        """Send a GET for `target`, an encoded path and query below the server's URL, such as "/batch/index"."""
        request = self._http_client.build_request("GET", self.url + target, headers={"Accept": accept_header})
        return self._retry_request(request, target.partition("?")[0])

    def post(self, path: str, /, **params: Any) -> Json:
        """Send a POST. Only re-scans write to the server, and only to their scratch project."""
        form = {name: value for name, value in params.items() if value is not None}
        return self._parse_json(self._send_with_retries("POST", path, data=form))

    def get_all_pages(self, path: str, items_field: str, /, **params: Any) -> list[Json]:
        """Concatenate `items_field` of all pages. The endpoint `path` must not have the 10,000-result limit."""
        first_page = self.get(path, ps=PAGE_SIZE, **params)
        page_numbers = range(2, count_pages(get_total_count(first_page)) + 1)
        other_pages = map_in_parallel(
            lambda page_number: self.get(path, ps=PAGE_SIZE, p=page_number, **params), page_numbers
        )
        return [item for page in (first_page, *other_pages) for item in page.get(items_field, [])]

    def get_project(
        self, project_key: str, branch: str | None = None, pull_request: str | None = None
    ) -> SonarQubeProject:
        """Validate and return `project_key`. A search returns no error for a wrong key, branch or permission."""
        branch = self._resolve_branch(project_key, branch) if branch and not pull_request else None
        response = self._get_project_resource(
            project_key, "components/show", component=project_key, branch=branch, pullRequest=pull_request
        )
        component = response.get("component", {})
        if component.get("qualifier", "TRK") != "TRK":
            raise UsageError(f"{project_key} is not a project in SonarQube. Use the key from the project's page.")
        return SonarQubeProject(project_key, branch, pull_request, component.get("analysisDate"))

    def get_rule(self, rule_key: str, rule_context: str | None = None) -> Rule:
        """Return the rule `rule_key`. `rule_context` selects one framework's description."""
        page_path = f"organizations/{self.organization}/rules" if self.organization else "coding_rules"
        page_url = httpx.URL(f"{self.url}/{page_path}", params={"open": rule_key, "rule_key": rule_key})
        return parse_rule(rule_key, self._fetch_rule(rule_key), rule_context, str(page_url))

    def get_rule_type(self, rule_key: str) -> str | None:
        return self._fetch_rule(rule_key).get("type")

    def _fetch_rule(self, rule_key: str) -> Json:
        if not has_description(self._rule_cache.get(rule_key, {})):
            response = self.get("rules/show", key=rule_key, organization=self.organization)
            self._rule_cache[rule_key] = response.get("rule", {})
        return self._rule_cache[rule_key]

    def _resolve_branch(self, project_key: str, branch: str) -> str | None:
        """Return `branch`, or None if it is the main branch of `project_key`."""
        branches = self._get_project_resource(project_key, "project_branches/list", project=project_key).get(
            "branches", []
        )
        is_main_by_name = {entry["name"]: entry.get("isMain") for entry in branches}
        if branch not in is_main_by_name:
            raise UsageError(
                f"SonarQube has no branch {branch} of {project_key}; it has {', '.join(list(is_main_by_name)[:10])}. "
                "Check REPO_BRANCH, or set SONARQUBE_BRANCH if the server uses another name."
            )
        return None if is_main_by_name[branch] else branch

    def _get_project_resource(self, project_key: str, path: str, **params: Any) -> Json:
        """Like `get`, but report a 403 or 404 as a configuration error for `project_key`."""
        try:
            return self.get(path, **params)
        except SonarQubeRequestError as error:
            if error.status == 403:
                raise UsageError(f"{error} The token's user needs the Browse permission on {project_key}.") from None
            if error.status == 404:
                raise UsageError(f"{error} Check the project key ({project_key}) and SONARQUBE_URL.") from None
            raise

    def _send_with_retries(self, method: str, path: str, **request_options: Any) -> httpx.Response:
        url = f"{self.url}/api/{path.removeprefix('/').removeprefix('api/')}"
        return self._retry_request(self._http_client.build_request(method, url, **request_options), path)

    def _retry_request(self, request: httpx.Request, path: str) -> httpx.Response:
        attempts = stamina.retry_context(
            on=_get_retry_delay,
            attempts=_MAX_ATTEMPTS,
            timeout=None,
            wait_initial=0.2,
            wait_jitter=0.2,
            wait_max=15,
        )
        # The semaphore stays acquired during backoff, so that other threads cannot keep the server overloaded.
        with _connection_semaphore:
            for attempt in attempts:
                with attempt:
                    response = self._send_within_rate_limit(request, can_retry=attempt.num < _MAX_CONNECTION_ATTEMPTS)
                    self._raise_for_status(response, path)
        return response

    def _send_within_rate_limit(self, request: httpx.Request, *, can_retry: bool) -> httpx.Response:
        max_wait_seconds = sum(_RATE_LIMIT_DELAYS_SECONDS)
        waited_seconds = 0
        for default_delay_seconds in (*_RATE_LIMIT_DELAYS_SECONDS, None):
            response = self._send_request(request, can_retry=can_retry)
            if response.status_code != 429:
                return response
            if default_delay_seconds is None or waited_seconds >= max_wait_seconds:
                break
            delay_seconds = min(_parse_retry_after(response), max_wait_seconds) or default_delay_seconds
            self._log_retry(delay_seconds, waited_seconds)
            process.sleep_interruptibly(delay_seconds)
            waited_seconds += delay_seconds
        raise ServiceUnavailableError(
            f"SonarQube at {self.url} is still rate-limiting requests (429) after {waited_seconds} s. Try again later."
        )

    def _log_retry(self, delay_seconds: int, waited_seconds: int) -> None:
        """Log one warning for all threads whose retries are due at about the same time."""
        retry_time = time.monotonic() + delay_seconds
        with self._retry_log_lock:
            if retry_time <= self._logged_retry_time + delay_seconds / 4:
                return
            self._logged_retry_time = retry_time
        log.warning(
            "SonarQube is rate-limiting requests (429). Retrying in %d s; waited %d s so far.",
            delay_seconds,
            waited_seconds,
        )

    def _send_request(self, request: httpx.Request, *, can_retry: bool) -> httpx.Response:
        process.sleep_interruptibly(0)  # raises after Ctrl-C, which stops the other threads of a search
        try:
            return self._http_client.send(request)
        except httpx.RequestError as error:
            if "certificate" in str(error).lower():
                raise UsageError(
                    f"The certificate of {self.url} is not trusted ({error}). Add your company's "
                    "certificate authority to the system trust store, or set SSL_CERT_FILE to its PEM file."
                ) from None
            raise (_RetryableError if can_retry else ServiceUnavailableError)(
                f"SonarQube at {self.url} cannot be reached ({str(error) or type(error).__name__}). "
                "Check SONARQUBE_URL, the network and HTTPS_PROXY."
            ) from None

    def _raise_for_status(self, response: httpx.Response, path: str) -> None:
        status_code = response.status_code
        if response.is_success:
            return
        if response.is_redirect:
            location = response.headers.get("Location", "").partition("?")[0]
            raise UsageError(
                f"{self.url} redirects to {location}. Set SONARQUBE_URL to the server's direct URL. "
                "If the target is a login page, ask your administrator for a URL that accepts tokens."
            )
        if status_code == 401:
            raise UsageError(
                f"SonarQube at {self.url} requires a valid token (401). "
                f"Set SONARQUBE_TOKEN to a user token from My Account > Security.{self._token_hint}"
            )
        message = f"SonarQube at {self.url} responded to {path} with {status_code}: {_get_error_message(response)}."
        if status_code in _TRANSIENT_STATUS_CODES:
            raise _RetryableError(f"{message} Try again later.", _parse_retry_after(response))
        raise SonarQubeRequestError(message + self._token_hint, status_code)

    def _parse_json(self, response: httpx.Response) -> Json:
        try:
            body = {} if response.status_code == 204 else response.json()
        except ValueError:
            body = None
        if isinstance(body, dict):
            return body
        if response.text.lstrip().startswith("<"):
            raise UsageError(
                f"{self.url} returned HTML, such as a login page, instead of JSON. "
                "Set SONARQUBE_URL to the server's base URL, including its context path if it has one."
            )
        raise SonarError(
            f"The response of {self.url} is truncated or is not from SonarQube. Check SONARQUBE_URL and try again."
        )


class _BranchSettings(Section):
    sonarqube_branch: str | None = None


def get_server_branch(settings: Settings) -> str | None:
    """Return SonarQube's name for the base branch. Community Build calls its only branch "main", unlike git."""
    return settings.load_section(_BranchSettings).sonarqube_branch or settings.repo_branch


def get_total_count(response: Json) -> int:
    total = response.get("paging", response).get("total")
    if not isinstance(total, int):
        raise SonarError("The server's response has no `total`, so it is not from SonarQube. Check SONARQUBE_URL.")
    return total


def count_pages(total_count: int) -> int:
    return math.ceil(total_count / PAGE_SIZE)


def map_in_parallel[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return the results in the order of `items`. The first exception cancels the calls that have not started."""
    with ThreadPoolExecutor(MAX_CONNECTIONS) as pool:
        try:
            return list(pool.map(function, items))
        except KeyboardInterrupt:
            process.kill_all_processes()
            raise


def _encode_params(params: Json) -> Json:
    return {
        name: ",".join(value) if isinstance(value, list | tuple) else value
        for name, value in params.items()
        if value is not None
    }


def _parse_retry_after(response: httpx.Response) -> int:
    """Return the Retry-After header in seconds, or 0 if it is absent or a date."""
    header = response.headers.get("Retry-After", "")
    return int(header) if header.isdecimal() else 0


def _get_retry_delay(error: BaseException) -> bool | float:
    """A stamina backoff hook: False for no retry, True for the default backoff, or a delay in seconds."""
    if not isinstance(error, _RetryableError):
        return False
    return float(min(error.retry_after_seconds, _MAX_RETRY_DELAY_SECONDS)) or True


def _get_error_message(response: httpx.Response) -> str:
    try:
        return "; ".join(error["msg"] for error in response.json()["errors"])[:500].rstrip(".")
    except ValueError, LookupError, TypeError:
        return response.reason_phrase


def _create_tls_context(ca_bundle_path: str | None) -> ssl.SSLContext:
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca_bundle_path:
        try:
            context.load_verify_locations(ca_bundle_path)
        except OSError as error:
            raise UsageError(f"SSL_CERT_FILE ({ca_bundle_path}) is not a readable PEM file: {error}") from None
    return context
