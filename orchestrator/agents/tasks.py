"""The input and output types of an agent call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from orchestrator.domain.batches import Analysis
from orchestrator.domain.evidence import Review
from orchestrator.domain.issues import Issue, Rule
from orchestrator.errors import SonarError
from orchestrator.git.worktree import Worktree


class Role(StrEnum):
    ANALYZE = "analyze"
    REVIEW_ANALYSIS = "review_analysis"
    CHARACTERIZE = "characterize"
    DEVELOP = "develop"
    REVIEW_FIX = "review_fix"

    @property
    def may_edit(self) -> bool:
        return self in (Role.CHARACTERIZE, Role.DEVELOP)


class NewTestFile(NamedTuple):
    name: str
    example_path: str | None  # the existing test that is closest to the flagged file


@dataclass(frozen=True, slots=True, kw_only=True)
class Task:
    role: Role
    worktree: Worktree
    issues: Sequence[Issue]  # each `line` refers to this worktree
    rules: Mapping[str, Rule]
    attempt: int  # starts at 1
    feedback: Sequence[str]
    feedback_keys: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by message: the issues that it concerns
    previous_patch: bytes = b""  # the role's own edits to repair; already applied in `worktree`
    analyses: Sequence[Analysis] = ()
    characterization_paths: Sequence[str] = ()
    patch: bytes | None = None  # the patch that `review_fix` reviews; already applied in `worktree`
    summary: str = ""  # the developer's summary, for `review_fix` and for a repair
    budget_usd: float | None = None
    flagged_line_states: Mapping[str, bool] = field(default_factory=dict)  # by key: whether passing tests execute it
    unexecuted_changes: str = ""  # for `characterize` after the fix: the edits that the tests must execute
    toolchain: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by label, such as "Language level"
    repository_rules: Mapping[str, str] = field(default_factory=dict)  # AGENTS.md and CLAUDE.md at the base, by path
    new_test_files: Mapping[str, NewTestFile] = field(default_factory=dict)  # by flagged path, for `characterize`
    # For `review_fix`: the characterization tests before the fix, by path. `patch` then applies on top of them.
    original_tests: Mapping[str, str] = field(default_factory=dict)

    @property
    def worktree_root(self) -> Path:
        return self.worktree.root


class AnalysisReply(BaseModel):
    issues: list[Analysis]  # one per issue, in the order of `Task.issues`


class AnalysisReview(Review):
    tdd_keys: list[str] = Field(default_factory=list)  # issues that need tests, but whose analysis lacks `tdd`


class CharacterizationReply(BaseModel):
    tests: list[str]


class UnfixableIssue(BaseModel):
    key: str
    reason: str


class FixReply(BaseModel):
    summary: str
    unfixable: list[UnfixableIssue] = []


Reply = AnalysisReply | Review | CharacterizationReply | FixReply


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentResult:
    """The result of an agent call. Exactly one of `reply`, `failure` and `fatal_error` is set."""

    reply: Reply | None = None
    failure: str | None = None  # caused by the agent; becomes feedback for the next attempt
    fatal_error: SonarError | None = None  # not caused by the agent, so it does not count as an attempt
    actor: str  # the agent's name and model
    cost_usd: float = 0
    is_metered: bool = True  # false under a subscription, where the cost is only a list price
    duration_seconds: float = 0
    prompt_bytes: int = 0
    transcript: bytes = b""
