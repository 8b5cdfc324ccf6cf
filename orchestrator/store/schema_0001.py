"""Derives reason codes and rejections from data of schema 0001 and the first sheet log, which stored only text.

The migration and the sheet decoder share these rules, so that a migrated replica agrees with its log.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from orchestrator.domain.issues import ReasonCode, Rejection, State

# The messages as those formats stored them. Do not update them when the current wording changes.
_REJECTION_PREFIX = "Rejected by "
_CODES_BY_PREFIX = {
    "The flagged code is no longer in ": ReasonCode.CODE_GONE,
    "Merged, but its source still reports it.": ReasonCode.STILL_REPORTED,
    "Fixed with the earlier tool, so sonar has neither": ReasonCode.LEGACY_FIX,
}


class UpgradedReason(NamedTuple):
    reason_code: ReasonCode | None
    feedback: list[str]
    rejections: list[Rejection]


def upgrade_reason(
    state: str, reason: str | None, feedback: Sequence[str], agent_messages: Collection[str] = ()
) -> UpgradedReason:
    """Derive the reason code and rejections. `agent_messages`, written by agents or checks, are never rejections."""

    def is_rejection(message: str) -> bool:
        return message.startswith(_REJECTION_PREFIX) and message not in agent_messages

    # A failed attempt stored its reason as the first feedback entry too. A rejection cleared the feedback.
    failure_reason = reason if feedback and feedback[0] == reason else None
    rejections = [
        Rejection(message, None) for message in feedback if message != failure_reason and is_rejection(message)
    ]
    remaining_feedback = [message for message in feedback if message == failure_reason or not is_rejection(message)]
    reason_code = None
    if state == State.DECLINED:
        reason_code = ReasonCode.DECLINED
    elif reason and not failure_reason:
        reason_code = next((code for prefix, code in _CODES_BY_PREFIX.items() if reason.startswith(prefix)), None)
        if state == State.BLOCKED and is_rejection(reason):
            reason_code = ReasonCode.REJECTED
            rejections.append(Rejection(reason, None))
    return UpgradedReason(reason_code, remaining_feedback, rejections)
