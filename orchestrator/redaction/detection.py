"""Extracts secret values from variables, commands, scanner messages and flagged source lines."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from orchestrator.redaction.redactor import BASE64_RUN, PRIVATE_KEY, SECRET_WORD

_SECRET_NAME = re.compile(
    r"(?i)TOKEN|PASS(WORD|WD|PHRASE)|SECRET|CREDENTIAL|(API|ACCESS|PRIVATE|MASTER)KEY"
    r"|(^|[_.-])(PASS|PW|KEYS?|AUTH|SALT|PEPPER|PAT)([_.-]|$)|[_.-]PWD$"
)
# Matches variables whose value is metadata, such as a path or an ID, even if the name contains a word such as KEY.
_NON_SECRET_NAME = re.compile(
    r"(?i)(PROJECT|PUBLIC|CACHE|SORT|PARTITION|PRIMARY|ROUTING)_?KEY$|^GIT_CONFIG_KEY|^GOOGLE_\w*CREDENTIALS$"
    r"|(^|[_.-])(FILE|PATH|DIR|HOME|SOCK|UR[LI]|ENDPOINT|HOST|PORT|ID|NAME|USER|USERNAME|MEMBERS|ORG|ORGANIZATION"
    r"|REGION|BUCKET|BRANCH|VERSION|MODEL|IMAGE|TYPE|MODE|METHOD|PROVIDER|BACKEND|ALGORITHM|HEADER|PREFIX|LENGTH|TTL"
    r"|TIMEOUT|ENABLED|COMMAND|ARGS|OPTS|REPORTS|FIELDS|RECIPES|RULES|SHA|COMMIT)$"
)
_COMMAND_NAME = re.compile(r"(?i)_(COMMAND|ARGS|OPTS|OPTIONS|ADDOPTS)$")
_URL_PASSWORD = re.compile(r"://[^\s:/@'\"]*:([^\s/'\"]+)@|https://([\w-]{20,})@")
_SHELL_VALUE_PATTERN = r"""(?:"([^"]+)"|'([^']+)'|([^\s"';&|)]+))"""
_ASSIGNMENT = re.compile(rf"(?<![\w.-])([\w.-]+)=(?={_SHELL_VALUE_PATTERN})")
_SECRET_ARGUMENT = re.compile(
    rf"(?:(?<![\w-])--(?!no-|ask-|skip-)[\w-]*{SECRET_WORD}(?<!project-key)(?<!cache-key) +(?!-)"
    r"|(?i:bearer|authorization: *(?:basic|token)) +"
    r"|\b(?:mysql|mariadb)\w*\b[^;&|]*? -p|\b(?:sshpass|mongo\w*|docker login)\b[^;&|]*? -p ?"
    r"|\bredis-cli\b[^;&|]*? -a +|\bcurl\b[^;&|]*? (?:-u|--user)[ =]['\"]?[\w.@-]+:|-Dsonar\.login=)"
    rf"{_SHELL_VALUE_PATTERN}"
)
_VARIABLE_REFERENCE = re.compile(r"\$[{(A-Z_]|\$[a-z_]+$|\{\w*\}$|\{\{|%s$|`|<\w+>$")
_RANDOM_TOKEN = re.compile(
    r"(?<![\w+-])(?=[\w+-]*\d)(?=[\w+-]*[A-Za-z0-9]{16})(?=[\w+-]*[A-Za-z])[\w+-]{20,}=*", re.ASCII
)
# Matches one segment of a path or a name such as `src/api/v2/main.py` or `shop-backend-2024`.
_NAME_SEGMENT = re.compile(r"(?:(?:[A-Z][a-z]{2,})+|[A-Z]*|[a-z]*)(?:\d{1,4}[a-z]?)?")
_LITERAL = re.compile(r"""(["'`])((?:\\.|(?!\1).)*)\1""")
_SECRET_ASSIGNMENT = re.compile(
    rf"""{SECRET_WORD}\w*["']?\]?(?::? +\w+)?\s*(?:[:=!]?==?|:|=>|,|\()\s*[bru@]?["']{{0,2}}\Z"""
)
# Matches a sentence, a URL, a constant's name, a path or an email address.
_NON_SECRET_LITERAL = re.compile(r"\s|://|^[A-Z_]+$|^\.{0,2}/[a-z_/.-]*$|^[\w.+-]+@[a-z0-9.-]+\.[a-z]+$")
_UNQUOTED_VALUE = re.compile(r"\s*(?:- |export |ENV |ARG )?[\w.-]+\s*[=: ]\s*([^\s#]+)|.*>([^<>]+)</")
_SOURCE_FILE = re.compile(r"\.(pyi?|[cm]?[jt]sx?|java|kts?|scala|groovy|go|rs|rb|php|cs|swift|c|cc|cpp|h|hpp)$")

# Matches the secret rules of Ruff, Bandit, gosec, Sonar and Checkov by ID or name. Sonar's S105-S107 are style rules.
_SECRET_RULE = re.compile(
    r"(?i)(^|(ruff|bandit|flake8):)[SB]10[567]$|\b(G101|S2068|S6418|S6437|S6779|S6781)$"
    r"|secret|password|credential|(api|private|crypto|access).?key|(access|api|auth|bot).?token|hard.?code.?(key|token)"
    r"|gitleaks|trufflehog"
)
_SECRET_SCANNER = re.compile(r"(?i)leaks|trufflehog|secret|ggshield|gitguardian|nosey|kingfisher")
_SECRET_CWE = re.compile(r"(?i)\bCWE[-/: ]0*(798|259|321)\b")


def matches_secret_rule(rule: str, source: str = "", description: str = "") -> bool:
    return bool(_SECRET_RULE.search(rule) or _SECRET_SCANNER.search(source) or _SECRET_CWE.search(description))


def is_secret_name(variable_name: str) -> bool:
    return bool(_SECRET_NAME.search(variable_name)) and not _NON_SECRET_NAME.search(variable_name)


def find_secrets_in_variable(variable_name: str, value: str, *, in_env_file: bool = False) -> Iterator[str]:
    """Yield the secrets in `value`. If `in_env_file`, a random-looking value is a secret for any `variable_name`."""
    value = value.strip()
    if _COMMAND_NAME.search(variable_name):
        yield from find_secrets_in_command(value)
    elif "://" in value or re.search(r"(?i);\s*(password|pwd|\w*key)=", value):
        yield from find_secrets_in_command(value)
        if in_env_file and not variable_name.upper().startswith(("SPREADSHEET", "SONAR", "JIRA", "REPO_")):
            yield from _RANDOM_TOKEN.findall(value.partition("://")[2])
    elif re.match(r"(~|\.{0,2})/[\w.-]+(/[a-z_.][\w.-]*)*$", value) and not _RANDOM_TOKEN.search(value):
        return
    elif "PRIVATE KEY" in value:
        yield from find_private_keys(value)
    elif is_secret_name(variable_name):
        yield value
        yield from _RANDOM_TOKEN.findall(value)
    elif in_env_file and not _NON_SECRET_NAME.search(variable_name) and _is_random_value(value):
        yield value


def find_secrets_in_command(command: str) -> Iterator[str]:
    """Yield the passwords and tokens in `command`, which may also be a URL or a connection string."""
    candidate_secrets = [
        "".join(groups) for pattern in (_URL_PASSWORD, _SECRET_ARGUMENT) for groups in pattern.findall(command)
    ]
    for variable_name, *groups in _ASSIGNMENT.findall(command):
        if is_secret_name(variable_name) or variable_name in ("pwd", "Pwd", "AccountKey"):
            candidate_secrets.append("".join(groups))
    for candidate_secret in candidate_secrets:
        if not _VARIABLE_REFERENCE.match(candidate_secret):
            yield from (candidate_secret, unquote(candidate_secret))


def find_secrets_in_message(message: str) -> Iterator[str]:
    """Yield the secrets in a secret rule's `message`. Bandit quotes the value; ruff and Sonar quote the variable."""
    if match := re.search(
        rf"""(?s){SECRET_WORD}(?: found| detected)?\s*[:=]\s*(?:(['"`])(.*)\1|(\S+?)\.?\s*$)""", message
    ):
        yield match[2] or match[3] or ""
        return
    for match in _LITERAL.finditer(message):
        is_variable_name = re.search(
            r"(?i)(assigned to|argument|default|variable|field|file):? $", message[: match.start()]
        )
        is_identifier = re.fullmatch(r"[A-Za-z_.()]+", match[2]) and (match[1] == "`" or is_secret_name(match[2]))
        if not (is_variable_name or is_identifier or re.search(r"\s", match[2])):
            yield match[2]
    yield from _RANDOM_TOKEN.findall(re.sub(r"(?i)(file|commit) \S+|https?://\S+", "", message))


def find_secrets_in_line(path: str, line: str) -> Iterator[str]:
    """Yield the secrets in `line`, which a secret rule has flagged in the file `path`."""
    line = line[:4000]
    is_source_file = _SOURCE_FILE.search(path) is not None
    literal_matches = [match for match in _LITERAL.finditer(line) if match[2]]
    candidate_secrets = [
        match[2] for match in literal_matches if _SECRET_ASSIGNMENT.search(line[: match.start()][-100:])
    ]
    if not candidate_secrets:
        candidate_secrets = [
            match[2]
            for match in literal_matches
            if not re.match(r"\s*[:\]]", line[match.end() :]) and not _NON_SECRET_LITERAL.search(match[2])
        ]
    if not (literal_matches or is_source_file) and (match := _UNQUOTED_VALUE.match(line)):
        candidate_secrets.append(match[1] or match[2])
    for candidate_secret in candidate_secrets:
        if not (_VARIABLE_REFERENCE.match(candidate_secret) or _URL_PASSWORD.search(candidate_secret)):
            yield from (candidate_secret, re.sub(r"\\(.)", r"\1", candidate_secret))
    for fragment in [match[2] for match in literal_matches] if is_source_file else [line]:
        yield from find_secrets_in_command(fragment)
        yield from _RANDOM_TOKEN.findall(fragment)


def find_private_keys(text: str) -> Iterator[str]:
    """Yield each line of the PEM keys in `text`, because a diff's context may show a line without the header."""
    for _, body in PRIVATE_KEY.findall(text):
        yield from BASE64_RUN.findall(body)


def _is_random_value(value: str) -> bool:
    is_host_or_email = re.fullmatch(r"([\w.+-]+@)?([a-z0-9-]+\.)+[a-z]+(:\d+)?", value)
    has_mixed_characters = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    segments = re.split(r"[-_./:,]", value)
    is_path_or_name = len(segments) > 2 and all(map(_NAME_SEGMENT.fullmatch, segments))
    is_non_secret = is_host_or_email or is_path_or_name or re.search(r"\s", value)
    return len(value) >= 16 and bool(has_mixed_characters) and not is_non_secret
