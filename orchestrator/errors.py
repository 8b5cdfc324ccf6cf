"""The expected errors. A message names the cause and the next step; the class sets the exit code."""

from datetime import datetime


class SonarError(Exception):
    """The command failed."""

    exit_code = 1


class UsageError(SonarError):
    """The command line or a setting is invalid."""

    exit_code = 2


class PausedError(SonarError):
    """A budget or usage limit paused the run. Its state is preserved, and no attempt is consumed."""

    exit_code = 3

    def __init__(self, message: str, *, resume_at: datetime | None = None) -> None:
        super().__init__(message)
        self.resume_at = resume_at


class ServiceUnavailableError(SonarError):
    """A service is temporarily unavailable. The call can be retried, so it consumes no attempt."""


class ClaimLostError(SonarError):
    """The issues' owner or state changed concurrently, so the write was refused."""


class RunInterruptedError(SonarError):
    """The run is stopping, and the running step was killed."""

    exit_code = 130
