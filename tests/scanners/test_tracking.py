import pytest

from orchestrator.checks.scanners.local.calibration import create_tracked_file
from orchestrator.sarif import Finding
from orchestrator.sonarqube.tracking import match_issues


def parse_file(text):
    """Return a file with a line for each word of `text`. The word `code!message` has an issue, `code!message!rule`."""
    words = [word.split("!") for word in text.split()]
    findings = [
        Finding(fields[2] if len(fields) > 2 else "rule", "a.py", line_number, fields[1])
        for line_number, fields in enumerate(words, 1)
        if len(fields) > 1
    ]
    return create_tracked_file(findings, "\n".join(fields[0] for fields in words).encode())


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_matches"),
    [
        pytest.param("a!m", "a!other", {0: 0}, id="same line and code"),
        pytest.param("a!m", "b!m", {0: 0}, id="same line and message"),
        pytest.param("a!m", "x a!other", {0: 0}, id="same code"),
        pytest.param("a!m", "b!other", {}, id="only the same line"),
        pytest.param("a!m", "x b!m", {}, id="only the same message"),
        pytest.param("a!m", "a!m!other", {}, id="another rule"),
        pytest.param("a!m", "a!m a!m", {0: 0}, id="one old issue continues once"),
        pytest.param("a!m b!m", "b!m", {0: 1}, id="the same code precedes the same line"),
        pytest.param("p a!m q r a!n s", "x x r a!m s", {0: 1}, id="a moved block precedes the same message"),
        pytest.param("p p a!m q z a!n q", "x a!k q z a q", {0: 0}, id="the longest run of equal lines wins"),
    ],
)
def test_issues_are_matched_in_the_order_of_sonarqubes_tracker(old_text, new_text, expected_matches):
    assert match_issues(parse_file(old_text), parse_file(new_text)) == expected_matches
