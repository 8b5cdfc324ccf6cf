"""Maps a failed request to an exception whose message names the remedy and whose type shows if Jira applied it."""

from contextlib import suppress

import requests

from orchestrator.errors import ServiceUnavailableError, SonarError
from orchestrator.jira.errors import JiraRateLimitError, JiraRequestError, RequestNotAppliedError

_DEFAULT_RETRY_AFTER_SECONDS = 5


def create_response_error(response: requests.Response, url: str, action: str) -> SonarError:
    """Return the exception for a failed `response`. `action` describes the request, such as "create a ticket"."""
    status_code = response.status_code
    if status_code == 429:
        retry_after = response.headers.get("Retry-After", "")
        message = f"Jira at {url} is rate-limiting requests (429). Progress is stored: run again in a few minutes."
        return JiraRateLimitError(
            message, float(retry_after) if retry_after.isdecimal() else _DEFAULT_RETRY_AFTER_SECONDS
        )
    if status_code >= 500 or status_code == 408:
        return ServiceUnavailableError(
            f"Jira at {url} responded with {status_code} to the request to {action}. Run again when it is available."
        )
    if "X-Authentication-Denied-Reason" in response.headers:
        return RequestNotAppliedError(f"Jira at {url} has locked the account. Log in once in a browser to unlock it.")
    if status_code == 401:
        return RequestNotAppliedError(
            f"Jira at {url} rejected the credentials; the token may have expired. For Cloud, set JIRA_ID to "
            "your email address and JIRA_TOKEN to an API token; a scoped token needs read:jira-work, "
            "write:jira-work and read:jira-user. For Data Center, set JIRA_TOKEN to a "
            "personal access token and omit JIRA_ID."
        )
    remedy = {
        400: "Set the fields that the project requires in JIRA_FIELDS.",
        404: "Check JIRA_URL and JIRA_PROJECT_KEY, and that your account can browse the project.",
        413: "Ask a Jira administrator to allow larger attachments.",
    }.get(status_code, "Ask a Jira administrator to grant your account the permission.")
    return JiraRequestError(
        f"Jira rejected the request to {action} ({_get_error_text(response) or status_code}). {remedy}"
    )


def create_connection_error(error: requests.RequestException, url: str) -> SonarError:
    if isinstance(error, requests.exceptions.SSLError) and "CERTIFICATE_VERIFY_FAILED" in str(error):
        return SonarError(
            f"The certificate of {url} is not trusted. Add your company's CA to the system trust store, "
            "or set the environment variable REQUESTS_CA_BUNDLE to its PEM file."
        )
    failure_description = "timed out" if isinstance(error, requests.Timeout) else "cannot be reached"
    return ServiceUnavailableError(
        f"Jira at {url} {failure_description}. Check JIRA_URL and the network, or run with --no-jira."
    )


def create_invalid_response_error(url: str, action: str) -> SonarError:
    return SonarError(
        f"The response of {url} to the request to {action} is not from Jira; it may be a login page. "
        "Set JIRA_URL to the site's base URL, without /browse or /jira/software, and check your proxy settings."
    )


def _get_error_text(response: requests.Response) -> str:
    with suppress(ValueError, TypeError, AttributeError):
        body = response.json()
        field_errors = (f"{field}: {message}" for field, message in body.get("errors", {}).items())
        return " ".join("; ".join([*body.get("errorMessages", []), *field_errors]).split())[:500]
    return ""
