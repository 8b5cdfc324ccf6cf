import pytest

from orchestrator.checks.public_api import find_api_changes
from orchestrator.git.patches import Change

REMOVED, ARGUMENTS = "was removed or renamed", "no longer accepts the same arguments"
SOURCES = {
    "src/main/java/Cart.java": """\
public class Cart<T> {
    public static int Max_Count = 1, other;
    public void add(T item, java.util.List<String> tags) {}
    public void add(int count) {}
    protected long total() { return 0; }
    @Override public String toString() { return super.toString(); }
    void internal() {}
    public interface Listener { void changed(); }
    public enum Size { SMALL, LARGE }
    public record Line(int amount) {}
    private static class Hidden { public void run() {} }
}
""",
    "Cart.kt": """\
open class Cart(val owner: String, private val limit: Int = 1) {
    var total: Int = 0
    fun add(count: Int, note: String = "") {}
    internal fun reset() {}
    companion object {
        const val MAX = 1
    }
}
fun createCart() = Cart("")
""",
    "shop/cart.py": """\
import os
MAX_COUNT = 1
def create(owner, limit=1, *, strict=False): pass
def _helper(value): pass
class Cart:
    def __init__(self):
        self.itemCount = 0
    def add(self, item):
        local_total = 1
if __name__ == "__main__":
    mainCart = Cart()
""",
    "shop/__init__.py": "from .cart import Cart, create\nimport os\n",
    "shop/exports.py": "from a import b\n__all__ = ['b', 'listed']\ndef listed(): pass\ndef unlisted(): pass\n",
    "cart.ts": """\
export function create(owner: string, limit = 1) {}
export const format = (value: number) => '';
function helper() {}
class Cart {
  total = 0;
  private secret = 1;
  constructor(public owner: string) {}
  add(item: string) {}
}
export { Cart as Basket };
export interface Options { strict?: boolean }
export enum Size { Small, Large = 2 }
export * from './lines';
""",
    "cart.js": """\
function create(owner, limit) {}
function helper() {}
module.exports = { create, version: 1 };
exports.extra = 1;
""",
    "shop/cart.go": """\
package shop

const MaxCount = 1

type Cart struct {
	Owner, Note string
	total int
}

func (c *Cart) Add(item string, data interface{}) error { return nil }
func helper() {}
""",
    "Cart.cs": """\
namespace Shop {
    public class Cart {
        public int Total { get; set; }
        public int Max_Count;
        public void Add(string item, int count = 1) {}
        internal void Reset() {}
        public override string ToString() => "";
    }
    public enum Size { Small, Large }
}
""",
}
JAVA, KOTLIN, PYTHON, PACKAGE, EXPORTS, TYPESCRIPT, JAVASCRIPT, GO, CSHARP = SOURCES
EDITS = [
    (JAVA, "Max_Count", "maxCount", {"Cart.Max_Count": REMOVED}),
    (
        JAVA,
        "static int Max_Count = 1,",
        "static final int Max_Count = 1; public static int",
        {"Cart.Max_Count": "was made final"},
    ),
    (JAVA, "int count", "", {"Cart.add": ARGUMENTS}),
    (JAVA, "protected long", "private long", {"Cart.total": "was narrowed from protected to private"}),
    (JAVA, "protected long", "protected int", {"Cart.total": "changed its type from long to int"}),
    (JAVA, "void internal() {}", "private Cart() {}", {"Cart.Cart": "was narrowed from public to private"}),
    (JAVA, "public interface", "interface", {"Cart.Listener": "was narrowed from public to internal"}),
    (JAVA, "changed", "updated", {"Cart.Listener.changed": REMOVED}),
    (JAVA, "SMALL, ", "", {"Cart.Size.SMALL": REMOVED}),
    (JAVA, "amount", "sum", {"Cart.Line.amount": REMOVED}),
    (JAVA, "<T> {", "<E> {\npublic void add(final E element, List labels) {}", {}),
    (JAVA, "void changed", "public abstract void changed", {}),
    (JAVA, "@Override public String toString() { return super.toString(); }", "", {}),
    (JAVA, "internal", "renamed", {}),
    (JAVA, "void run", "void start", {}),
    (JAVA, "void internal() {}", "void ??? {{{", {}),
    (KOTLIN, "fun add", "private fun add", {"Cart.add": "was narrowed from public to private"}),
    (KOTLIN, "count:", "amount:", {"Cart.add": ARGUMENTS}),
    (KOTLIN, "var total", "val total", {"Cart.total": "was made read-only"}),
    (KOTLIN, "(val owner", "(owner", {"Cart.owner": REMOVED}),
    (KOTLIN, "open class", "class", {"Cart": "was made final"}),
    (KOTLIN, "MAX", "LIMIT", {"Cart.Companion.MAX": REMOVED}),
    (KOTLIN, "createCart", "newCart", {"createCart": REMOVED}),
    (KOTLIN, '= "")', '= "", isGift: Boolean = false)', {}),
    (KOTLIN, "reset", "clear", {}),
    (PYTHON, "MAX_COUNT", "_MAX_COUNT", {"MAX_COUNT": REMOVED}),
    (PYTHON, "owner", "user", {"create": ARGUMENTS}),
    (PYTHON, "limit=1, *,", "*, limit=1,", {"create": ARGUMENTS}),
    (PYTHON, "strict=False", "strict", {"create": ARGUMENTS}),
    (PYTHON, "itemCount", "item_count", {"Cart.itemCount": REMOVED}),
    (PYTHON, "class Cart", "class Basket", {"Cart": REMOVED}),
    (PYTHON, "*, strict=False", "note='', *, debug=False, strict=False", {}),
    (PYTHON, "def add(self, ", "@staticmethod\n    def add(", {}),
    (PYTHON, "import os\n", "", {}),
    (PYTHON, "_helper(value)", "_other()", {}),
    (PYTHON, "mainCart", "main_cart", {}),
    (PACKAGE, ", create", "", {"create": REMOVED}),
    (PACKAGE, "import os\n", "", {}),
    (EXPORTS, "'b', ", "", {"b": REMOVED}),
    (EXPORTS, "def unlisted", "def other", {}),
    (TYPESCRIPT, "export function", "function", {"create": REMOVED}),
    (TYPESCRIPT, "owner: string, limit = 1", "limit = 1", {"create": ARGUMENTS}),
    (TYPESCRIPT, "value: number", "value: number, unit: string", {"format": ARGUMENTS}),
    (TYPESCRIPT, "  add(", "  private add(", {"Basket.add": "was narrowed from public to private"}),
    (TYPESCRIPT, "total", "readonly total", {"Basket.total": "was made readonly"}),
    (TYPESCRIPT, "public owner", "owner", {"Basket.owner": REMOVED}),
    (TYPESCRIPT, "strict", "isStrict", {"Options.strict": REMOVED}),
    (TYPESCRIPT, "Small", "Tiny", {"Size.Small": REMOVED}),
    (TYPESCRIPT, "export * from './lines';", "", {"* from ./lines": REMOVED}),
    (TYPESCRIPT, "Cart", "ShoppingCart", {}),
    (TYPESCRIPT, "secret", "hidden", {}),
    (TYPESCRIPT, "item: string", "_item: string, count?: number", {}),
    (JAVASCRIPT, "create, ", "", {"exports.create": REMOVED}),
    (JAVASCRIPT, "owner, limit", "limit, owner", {"exports.create": ARGUMENTS}),
    (JAVASCRIPT, "extra", "other", {"exports.extra": REMOVED}),
    (JAVASCRIPT, "helper", "other", {}),
    (GO, "MaxCount", "maxCount", {"MaxCount": REMOVED}),
    (GO, "Owner, Note", "Owner", {"Cart.Note": REMOVED}),
    (GO, "item string", "item int", {"Cart.Add": ARGUMENTS}),
    (GO, " error", "", {"Cart.Add": "changed its type from (error) to ()"}),
    (GO, "data interface{}", "_ any", {}),
    (GO, "helper", "other", {}),
    (CSHARP, "Max_Count", "MaxCount", {"Cart.Max_Count": REMOVED}),
    (CSHARP, "set;", "private set;", {"Cart.Total": "was made read-only"}),
    (CSHARP, "public void Add", "public static void Add", {"Cart.Add": "was made static"}),
    (CSHARP, "count = 1", "count", {"Cart.Add": ARGUMENTS}),
    (CSHARP, "public class", "internal class", {"Cart": "was narrowed from public to internal"}),
    (CSHARP, "Small, ", "", {"Size.Small": REMOVED}),
    (CSHARP, "Reset", "Clear", {}),
    (CSHARP, 'public override string ToString() => "";', "", {}),
]


@pytest.mark.parametrize(("path", "old_text", "new_text", "expected_changes"), EDITS)
def test_only_incompatible_changes_are_reported(path, old_text, new_text, expected_changes):
    assert old_text in SOURCES[path]
    change = Change(path, SOURCES[path].encode(), SOURCES[path].replace(old_text, new_text).encode())
    assert {api_change.member: api_change.change for api_change in find_api_changes([change])} == expected_changes


def test_deleted_file_removes_its_members_unless_they_move_within_the_package():
    deletion = Change(GO, SOURCES[GO].encode(), None)
    assert [(change.path, change.member) for change in find_api_changes([deletion])] == [(GO, "MaxCount"), (GO, "Cart")]
    assert not find_api_changes([deletion, Change("shop/basket.go", None, deletion.before)])


def test_tests_have_no_public_api():
    assert not find_api_changes(
        [Change("src/test/java/CartTest.java", b"public class CartTest {}", b"class CartTest {}")]
    )
