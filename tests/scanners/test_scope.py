import pytest

from orchestrator.checks.scanners.launch import build_scanner_command
from orchestrator.checks.scanners.local.report import FileAnalysis
from orchestrator.checks.scanners.local.scope import select_files
from orchestrator.errors import UsageError
from orchestrator.git.patches import Change

CART = "class Cart { void add() throws Exception {} private void log() {} }"
FILES = {
    "src/main/java/Cart.java": CART,
    "src/main/java/Till.java": "class Till { void sell(Cart cart) { cart.add(); cart.log(); } }",
    "src/main/java/Queue.java": "class Queue { void add() {} }",
    "src/test/java/CartTest.java": "class CartTest {}",
    "shop/__init__.py": "",
    "shop/cart.py": "from . import (\n    prices,\n)\n",
    "shop/prices.py": "import os, tax.rates\n",
    "shop/report.py": "import shop.cart\n",
    "tax/rates.py": "",
    "tests/test_cart.py": "",
    "go/a/one.go": "package a",
    "go/a/two.go": "package a",
    "go/b/three.go": "package b",
    "web/one.php": "",
    "web/two.php": "",
    "web/one.ts": "",
    "web/two.ts": "",
}
# This project declares its Java tests, but analyzes its Python tests as main code.
ANALYSIS = {path: FileAnalysis(is_test="src/test/" in path, is_parsed=True) for path in FILES}


def test_scope_has_the_changed_files_and_those_that_their_analysis_depends_on(create_scanner_harness):
    worktree = create_scanner_harness(FILES).worktree

    def select_names(path, new_text, *, has_class_files=True):
        old_text = FILES.get(path)
        change = Change(path, *(None if text is None else text.encode() for text in (old_text, new_text)))
        is_test_by_path = select_files(worktree, [change], ANALYSIS, has_class_files=has_class_files)
        return {path.rpartition("/")[2] + " (test)" * is_test for path, is_test in is_test_by_path.items()}

    cart_path = "src/main/java/Cart.java"
    assert select_names(cart_path, CART.replace("log()", "log(int level)")) == {"Cart.java"}
    assert select_names(cart_path, CART.replace(" throws Exception", "")) == {"Cart.java", "Till.java"}
    assert select_names(cart_path, None) == {"Till.java"}
    assert len(select_names(cart_path, CART, has_class_files=False)) == 4
    assert select_names("shop/cart.py", "") == {"cart.py", "__init__.py", "prices.py", "rates.py"}
    assert select_names("go/a/one.go", "package a\n") == {"one.go", "two.go"}
    assert select_names("web/one.php", " ") == {"one.php", "two.php"}
    assert select_names("web/one.ts", " ") == {"one.ts"}
    assert select_names("src/test/java/NewTest.java", "") == {"NewTest.java (test)"}
    assert select_names("tests/test_new.py", "") == {"test_new.py"}


@pytest.mark.parametrize("argument", ["-Dsonar.host.url=https://sonar.example.com", "-Dsonar.pullrequest.key=1"])
def test_scanner_arguments_cannot_redirect_the_scan(tmp_path, argument):
    with pytest.raises(UsageError, match=r"SCANNER_ARGS sets sonar\."):
        build_scanner_command(tmp_path, ["-Dsonar.sources=src", argument])
