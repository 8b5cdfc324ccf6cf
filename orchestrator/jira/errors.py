"""The errors that guarantee that Jira did not apply a request."""

from orchestrator.errors import ServiceUnavailableError, SonarError


class RequestNotAppliedError(SonarError):
    """Jira responded that it did not apply the request. After any other error, a write may have taken effect."""


class JiraRequestError(RequestNotAppliedError):
    """Jira rejected this request, for example because the ticket was deleted. Other requests may succeed."""


class JiraRateLimitError(RequestNotAppliedError, ServiceUnavailableError):
    def __init__(self, message: str, retry_after_seconds: float) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds
