"""Settings for machines without a sandbox, and a fake bubblewrap that simulates such a machine."""

import os

from orchestrator.sandbox import backends
from tests.support.executables import skip_or_fail


def get_sandbox_settings(settings):
    """If no sandbox is available, return AGENT_SANDBOX=off, or skip the test if `settings` request a sandbox."""
    if not (unavailable_reason := backends.detect_backend().unavailable_reason):
        return {}
    if settings.get("AGENT_SANDBOX") in ("auto", "required"):
        skip_or_fail(unavailable_reason)
    return {"AGENT_SANDBOX": "off"}


def create_failing_bubblewrap(directory):
    """Create a `bwrap` in `directory` that fails as if user namespaces were forbidden. Return a PATH with it first."""
    directory.mkdir()
    (directory / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1\n")
    (directory / "bwrap").chmod(0o755)
    return f"{directory}{os.pathsep}{os.environ['PATH']}"
