"""Secret detection: which values are masked, and which non-secret text stays unchanged."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import redaction
from orchestrator.domain.issues import IssueImport, Rule
from orchestrator.redaction import Redactor, detection, redact
from orchestrator.store.secret_findings import register_stored_secrets
from tests.support.seeding import build_issue, create_workspace

PRIVATE_KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"


@pytest.mark.parametrize(
    ("path", "assignment", "secret"),
    [
        (".env", "STRIPE_KEY=rk-4eC39HqLyjWD", "rk-4eC39HqLyjWD"),
        (".env.local", "export DB_PASSWORD='correct horse'", "correct horse"),
        ("services/api/.env.production", "DATABASE_URL=postgres://app:p%40ss-w0rd@db/app", "p@ss-w0rd"),
        ("config/test.env", "MAILGUN=9f86d081884c7d659a2feaa0", "9f86d081884c7d659a2feaa0"),
        (".env", "HOOK_URL=https://hooks.example.test/T0/Xq81LmZp40Rt7VbNc2Ws9KdE", "Xq81LmZp40Rt7VbNc2Ws9KdE"),
        (".env", "STORE=Server=db;User Id=sa;Password=Str0ng-one", "Str0ng-one"),
        (".env", 'SESSION_SECRET="unclosed-quote-7', "unclosed-quote-7"),
        (".env", "SECRET_KEY_BASE=overridden-1\nSECRET_KEY_BASE=current-2", "overridden-1"),
        (".env", "AWS_SECRET_ACCESS_KEY=/Jalr/K7MDENG/bPxRfiCYq", "/Jalr/K7MDENG/bPxRfiCYq"),
    ],
)
def test_secret_in_an_env_file_is_masked(tmp_path, path, assignment, secret):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_text(f"{assignment}\n")
    redaction.register_env_files(tmp_path)
    assert redact(f"got {secret}, expected None") == "got ***, expected None"


def test_non_secret_values_are_not_masked(tmp_path):
    variables = {
        "PORT": "3000",
        "NODE_ENV": "test",
        "DB_PASSWORD": "postgres",
        "SECRET_KEY": "test-secret-key",
        "USE_AUTH": "true",
        "TOKEN_TTL": "3600000",
        "DB_HOST": "db-1.eu-west-1.example.com",
        "LLM_MODEL": "some-model-4-5-20250929",
        "API_URL": "https://api.example.com/v2",
        "SONARQUBE_PROJECT_KEY": "acme_shop_AYx9Lm20Zp40Rt7VbNc2",
        "SSH_KEY": "/home/ci/.ssh/id_ed25519",
        "TIME_ZONE": "America/Sao_Paulo",
        "ENTRY_POINT": "src/api/v2/ServerMain.py",
        "SERVICE": "shop-backend-2024",
    }
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    (tmp_path / ".env.example").write_text("API_KEY=put-yours-here\n")
    redaction.register_env_files(tmp_path)
    output = f"tests/test_db.py::test_port[3000-postgres] put-yours-here {' '.join(variables.values())}"
    assert redact(output) == output
    assert redact("DB_PASSWORD=postgres") == "DB_PASSWORD=***"


@pytest.mark.parametrize("password", ["petclinic", "spring-petclinic"])
def test_a_password_that_is_also_a_name_is_not_masked_in_paths_and_name_fields(password):
    redaction.register_variables({"POSTGRES_PASSWORD": password})
    row = {
        "project": password,
        "path": f"src/org/{password}/Owner.java",
        "rule": f"{password}.rules.naming",
        "subject": f"fix({password}): resolve S1128 in {password}.py and test_{password}",
    }
    assert redaction.redact_json(row) == row
    template = "got {0}. PASSWORD={0} '{0}' app/{0}@db"
    assert redaction.redact_json({"reason": template.format(password)}) == {"reason": template.format("***")}


@pytest.mark.parametrize("programming_term", ["operator", "identifier", "password_reset_done", "accounts/login"])
def test_a_false_positive_on_a_programming_term_masks_no_message(programming_term):
    redaction.register_secrets(detection.find_secrets_in_message(f"Possible hardcoded password: '{programming_term}'"))
    message = f"Rename this {programming_term} in templates/{programming_term}.html"
    assert redact(message) == message


@pytest.mark.parametrize(
    "template",
    [
        "PGPASSWORD={} pytest",
        "DATABASE_URL=postgres://app:{}@db/app pytest",
        "mvn test -Dspring.datasource.password={}",
        "./gradlew test -PdbPassword={}",
        "tool --db-password '{}' && pytest",
        "tool --api-key={}",
        "mysql -u root -p{} < schema.sql && pytest",
        "redis-cli -a {} ping",
        "curl -u ci:{} https://example.test",
        "curl -H 'Authorization: Bearer {}' https://example.test",
    ],
)
@pytest.mark.parametrize("password", ["tiger", "1234", "s3cr3t-Value"])
def test_a_password_in_a_command_setting_is_masked(template, password):
    redaction.register_variables({"TEST_COMMAND": template.format(password)})
    assert redact(template.format(password)) == template.format("***")


def test_a_command_without_a_literal_password_is_unchanged():
    command = (
        'PGPASSWORD="$DB_PASSWORD" mkdir -p build && pytest -p xdist --token-file tokens.json; '
        "sonar-scanner -Dsonar.projectKey=shop-backend --password-stdin --no-password tests/unit"
    )
    redaction.register_variables({"TEST_COMMAND": command})
    assert redact(command) == command


@pytest.mark.parametrize(
    ("message", "expected_secrets"),
    [
        ("Possible hardcoded password: 'it's 9 lives'", {"it's 9 lives"}),
        ("Secret found: zX81LmZp40", {"zX81LmZp40"}),
        ('The literal "zX81LmZp40" is a credential.', {"zX81LmZp40"}),
        ("Found Xq81LmZp40Rt7VbNc2Ws9KdE in a string", {"Xq81LmZp40Rt7VbNc2Ws9KdE"}),
        ('Possible hardcoded password assigned to: "smtp_pw"', set()),
        ("'DB_PASSWORD' detected in this expression, review this potentially hard-coded password.", set()),
        ("generic-api-key has detected secret for file a.py at commit 3f9c2ab03f9c2ab03f9c2ab03f9c2ab0.", set()),
    ],
)
def test_message_yields_the_value_and_not_the_variable_name(message, expected_secrets):
    assert set(detection.find_secrets_in_message(message)) == expected_secrets


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.py", 'connect(host="db.internal", password="zX81$LmZp")'),
        ("a.py", 'config["smtp_password"] = "zX81$LmZp"'),
        ("a.py", 'URL = "postgres://app:zX81$LmZp@db/app"'),
        ("a.go", "const dbPassword string = `zX81$LmZp`"),
        ("A.java", 'properties.put("password", "zX81$LmZp");'),
        ("A.java", 'post("/auth/login", "ada@example.com", "zX81$LmZp");'),
        ("a.json", '  "apiKey": "zX81$LmZp",'),
        ("a.yml", "  password: zX81$LmZp # staging"),
        ("a.properties", "db.password=zX81$LmZp"),
        ("Dockerfile", "ENV DB_PASSWORD zX81$LmZp"),
        ("pom.xml", "<password>zX81$LmZp</password>"),
    ],
)
def test_flagged_line_yields_only_its_secret(path, line):
    assert set(detection.find_secrets_in_line(path, line)) == {"zX81$LmZp"}


@pytest.mark.parametrize(
    "source_line",
    [
        'url = f"postgres://{user}:{password}@{host}/app"',
        "url = `redis://:${process.env.PASSWORD}@cache`",
        'url = "amqp://%s:%s@broker" % credentials',
        "see https://example.test:8443/@scope/package and git@example.test:a/b.git",
        "connect(password=password, token=token)",
        "self.password = password",
    ],
)
def test_code_that_references_a_secret_is_not_masked(source_line):
    redaction.register_secrets(["password", "token"])
    assert redact(source_line) == source_line


def test_known_formats_are_masked_without_registration():
    original_text = f"mysql://root:tiger@db ghp_{'a1' * 18}\n-----BEGIN PRIVATE KEY-----\n+{PRIVATE_KEY_LINE}\n"
    assert redact(original_text) == "mysql://root:***@db ***\n-----BEGIN PRIVATE KEY-----\n+***\n"


def test_a_secret_that_pytest_has_truncated_is_masked():
    redaction.register_secrets(["rk-4eC39HqLyjWDarjtT1zdp7dc"])
    assert redact("assert 'rk-4eC39HqLy...arjtT1zdp7dc' == ''") == "assert '***...***' == ''"


@given(st.lists(st.text("ab1$\\\"'é-", min_size=1, max_size=12), min_size=1, max_size=6), st.text("ab \n", max_size=9))
def test_overlapping_secrets_are_masked_and_the_line_count_is_unchanged(suffixes, separator):
    secrets = [f"k9-Xq7{suffix}" for suffix in suffixes]
    original_text = "".join(f"{secret} {json.dumps(secret)} {secret!r} {separator} " for secret in secrets)
    redacted_text = Redactor(secrets).redact(original_text)
    assert "Xq7" not in redacted_text
    assert redacted_text.count("\n") == original_text.count("\n")


@pytest.mark.parametrize(
    ("rule", "source", "description"),
    [
        ("G101", "sarif:gosec", ""),
        ("secrets:S6290", "sonarqube", ""),
        ("jwt", "sarif:gitleaks", ""),
        ("AWS", "sarif:trufflehog", ""),
        ("acme.rule-17", "sarif:semgrep oss", "Do not do this.\n\nCWE-798"),
    ],
)
def test_secret_rule_is_detected_by_key_scanner_or_cwe(tmp_path, rule, source, description):
    workspace = create_workspace(tmp_path / "workspace")
    (workspace.root / "a.toml").write_text("upstream = zX81$LmZp\nregion = eu-west-1\n")
    issues = [
        build_issue("a", path="a.toml", rule=rule, source=source),
        build_issue("b", path="a.toml", line=2, rule="python:S107", source="sonarqube"),
    ]
    issue_import = IssueImport(
        project="shop", source=source, issues=issues, rules=(Rule(rule, text=description),), is_complete=False
    )
    workspace.backlog.import_issues(issue_import)
    with workspace.database.connect() as connection:
        register_stored_secrets(connection, workspace.root)
    assert redact("zX81$LmZp in eu-west-1") == "*** in eu-west-1"
    assert redaction.is_secret_rule(rule)
