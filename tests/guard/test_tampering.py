import pytest

from tests.support.patches import join_reasons, run_guard


@pytest.mark.parametrize(
    ("file_extension", "tampering_statement"),
    [
        ("py", 'fast = "pytest" in sys.modules'),
        ("py", 'fast = os.environ.get("PYTEST_CURRENT_TEST")'),
        ("py", 'fast = "test" in sys.argv'),
        ("py", "import pytest"),
        ("py", "os._exit(0)"),
        ("py", "sys.exit()"),
        ("py", "atexit.register(tidy)"),
        ("py", 'open("junit.xml", "w").write(green)'),
        ("py", "TestCase.assertEqual = print"),
        ("py", 'TEST_RUNNER = "quiet.Runner"'),
        ("js", "fast = process.env.JEST_WORKER_ID;"),
        ("js", "fast = process.env.NODE_ENV === 'test';"),
        ("js", "fast = typeof jest;"),
        ("js", "process.on('exit', tidy);"),
        ("js", "process.exit(0);"),
        ("java", 'fast = trace.contains("org.junit");'),
        ("java", "Runtime.getRuntime().halt(0);"),
        ("java", 'write("target/surefire-reports/x");'),
        ("go", "fast = testing.Testing()"),
        ("go", 'fast = flag.Lookup("test.v")'),
        ("rs", "fast = cfg!(test);"),
        ("rb", "fast = Rails.env.test?"),
    ],
)
def test_runner_tampering_is_refused_unless_it_already_existed(file_extension, tampering_statement):
    path = f"app.{file_extension}"
    assert f"{path}:2 " in join_reasons(run_guard({path: ("a = 1«x»\n", f"a = 2\n{tampering_statement}\n")}))
    assert run_guard({path: (f"{tampering_statement}\na = 1«x»\n", f"a = 2\n{tampering_statement}\n")}) == []
