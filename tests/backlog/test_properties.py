"""Property tests: every queue must match a simple reference model, and all its members must agree."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.backlog.distribution import distribute_files
from orchestrator.backlog.sheets import log, records
from orchestrator.domain.issues import FILE_OWNING, TRANSITIONS, State
from orchestrator.store import ownership
from orchestrator.store.replica import Entry
from orchestrator.store.transitions import transition_issues
from tests.support.team import create_finding

SEVERITIES = ("BLOCKER", "MAJOR", "MINOR")


class QueueModel:
    def __init__(self, issues):
        self.issues = sorted(issues, key=lambda issue: (issue.rank, issue.get_sort_key()))
        self.statuses = {issue.key: (State.WAITING, None) for issue in issues}

    def get_file_owners(self):
        owning_issues = (issue for issue in self.issues if self.statuses[issue.key][0] in FILE_OWNING)
        return {(issue.project, issue.path): self.statuses[issue.key][1] for issue in owning_issues}

    def claim_issues(self, owner, max_count):
        claimable_issues = [
            issue for issue in self.issues if self.get_file_owners().get(ownership.get_file(issue), owner) == owner
        ]
        keys = [issue.key for issue in claimable_issues if self.statuses[issue.key][0] is State.WAITING][:max_count]
        self.statuses |= dict.fromkeys(keys, (State.CLAIMED, owner))
        return keys


def apply_random_operation(rng, member, model):
    issues = member.get_issues()
    issue = issues[rng.choice(sorted(issues))]
    own_issues = [
        candidate
        for candidate in issues.values()
        if candidate.assignee == member.name and candidate.state in FILE_OWNING
    ]
    random_value = rng.random()
    if random_value < 0.25:
        issue_count = rng.randint(1, 3)
        assert [candidate.key for candidate in member.claim_issues(issue_count)] == model.claim_issues(
            member.name, issue_count
        )
    elif issue.state in (State.BLOCKED, State.DECLINED):
        member.backlog.retry_issues([issue], member.name)
        model.statuses[issue.key] = State.CLAIMED, model.get_file_owners().get(ownership.get_file(issue), member.name)
    elif random_value < 0.45 and issue.state in FILE_OWNING:
        member.backlog.release_issues([issue], member.name)
        model.statuses[issue.key] = State.WAITING, None
    elif own_issues:
        issue = rng.choice(own_issues)
        with member.database.begin_transaction() as connection:
            while issue.state in FILE_OWNING and rng.random() < 0.8:
                next_state = rng.choice(sorted(TRANSITIONS[issue.state] - {State.WAITING}))
                (issue,) = transition_issues(connection, [issue], next_state, actor=member.name, reason="A reason.")
        member.backlog.push_updates()
        model.statuses[issue.key] = issue.state, member.name


@pytest.mark.parametrize("seed", [1, 2])
def test_a_queue_matches_the_model_after_random_operations(team, seed):
    rng, members = random.Random(seed), team.add_members("ABC")
    issues = [
        create_finding(f"k{index:02}", f"f{rng.randrange(6)}.py", severity=rng.choice(SEVERITIES))
        for index in range(18)
    ]
    members[0].import_issues(issues)
    model = QueueModel(issues)
    if team.sheets:
        team.sheets.insert_position_rng = random.Random(seed)

    for _ in range(30):
        apply_random_operation(rng, rng.choice(members), model)
        observer = rng.choice(members)
        assert {key: (issue.state, issue.assignee) for key, issue in observer.get_issues().items()} == model.statuses
        with observer.database.connect() as connection:
            assert ownership.get_owners(connection, map(ownership.get_file, issues)) == model.get_file_owners()


@given(st.lists(st.integers(1, 30), max_size=30), st.integers(1, 5))
def test_distributed_totals_differ_by_at_most_the_largest_file(issue_counts, member_count):
    issue_counts_by_file, members = (
        {("shop", f"f{index}"): issue_count for index, issue_count in enumerate(issue_counts)},
        list("ABCDE")[:member_count],
    )
    assignments = distribute_files(issue_counts_by_file, members, {}, {})
    totals = [
        sum(issue_count for file, issue_count in issue_counts_by_file.items() if assignments[file] == member)
        for member in members
    ]
    assert max(totals) - min(totals) <= max(issue_counts, default=0)


@given(
    st.dictionaries(st.text(min_size=1), st.text(st.characters(exclude_categories=())), max_size=4),
    st.sampled_from([1, 1, 1, 4000]),
)
def test_any_text_round_trips_through_the_log(texts, repeat_count):
    cell_texts = {
        entry_name: records.to_cell_text(text * repeat_count, records.MAX_LONG_TEXT_LENGTH)
        for entry_name, text in texts.items()
    }
    entries = [
        Entry("diff", entry_name, 0, 1, "writer", records.encode_json(text)) for entry_name, text in cell_texts.items()
    ]
    rows = log.encode_rows(entries, "A")
    assert sorted(log.decode_entries(rows)) == sorted(entries)
    assert all(len(row.events.encode("utf-16-le")) <= 100_000 for row in rows)
    assert all(records.to_cell_text(text, records.MAX_LONG_TEXT_LENGTH) == text for text in cell_texts.values())
