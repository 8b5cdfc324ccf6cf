"""Binds a decision to the patch that the user saw, and selects the patches that a bulk approval may include."""

import re
import shlex
from collections.abc import Sequence
from enum import StrEnum

from orchestrator.domain.batches import Batch
from orchestrator.domain.levels import EvidenceLevel
from orchestrator.errors import SonarError, UsageError

_PRINTED_DIGEST_LENGTH = 12
_DIGEST_PREFIX = re.compile(r"[0-9a-f]{8,64}")


class BulkExclusion(StrEnum):
    """The reason why a bulk approval excludes a patch."""

    REJECTED_BEFORE = "rejected_before"
    NOT_RESCANNED = "not_rescanned"
    UNCOVERED = "uncovered"


def format_patch_arguments(batch: Batch) -> str:
    """Return the shell-quoted arguments `KEY --patch DIGEST` of `batch`, for `sonar approve` and `sonar reject`."""
    return shlex.join([batch.keys[0], "--patch", (batch.digest or "")[:_PRINTED_DIGEST_LENGTH]])


def require_digests(batches: Sequence[Batch], digest_prefixes: Sequence[str]) -> None:
    """Raise unless `batches` and `digest_prefixes` match each other. An empty `digest_prefixes` checks nothing."""
    if not digest_prefixes:
        return
    prefixes = tuple(prefix.lower() for prefix in digest_prefixes)
    for prefix in prefixes:
        if not _DIGEST_PREFIX.fullmatch(prefix):
            raise UsageError(f"--patch {prefix!r} is not a digest. Expected 8 to 64 hexadecimal digits.")
    # The messages omit the current digest, which could be pasted without reading the patch.
    for batch in batches:
        if not (batch.digest or "").startswith(prefixes):
            raise SonarError(
                f"The current patch of {batch.keys[0]} does not match --patch {', '.join(prefixes)}, so nothing was "
                f"decided. Read it with `sonar diff {batch.keys[0]}` and `sonar show {batch.keys[0]}`."
            )
    for prefix in prefixes:
        if not any((batch.digest or "").startswith(prefix) for batch in batches):
            raise SonarError(f"No current patch of these keys matches --patch {prefix}, so no decision was recorded.")


def get_rejection_reasons(batch: Batch) -> list[str]:
    """Return why earlier patches for the issues of `batch` were rejected, each issue's oldest reason first."""
    return list(dict.fromkeys(rejection.text for issue in batch.issues for rejection in issue.rejections))


def get_bulk_exclusion(
    batch: Batch, *, include_not_rescanned: bool, include_uncovered: bool = False
) -> BulkExclusion | None:
    """Return why a bulk approval excludes `batch`, or None. No option includes the successor of a rejected patch."""
    if get_rejection_reasons(batch):
        return BulkExclusion.REJECTED_BEFORE
    if not (batch.rescanned or include_not_rescanned):
        return BulkExclusion.NOT_RESCANNED
    return BulkExclusion.UNCOVERED if requires_uncovered_opt_in(batch) and not include_uncovered else None


def requires_uncovered_opt_in(batch: Batch) -> bool:
    """Return whether a bulk approval excludes `batch` by default because of its evidence level.

    A fixer's `uncovered` patch is deterministic, so it is excluded only if no test suite even builds one of its files.
    """
    return batch.evidence_level is EvidenceLevel.UNCOVERED and (not batch.fixer or bool(batch.untested_paths))
