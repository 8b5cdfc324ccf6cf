"""Reads the language level and the test libraries of a file from the manifests in its parent directories."""

import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.checks.formatting.detection import list_parent_directories, read_config
from orchestrator.checks.suite.discovery import JVM, NODE

_VERSION = r"(\d[\d.]{0,10})"
_VERSION_RANGE = r"([<>=^~ ]{0,3}\d[\d.]{0,10})"


@dataclass(frozen=True, slots=True)
class _Toolchain:
    suffixes: tuple[str, ...]
    manifest_names: tuple[str, ...]
    level_patterns: dict[str, tuple[str, ...]]  # by label; group 1 of the first pattern that matches is the value
    test_library_patterns: dict[str, str]  # by library name


_TOOLCHAINS = (
    _Toolchain(
        JVM.source_suffixes,
        ("pom.xml", "build.gradle", "build.gradle.kts", "gradle/libs.versions.toml"),
        {
            "Java": (
                rf"<(?:maven\.compiler\.)?release>\s*{_VERSION}\s*<",
                rf"<(?:maven\.compiler\.)?source>\s*{_VERSION}\s*<",
                rf"<java\.version>\s*{_VERSION}\s*<",
                r"""(?:options\.release|sourceCompatibility)(?:\.set)?[\s=("']+(?:JavaVersion\.VERSION_)?(\d[\d._]{0,5})""",
                r"(?:JavaLanguageVersion\.of|jvmToolchain)\((\d{1,3})\)",
            )
        },
        {
            "JUnit Jupiter": r"junit[-.]jupiter|useJUnitPlatform|spring-boot-starter-(\w+-)?test",
            "JUnit 4": r"<artifactId>junit<|junit:junit",
            "TestNG": "testng",
            "Spock": "spock-core",
            "Kotest": "kotest",
            "AssertJ": r"assertj|spring-boot-starter-(\w+-)?test",
            "Hamcrest": "hamcrest",
            "Mockito": r"mockito|spring-boot-starter-(\w+-)?test",
        },
    ),
    _Toolchain(
        NODE.source_suffixes,
        ("package.json", "tsconfig.json", "tsconfig.base.json"),
        {
            "TypeScript": (rf'"typescript"\s*:\s*"{_VERSION_RANGE}',),
            "target": (r'(?i)"target"\s*:\s*"(es\w{1,6})"',),
            "lib": (r'(?i)"lib"\s*:\s*\[[^\]]*?"(es\w{1,6})"',),
            "Node.js": (rf'"node"\s*:\s*"{_VERSION_RANGE}',),
        },
        {name: rf'"{name.lower()}"\s*:' for name in ("Jest", "Vitest", "Mocha", "Jasmine", "AVA", "Chai", "Sinon")}
        | {"node:test": r'\b(node|tsx) [^"]*--test\b'},
    ),
    _Toolchain(
        (".py", ".pyi"),
        ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "pytest.ini", "requirements-dev.txt", "manage.py"),
        {"Python": (rf"""(?m)(?:^requires-python|^python|python_requires)\s*=\s*["']?{_VERSION_RANGE}""",)},
        {"pytest": r"\bpytest\b", "django.test": "DJANGO_SETTINGS_MODULE"},
    ),
    _Toolchain((".go",), ("go.mod",), {"Go": (rf"(?m)^go {_VERSION}",)}, {"testing": "module", "testify": "testify"}),
    _Toolchain(
        (".rs",),
        ("Cargo.toml",),
        {"Rust": (rf'rust-version\s*=\s*"{_VERSION}',), "Rust edition": (rf'edition\s*=\s*"{_VERSION}',)},
        {},
    ),
    _Toolchain(
        (".php",), ("composer.json",), {"PHP": (rf'"php"\s*:\s*"{_VERSION_RANGE}',)}, {"PHPUnit": "phpunit/phpunit"}
    ),
)


def find_language_levels(root: Path, path: str) -> list[str]:
    """Return the versions that limit the syntax and the library calls of the file `path`, such as "Java 17"."""
    return [
        f"{label} {version_match[1].strip().replace('_', '.')}"
        for toolchain, manifests in _read_manifests(root, path)
        for label, patterns in toolchain.level_patterns.items()
        # The innermost manifest overrides its parents.
        if (
            version_match := next(
                filter(None, (re.search(pattern, manifest) for manifest in manifests for pattern in patterns)), None
            )
        )
    ]


def find_test_libraries(root: Path, path: str) -> list[str]:
    return [
        library_name
        for toolchain, manifests in _read_manifests(root, path)
        for library_name, pattern in toolchain.test_library_patterns.items()
        if any(re.search(pattern, manifest) for manifest in manifests)
    ]


def _read_manifests(root: Path, path: str) -> list[tuple[_Toolchain, list[str]]]:
    """Return the toolchain of `path`, if it has one, with the text of its manifests by directory, innermost first."""
    directories = list_parent_directories(root, path)
    return [
        (toolchain, _expand_properties([read_config(directory, toolchain.manifest_names) for directory in directories]))
        for toolchain in _TOOLCHAINS
        if path.endswith(toolchain.suffixes)
    ]


def _expand_properties(manifests: list[str]) -> list[str]:
    """Replace each Maven `${property}` in `manifests` whose value is a version."""
    versions = dict(re.findall(rf"<([\w.-]+)>\s*{_VERSION}\s*</", "\n".join(reversed(manifests))))
    return [re.sub(r"\$\{([\w.-]+)\}", lambda match: versions.get(match[1], ""), manifest) for manifest in manifests]
