"""Generates a seeded backlog with a realistic distribution, and the repositories that its issues refer to.

Issues per file are log-normal (median 4, mean about 10), one file contains a fifteenth of all issues (at most
2,000), a tenth of the issues share a line, 200 rules follow a Zipf curve, and 95% are code smells.
"""

import itertools
import os
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.domain.issues import hash_line
from tests.support.sonarqube import FakeSonarQube

PROJECTS = ("billing", "catalog", "orders")
RULES = [f"S{1000 + number}" for number in range(200)]
RULE_WEIGHTS = list(itertools.accumulate(1 / rank**1.2 for rank in range(1, len(RULES) + 1)))
_SEVERITY_WEIGHTS = {"BLOCKER": 1, "CRITICAL": 19, "MAJOR": 40, "MINOR": 35, "INFO": 5}
_TYPE_WEIGHTS = {"CODE_SMELL": 95, "BUG": 4, "VULNERABILITY": 1}
_RULE_TEXT = "<p>" + "Code that does this is harder to read, and the next change to it is riskier. " * 24 + "</p>"
GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


@dataclass(frozen=True)
class BacklogGenerator:
    issue_count: int
    seed: int = 1
    projects: tuple[str, ...] = PROJECTS
    largest_file_issue_count: int | None = None
    extra_file_count: int = 0  # files without issues, per repository

    def generate_projects(self, directory: Path, server: FakeSonarQube) -> None:
        """Create a repository for each project under `directory`, and add its issues to `server`."""
        rng = random.Random(self.seed)
        issue_numbers = itertools.count(1)
        for file_index, file_issue_count in enumerate(self._generate_issue_counts(rng)):
            project = self.projects[file_index % len(self.projects)]
            path = f"src/area_{file_index // 60:03}/module_{rng.randrange(16**6):06x}.py"
            _write_file(
                directory / project / path,
                "\n".join(_generate_module(rng, server, project, path, file_issue_count, issue_numbers)) + "\n",
            )
        for rule in RULES:
            server.add_rule(f"python:{rule}", name=f"Rule {rule} should be followed", html=_RULE_TEXT)
        for project in self.projects:
            for file_number in range(self.extra_file_count):
                _write_file(directory / project / f"assets/{file_number // 100}/{file_number}.txt", f"{file_number}\n")
            # Disable gc, which would run in the background during the measurement.
            for command in ("init --quiet", "config gc.auto 0", "add --all", "commit --quiet --message=Start"):
                identity_options = ("-c", "user.name=A", "-c", "user.email=a@example.com")
                subprocess.run(
                    ["git", *identity_options, *command.split()], cwd=directory / project, env=GIT_ENV, check=True
                )

    def _generate_issue_counts(self, rng: random.Random) -> Iterator[int]:
        remaining_count = self.issue_count
        file_issue_count = self.largest_file_issue_count or max(1, min(2000, self.issue_count // 15))
        while remaining_count:
            yield min(file_issue_count, remaining_count)
            remaining_count -= min(file_issue_count, remaining_count)
            file_issue_count = min(260, max(1, round(rng.lognormvariate(1.39, 1.3))))


def _generate_module(
    rng: random.Random,
    server: FakeSonarQube,
    project: str,
    path: str,
    file_issue_count: int,
    issue_numbers: Iterator[int],
) -> Iterator[str]:
    """Yield the source lines and add their issues to `server`.

    Each issue is a call named `smell_RULE_NUMBER`, in a function of its own unless it shares a line.
    """
    line_count = 0
    while file_issue_count:
        line_issue_count = 2 if file_issue_count > 1 and rng.random() < 0.055 else 1
        findings = [
            (rng.choices(RULES, cum_weights=RULE_WEIGHTS)[0], next(issue_numbers)) for _ in range(line_issue_count)
        ]
        flagged_line = "    total = " + " + ".join(
            f"smell_{rule}_{issue_number}(order, customer)" for rule, issue_number in findings
        )
        for rule, issue_number in findings:
            server.add_issue(
                project,
                path,
                key=f"K{issue_number:07}",
                line=line_count + 6,
                hash=hash_line(flagged_line.encode()),
                rule=f"python:{rule}",
                message=f"Replace this call, which rule {rule} advises against, with the supported one.",
                severity=rng.choices(list(_SEVERITY_WEIGHTS), list(_SEVERITY_WEIGHTS.values()))[0],
                type=rng.choices(list(_TYPE_WEIGHTS), list(_TYPE_WEIGHTS.values()))[0],
            )
        yield f"def price_of_order_{findings[0][1]}(order, customer, discounts):"
        yield '    """What the customer pays for the order, after discounts."""'
        yield "    if not order.lines:"
        yield "        return 0"
        yield "    allowed = [discount for discount in discounts if discount.applies_to(customer)]"
        yield flagged_line
        yield "    for discount in allowed:"
        yield "        total = discount.reduce(total)"
        yield "    return round(total, 2)"
        yield from ("", "")
        line_count += 11
        file_issue_count -= line_issue_count


def _write_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
