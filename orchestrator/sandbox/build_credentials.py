"""Finds the repository credentials in Maven's and Gradle's user settings."""

import os
import pwd
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator.sandbox import known_paths

_CREDENTIAL_FILES = ("settings.xml", "settings-security.xml", "gradle.properties", "init.gradle", "init.gradle.kts")
_SECRET_NAME = rb"[\w.-]*(?:password|passphrase|token|secret|(?:api|access|secret|signing|publish)[._-]?key)"
# In each alternative, the only group is the value. A reference such as ${env.TOKEN} is not a credential.
_CREDENTIAL = re.compile(
    rb"<(?:master|%b)>\s*(?!\$\{)(?:<!\[CDATA\[)?([^<\s][^<]*?)(?:\]\]>)?\s*</" % _SECRET_NAME
    + rb"|<name>[\w-]*(?:authorization|token|key)</name>\s*<value>\s*(?:Bearer |Basic )?+(?!\$\{)([^<\s]+)"
    + rb"|\b%b[ \t]*[=:( ][ \t]*[\"']([^\"'$\n]+)[\"']" % _SECRET_NAME
    + rb"|^%b[ \t]*[=:][ \t]*(\S[^\r\n]*)" % _SECRET_NAME
    + rb"|://[^\s/:@]+:(?!\$\{)([^\s/@]+)@",
    re.IGNORECASE | re.MULTILINE,
)


def get_home_directories() -> set[Path]:
    """Returns `HOME`, and the home directory in the user database, which Java uses instead."""
    directories = {Path.home().resolve()}
    with suppress(KeyError):
        directories.add(Path(pwd.getpwuid(os.getuid()).pw_dir).resolve())
    return directories


def get_build_homes(env: Mapping[str, str]) -> set[Path]:
    """Returns Maven's and Gradle's user directories: the defaults, and those that `env` names."""
    configured_homes = [
        Path(env[name]) for name in known_paths.BUILD_HOMES.values() if env.get(name, "").startswith(os.sep)
    ]
    default_homes = [home / name for home in get_home_directories() for name in known_paths.BUILD_HOMES]
    return {directory.resolve() for directory in (*configured_homes, *default_homes)}


def read_credential_files(env: Mapping[str, str]) -> dict[Path, bytes]:
    """Returns the content of each settings file that contains a credential, by resolved path."""
    contents = {}
    for directory in get_build_homes(env):
        for path in (*map(directory.joinpath, _CREDENTIAL_FILES), *directory.glob("init.d/*")):
            with suppress(OSError):
                if _CREDENTIAL.search(content := path.read_bytes()):
                    contents[path.resolve()] = content
    return contents


def find_credential_values(env: Mapping[str, str]) -> set[str]:
    """Returns the values to mask in output. Tests can read them, because Maven and Gradle download during tests."""
    matches = (match for content in read_credential_files(env).values() for match in _CREDENTIAL.finditer(content))
    return {match[match.lastindex or 0].strip().decode(errors="surrogateescape") for match in matches}


def remove_credentials(content: bytes) -> bytes:
    """Returns `content` with each credential replaced by `withheld`, so that the file still parses."""

    def replace_value(match: re.Match[bytes]) -> bytes:
        start, end = match.span(match.lastindex or 0)
        return content[match.start() : start] + b"withheld" + content[end : match.end()]

    return _CREDENTIAL.sub(replace_value, content)
