import json

from orchestrator.domain.locations import SecondaryLocation, TextRange, decode_locations, encode_locations
from orchestrator.intake.files import read_documents
from orchestrator.intake.saved_search import read_saved_search
from orchestrator.intake.server import parse_issue
from orchestrator.sarif import read_sarif
from orchestrator.sarif.paths import RepositoryLayout

EXPECTED_LOCATIONS = (
    TextRange(8, 1, 12),
    (SecondaryLocation(-3, "Duplication", ""), SecondaryLocation(40, "Source", "../web/Form.java")),
)


def create_flow(path, line, message):
    return {"locations": [{"component": f"a:b:{path}", "textRange": {"startLine": line}, "msg": message}]}


def create_sarif_location(path, message=None, **region):
    return {"physicalLocation": {"artifactLocation": {"uri": path}, "region": region}, "message": {"text": message}}


def test_sonarqube_columns_and_flows_are_read_from_a_response_and_from_a_file(tmp_path):
    entry = {
        "key": "K1",
        "rule": "java:S1192",
        "project": "a:b",
        "component": "a:b:src/shop/Cart.java",
        "line": 10,
        "textRange": {"startLine": 10, "endLine": 11, "startOffset": 8, "endOffset": 12},
        "flows": [
            *[create_flow("src/shop/Cart.java", 7, "Duplication")] * 2,
            create_flow("src/web/Form.java", 40, "Source"),
            {"locations": [{"component": "a:b:pom.xml"}]},
        ],
    }
    path = tmp_path / "issues.json"
    path.write_text(json.dumps({"issues": [entry]}))
    [file_issue] = read_saved_search(path, read_documents(path)).to_import("a:b", "shop", "").issues
    server_issue = parse_issue(entry | {"path": "src/shop/Cart.java"}, project="shop", subdirectory="")
    assert decode_locations(file_issue.locations) == decode_locations(server_issue.locations) == EXPECTED_LOCATIONS


def test_sarif_columns_and_related_locations_are_read():
    result = {
        "ruleId": "R1",
        "locations": [
            create_sarif_location("src/shop/Cart.java", startLine=10, startColumn=9, endLine=11, endColumn=13)
        ],
        "relatedLocations": [
            create_sarif_location("src/shop/Cart.java", "Duplication", startLine=7),
            create_sarif_location("src/web/Form.java", "Source", startLine=40),
        ],
    }
    [run] = read_sarif({"runs": [{"tool": {"driver": {"name": "tool"}}, "results": [result]}]}, RepositoryLayout())
    assert decode_locations(run.findings[0].locations) == EXPECTED_LOCATIONS


def test_many_locations_are_truncated_to_fit_a_sheet_cell():
    encoded_locations = encode_locations(None, (SecondaryLocation(line, "x" * 100, "") for line in range(10_000)))
    assert len(encoded_locations) < 1500
    assert decode_locations(encoded_locations).secondary_locations[0].line == 0
