"""Classifies files by their path."""

import re

_TEST_DIRECTORY = re.compile(
    r"(?:^|/)(?:(?i:tests?|specs?|__tests__|__mocks__|__snapshots__|testdata|e2e|cypress"
    r"|(?:unit|integration|functional)[-_]?tests?|[^/]*\.(?:unit|integration)?tests?)"
    r"|src/(?:it|\w+Test|testFixtures)|[A-Z]\w*Tests)/"
)
_TEST_NAME = re.compile(
    r"test_.*\.(?:py|rb|c|cc|cpp|sh)|tests?\.(?:py|[cm]?[jt]s|rs)|test-.*\.[cm]?[jt]s"
    r"|.*_(?:tests?|spec|unittest)\.(?:py|go|rb|c|cc|cpp|rs|dart|exs|sh|[cm]?[jt]s)"
    r"|.*[.-](?:test|spec|cy)\.[cm]?[jt]sx?(?:\.snap)?|.*\.(?:bats|tftest\.hcl|Tests\.ps1)"
    r"|(?:Test[A-Z0-9_]\w*|\w*(?:Tests?|TestCase|[a-z0-9]IT))\.(?:java|kt|scala|groovy|cs|vb|php|swift|cls|m)"
)
# File names that denote tests only in a test directory. Elsewhere they are production code, such as `KeySpec.java`.
_SPECIFICATION_NAME = re.compile(r"\w*(?:Spec|Suite|Specification)\.\w+|test\w*\.py")
_MAIN_DIRECTORY = re.compile(r"(?:^|/)src/main/")
_UNSCANNED_PART = re.compile(
    r"(?:^|/)(?:\.[^/]+|node_modules|bower_components|vendor|third[-_]?party|external|contrib|dist|_?build"
    r"|target|obj|venv|site-packages|__pypackages__|generated(?:-sources)?|__generated__)/"
    r"|(?:[.-]min\.(?:js|css)|\.bundle\.js|_pb2\.py|\.pb\.go|[._](?:g|gen|generated|designer)\.\w+)$",
    re.IGNORECASE,
)


def is_test_path(path: str) -> bool:
    """Whether `path` is a test, a test helper or a test data file."""
    main_match = _MAIN_DIRECTORY.search(path)
    if main_match:
        return bool(_TEST_DIRECTORY.search(path[: main_match.start() + 1]))
    return bool(_TEST_DIRECTORY.search(path) or _TEST_NAME.fullmatch(get_file_name(path)))


def has_test_file_name(path: str) -> bool:
    file_name = get_file_name(path)
    return is_test_path(path) and bool(_TEST_NAME.fullmatch(file_name) or _SPECIFICATION_NAME.fullmatch(file_name))


def find_unscanned_path_components(path: str) -> set[str]:
    """Return the components of `path` that make scanners exclude it by default."""
    return {part.strip("/") for part in _UNSCANNED_PART.findall(path.replace("/", "//"))}


def get_file_name(path: str) -> str:
    return path.rpartition("/")[2]
