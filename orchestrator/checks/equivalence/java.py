"""Compares Java files by the class files that the project's own build wrote before and after a merge train."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from orchestrator.checks.equivalence.build_output import BuildOutput, locate_output
from orchestrator.checks.equivalence.class_file import ClassFile
from orchestrator.checks.equivalence.java_source import JavaMethod, JavaSource
from orchestrator.checks.equivalence.program import Function, NotComparableError, Program
from orchestrator.git.patches import Change

_LOCAL_CLASS_NAME = re.compile(r"\$\d")


@dataclass(frozen=True)
class _CompiledSource:
    source: JavaSource
    classes: Mapping[str, ClassFile]  # by output path

    @cached_property
    def method_forms(self) -> dict[tuple[str, str], object]:
        """The form of each source method that has compiled code, by its key."""
        # The compiler moves parts of a method to synthetic classes and methods: enum switch tables, accessors. Their
        # line numbers do not identify that method, so they are part of every method, as are local types without code.
        shared_forms = []
        method_indexes = defaultdict(list)  # by line number
        for index, method in enumerate(self.source.methods):
            for line_number in method.line_numbers:
                method_indexes[line_number].append(index)
        code_forms: dict[int, list[object]] = defaultdict(list)
        compiled_indexes = set()
        for class_file in self.classes.values():
            is_local = bool(_LOCAL_CLASS_NAME.search(class_file.name))
            if class_file.is_synthetic or (is_local and not any(member.line_numbers for member in class_file.members)):
                shared_forms.append(class_file.form)
                continue
            for member in class_file.members:
                if member.is_synthetic and not member.name.startswith("lambda$"):
                    shared_forms.append(member.form)
                for index in {index for number in member.line_numbers for index in method_indexes.get(number, ())}:
                    code_forms[index].append(class_file.form if is_local else (class_file.name, member.form))
                    if member.name == self.source.methods[index].compiled_name:
                        compiled_indexes.add(index)
        return {
            method.key: (method.declarations, code_forms[index], shared_forms)
            for index, method in enumerate(self.source.methods)
            if index in compiled_indexes
        }

    def build_program(self) -> Program:
        parts: dict[str, object] = {
            f"the class {class_file.name.replace('/', '.')} ({path})": class_file.form
            for path, class_file in self.classes.items()
        }
        parts["a parameter name or an annotation"] = self.source.declarations
        return Program(parts, self.list_functions(self.source.methods))

    def list_functions(self, methods: Sequence[JavaMethod]) -> list[Function]:
        """Return the compiled form of those `methods` that `source` contains verbatim."""
        forms = self.method_forms
        return [Function(method.exclusive_line_numbers, forms[method.key]) for method in methods if method.key in forms]


class JavaComparer:
    """Reads the programs of the Java files in `train_changes`, the combined changes between the two builds."""

    def __init__(
        self,
        old_build: BuildOutput,
        new_build: BuildOutput,
        train_changes: Sequence[Change],
        tracked_paths: Collection[str],
    ) -> None:
        self._old_build = old_build
        self._new_build = new_build
        self._train_changes = {change.path: change for change in train_changes}
        self._tracked_names = {PurePosixPath(path).name for path in tracked_paths}

    def read_programs(self, change: Change) -> tuple[Program, Program]:
        """Return the programs before and after `change`, which is one patch's part of the merge train."""
        train_change = self._train_changes.get(change.path)
        if train_change is None or train_change.before is None or train_change.after is None:
            raise NotComparableError("Another patch of the merge train adds, deletes or reverts the file.")
        old_version = _read_version(self._old_build, change.path, train_change.before)
        new_version = _read_version(self._new_build, change.path, train_change.after)
        self._require_independence(old_version, new_version)
        if change == train_change:
            return old_version.build_program(), new_version.build_program()
        return _read_partial_programs(change, old_version, new_version)

    def _require_independence(self, old_version: _CompiledSource, new_version: _CompiledSource) -> None:
        """Raise if anything but the file's own classes could make the two versions differ, or make them equal."""
        own_paths = {*old_version.classes, *new_version.classes}
        own_directories = tuple({location.output_directory for path in own_paths if (location := locate_output(path))})
        # The annotation processors of a build can read any part of a source file, including its comments.
        for path in self._changed_generated_paths:
            if path.startswith(own_directories):
                raise NotComparableError(f"The build generates a different {path}.")
        # A patch can be applied without the other patches, so its equivalence must not depend on their declarations.
        referenced_names = old_version.source.referenced_names | new_version.source.referenced_names
        for path, names in self._changed_declarations.items():
            if path not in own_paths and (shared_names := names & referenced_names):
                raise NotComparableError(f"The file uses `{min(shared_names)}`, which the same merge train changes.")

    @cached_property
    def _changed_outputs(self) -> dict[str, tuple[ClassFile | None, ClassFile | None]]:
        """The outputs whose bytes differ, with their old and new class if they are class files."""
        old_checksums, new_checksums = self._old_build.get_checksums(), self._new_build.get_checksums()
        return {
            path: (
                self._old_build.read_class(path) if path in old_checksums and path.endswith(".class") else None,
                self._new_build.read_class(path) if path in new_checksums and path.endswith(".class") else None,
            )
            for path in sorted({*old_checksums, *new_checksums})
            if old_checksums.get(path) != new_checksums.get(path)
        }

    @cached_property
    def _changed_generated_paths(self) -> list[str]:
        generated_paths = []
        for path, (old_class, new_class) in self._changed_outputs.items():
            class_file = old_class or new_class
            source_name = PurePosixPath((class_file and class_file.source_name) or "").name
            is_equal = old_class and new_class and old_class.form == new_class.form
            if source_name not in self._tracked_names and not is_equal:
                generated_paths.append(path)
        return generated_paths

    @cached_property
    def _changed_declarations(self) -> dict[str, set[str]]:
        return {path: set(_iter_changed_names(*classes)) for path, classes in self._changed_outputs.items()}


def _read_version(build: BuildOutput, path: str, content: bytes) -> _CompiledSource:
    source = JavaSource(path, content)
    return _CompiledSource(source, build.find_classes(path, source.package_path))


def _read_partial_programs(
    change: Change, old_version: _CompiledSource, new_version: _CompiledSource
) -> tuple[Program, Program]:
    """Return the programs around `change`, when other patches of the merge train change the same file.

    No build has compiled these two versions. A method that only `change` edits has the code that the builds contain,
    provided that no patch edits anything outside method bodies.
    """
    old_source, new_source = JavaSource(change.path, change.before or b""), JavaSource(change.path, change.after or b"")
    other_sources = (old_source, new_source, new_version.source)
    if any(source.header_tokens != old_version.source.header_tokens for source in other_sources):
        raise NotComparableError("Several patches of the merge train change the file, and not only its method bodies.")
    old_parts: dict[str, list[object]] = {}
    new_parts: dict[str, list[object]] = {}
    for old_method, new_method in zip(old_source.methods, new_source.methods, strict=True):
        if old_method.key != new_method.key:
            if old_method.key not in old_version.method_forms or new_method.key not in new_version.method_forms:
                raise NotComparableError(f"Several patches of the merge train change {old_method.key[0]}.")
            part_name = f"the method {old_method.key[0]} (line {old_method.line_numbers.start})"
            old_parts.setdefault(part_name, []).append(old_version.method_forms[old_method.key])
            new_parts.setdefault(part_name, []).append(new_version.method_forms[new_method.key])
    return (
        Program(old_parts, old_version.list_functions(old_source.methods)),
        Program(new_parts, new_version.list_functions(new_source.methods)),
    )


def _iter_changed_names(old_class: ClassFile | None, new_class: ClassFile | None) -> Iterator[str]:
    """Yield the names by which another source file refers to a declaration that differs between the two classes."""
    class_file = old_class or new_class
    if class_file is None or _LOCAL_CLASS_NAME.search(class_file.name):
        return
    simple_name = re.split(r"[/$]", class_file.name)[-1]
    if not (old_class and new_class) or old_class.supertypes != new_class.supertypes:
        yield simple_name
        return
    for members, other_members in ((old_class.members, new_class.members), (new_class.members, old_class.members)):
        other_declarations = {(member.name, member.descriptor): member.declaration for member in other_members}
        for member in members:
            if not member.is_private and other_declarations.get((member.name, member.descriptor)) != member.declaration:
                yield f"new {simple_name}" if member.name == "<init>" else member.name
