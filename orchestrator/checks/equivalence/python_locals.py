"""Replaces the names of Python local variables with numbers, where no program can observe the names."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count

type FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_NESTED_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.TypeAlias)
_NAME_FIELDS: dict[type[ast.AST], str] = {
    ast.Name: "id",
    ast.ExceptHandler: "name",
    ast.MatchAs: "name",
    ast.MatchStar: "name",
    ast.MatchMapping: "rest",
}
_INTROSPECTION_BUILTINS = frozenset({"locals", "vars", "dir", "eval", "exec"})
_INTROSPECTION_NAMES = frozenset(
    {
        *("locals", "eval", "exec", "f_locals", "_getframe", "currentframe", "getargvalues", "co_varnames"),
        *("getgeneratorlocals", "getcoroutinelocals", "getasyncgenlocals", "capture_locals", "__code__"),
    }
)
_WORD = re.compile(r"\w+")


def number_local_variables(module: ast.Module) -> None:
    """Rename the local variables of `module` in place, unless it has code that can read their names."""
    if _has_introspection(module):
        return
    # A library can read a variable that a string names from its caller's frame, as `DataFrame.query` does.
    string_words = _find_string_words(ast.walk(module))
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            _FunctionRenamer(node, string_words).rename_variables()


class _FunctionRenamer:
    def __init__(self, function: FunctionNode, string_words: set[str]) -> None:
        self._function = function
        self._fixed_names = _find_fixed_names(function)
        self._string_words = string_words
        self._numbers = count()

    def rename_variables(self) -> None:
        own_nodes = _iter_scope_nodes(self._function.body, (*_NESTED_SCOPES, ast.comprehension))
        new_names = self._allocate_names(own_nodes, {})
        for statement in self._function.body:
            self._rename_node(statement, new_names)

    def _allocate_names(self, nodes: Iterable[ast.AST], outer_names: Mapping[str, str]) -> dict[str, str]:
        """Return `outer_names`, with a new name for each unobservable variable that `nodes` bind."""
        bound_names = dict.fromkeys(
            name for node in nodes if (name := _get_name(node)) and not isinstance(getattr(node, "ctx", None), ast.Load)
        )
        return {**outer_names} | {
            name: f"<local {next(self._numbers)}>"
            for name in bound_names
            # Two underscores mark a mangled name, or one that tools read, such as `__tracebackhide__`.
            if "__" not in name and name not in self._fixed_names and name not in self._string_words
        }

    def _rename_node(self, node: ast.AST, new_names: Mapping[str, str]) -> None:
        if isinstance(node, _NESTED_SCOPES):
            return
        if (name := _get_name(node)) and name in new_names:
            setattr(node, _NAME_FIELDS[type(node)], new_names[name])
        if isinstance(node, _COMPREHENSIONS):
            # Only the first iterable is evaluated in the enclosing scope.
            self._rename_node(node.generators[0].iter, new_names)
            targets = (target for generator in node.generators for target in ast.walk(generator.target))
            new_names = self._allocate_names(targets, new_names)
            first_generator = node.generators[0]
            children = [child for child in ast.iter_child_nodes(node) if child is not first_generator]
            children += [first_generator.target, *first_generator.ifs]
        else:
            children = list(ast.iter_child_nodes(node))
        for child in children:
            self._rename_node(child, new_names)


def _get_name(node: ast.AST) -> str | None:
    return getattr(node, _NAME_FIELDS[type(node)]) if type(node) in _NAME_FIELDS else None


def _iter_scope_nodes(roots: Iterable[ast.AST], opaque_types: tuple[type[ast.AST], ...]) -> Iterator[ast.AST]:
    """Yield `roots` and their descendants, without the descendants of nodes of `opaque_types`."""
    stack = [*roots][::-1]
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, opaque_types):
            stack += [*ast.iter_child_nodes(node)][::-1]


def _find_fixed_names(function: FunctionNode) -> set[str]:
    """Return the names in `function` that are not plain local variables, or that a closure exposes."""
    names = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    for node in _iter_scope_nodes([*function.type_params, *function.body], _NESTED_SCOPES):
        if isinstance(node, (*_NESTED_SCOPES, ast.type_param, ast.alias, ast.Global, ast.Nonlocal, ast.NamedExpr)):
            # The target of `:=` may belong to the scope around a comprehension.
            names.update(_list_identifiers(node.target if isinstance(node, ast.NamedExpr) else node))
    return names


def _list_identifiers(root: ast.AST) -> Iterator[str]:
    for node in ast.walk(root):
        if isinstance(node, ast.Global | ast.Nonlocal):
            yield from node.names
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(name := _get_name(node) or getattr(node, "name", None), str):
            yield name


def _find_string_words(nodes: Iterable[ast.AST]) -> set[str]:
    """Return the words of the string literals among `nodes`, except docstrings and keys. Parents must come first."""
    words, exempt_nodes = set(), set[ast.AST | None]()
    for node in nodes:
        match node:
            case ast.Expr(value=exempt_node) | ast.Subscript(slice=exempt_node):
                exempt_nodes.add(exempt_node)
            case ast.Dict(keys=keys):
                exempt_nodes.update(keys)
            case ast.Constant(value=str(text)) if node not in exempt_nodes:
                words.update(_WORD.findall(text))
    return words


def _has_introspection(module: ast.Module) -> bool:
    harmless_nodes: set[ast.AST] = set()
    for node in ast.walk(module):
        match node:
            case ast.Call(func=ast.Name(id="vars" | "dir"), args=[argument]) if not isinstance(argument, ast.Starred):
                harmless_nodes.add(node.func)
            case ast.Name(id=name) if name in _INTROSPECTION_BUILTINS and node not in harmless_nodes:
                return True
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name) | ast.Constant(value=str(name)):
                if name in _INTROSPECTION_NAMES:
                    return True
    return False
