"""Parses a JVM class file into a form without debug information and constant pool indexes (JVMS chapter 4)."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.checks.equivalence.bytecode import decode_instructions
from orchestrator.checks.equivalence.program import NotComparableError

_ACC_PRIVATE, _ACC_SYNTHETIC = 0x0002, 0x1000
_UTF8_TAG, _METHOD_HANDLE_TAG = 1, 15
_WIDE_TAGS, _DYNAMIC_TAGS = (5, 6), (17, 18)
_LITERAL_SIZES = {3: 4, 4: 4, 5: 8, 6: 8}  # by tag
_REFERENCE_COUNTS = {7: 1, 8: 1, 9: 2, 10: 2, 11: 2, 12: 2, 16: 1, 17: 2, 18: 2, 19: 1, 20: 1}  # by tag
# The size of `target_info` by `target_type`, for the type annotations outside code.
_TARGET_SIZES = {0x00: 1, 0x01: 1, 0x10: 2, 0x11: 2, 0x12: 2, 0x13: 0, 0x14: 0, 0x15: 0, 0x16: 1, 0x17: 2}
# The JVM derives nothing but debugger data and verification from these attributes of `Code`, and reflection cannot read
# them. `java_source` compares the annotations in code.
_IGNORED_CODE_ATTRIBUTES = frozenset(
    {
        *("LocalVariableTable", "LocalVariableTypeTable", "StackMapTable"),
        *("RuntimeVisibleTypeAnnotations", "RuntimeInvisibleTypeAnnotations"),
    }
)

type _Attributes = dict[str, object]


@dataclass(frozen=True, slots=True)
class Member:
    """A field or method."""

    name: str
    descriptor: str
    flags: int
    attributes: _Attributes  # without `Code`
    code: object
    line_numbers: frozenset[int]

    @property
    def declaration(self) -> object:
        return self.name, self.descriptor, self.flags, self.attributes

    @property
    def form(self) -> object:
        return self.declaration, self.code

    @property
    def is_private(self) -> bool:
        return bool(self.flags & _ACC_PRIVATE)

    @property
    def is_synthetic(self) -> bool:
        return bool(self.flags & _ACC_SYNTHETIC)


@dataclass(frozen=True, slots=True)
class ClassFile:
    name: str  # in internal form: com/example/Outer$Inner
    flags: int
    supertypes: object
    version: bytes
    attributes: _Attributes
    members: list[Member]  # in file order, which reflection exposes

    @property
    def form(self) -> object:
        member_forms = [member.form for member in self.members]
        return self.name, self.flags, self.supertypes, self.version, self.attributes, member_forms

    @property
    def source_name(self) -> str | None:
        """The package path and the file name of the source, or None if the compiler omitted the file name."""
        file_name = self.attributes.get("SourceFile")
        return f"{self.name.rpartition('/')[0]}/{file_name}".lstrip("/") if file_name else None

    @property
    def is_synthetic(self) -> bool:
        return bool(self.flags & _ACC_SYNTHETIC)


def parse_class_file(content: bytes) -> ClassFile:
    try:
        return _ClassParser(content).parse_class()
    except (struct.error, LookupError, ValueError, RecursionError) as error:
        raise NotComparableError("A class file is malformed, or its format is not supported.") from error


class _ClassParser:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._offset = 0
        self._pool: list[tuple[int, bytes]] = [(0, b"")]  # the tag and the data of each entry
        self._constants: dict[int, object] = {0: None}
        self._bootstrap_methods: list[list[int]] = []

    def parse_class(self) -> ClassFile:
        if self._read_bytes(4) != b"\xca\xfe\xba\xbe":
            raise ValueError("The magic number is wrong")
        version = self._read_bytes(4)
        self._read_pool()
        self._read_bootstrap_methods()
        flags, name_index = self._read_integer(), int.from_bytes(self._pool[self._read_integer()][1])
        supertypes = self._read_constant(), self._read_list(self._read_constant)
        members = self._read_list(self._read_member) + self._read_list(self._read_member)
        attributes = self._read_attributes()
        attributes.pop("BootstrapMethods", None)  # Each instruction that uses an entry contains it.
        return ClassFile(str(self._resolve_constant(name_index)), flags, supertypes, version, attributes, members)

    def _read_bytes(self, size: int) -> bytes:
        self._offset += size
        if self._offset > len(self._content):
            raise ValueError("The class file is truncated")
        return self._content[self._offset - size : self._offset]

    def _read_integer(self, size: int = 2) -> int:
        return int.from_bytes(self._read_bytes(size))

    def _read_list[T](self, read_item: Callable[[], T], count_size: int = 2) -> list[T]:
        return [read_item() for _ in range(self._read_integer(count_size))]

    def _read_constant(self) -> object:
        return self._resolve_constant(self._read_integer())

    def _read_pool(self) -> None:
        entry_count = self._read_integer()
        while len(self._pool) < entry_count:
            tag = self._read_integer(1)
            if tag == _UTF8_TAG:
                size = self._read_integer()
            else:
                size = 3 if tag == _METHOD_HANDLE_TAG else _LITERAL_SIZES.get(tag) or 2 * _REFERENCE_COUNTS[tag]
            self._pool += [(tag, self._read_bytes(size))] * (2 if tag in _WIDE_TAGS else 1)

    def _read_bootstrap_methods(self) -> None:
        """Read the table that dynamic constants refer to, which is at the end of the file."""
        pool_end = self._offset
        self._read_bytes(6)
        self._read_list(self._read_integer)
        for _ in ("fields", "methods"):
            self._read_list(lambda: (self._read_bytes(6), self._read_list(self._skip_attribute)))
        for name, start_offset in self._read_list(self._skip_attribute):
            if name == "BootstrapMethods":
                self._offset = start_offset
                self._bootstrap_methods = self._read_list(
                    lambda: [self._read_integer(), *self._read_list(self._read_integer)]
                )
        self._offset = pool_end

    def _skip_attribute(self) -> tuple[object, int]:
        """Return the name of the next attribute and the offset of its data."""
        name, size = self._read_constant(), self._read_integer(4)
        self._offset += size
        return name, self._offset - size

    def _resolve_constant(self, index: int) -> object:
        if index not in self._constants:
            tag, data = self._pool[index]
            constant: object
            if tag == _UTF8_TAG:
                constant = data.decode(errors="surrogateescape")
            elif tag in _LITERAL_SIZES:
                constant = tag, data
            elif tag == _METHOD_HANDLE_TAG:
                constant = tag, data[0], self._resolve_constant(int.from_bytes(data[1:]))
            else:
                indexes = list(struct.unpack(f">{len(data) // 2}H", data))
                if tag in _DYNAMIC_TAGS:
                    indexes[:1] = self._bootstrap_methods[indexes[0]]
                constant = tag, *map(self._resolve_constant, indexes)
            self._constants[index] = constant
        return self._constants[index]

    def _read_member(self) -> Member:
        flags, name, descriptor = self._read_integer(), str(self._read_constant()), str(self._read_constant())
        self._line_numbers: set[int] = set()
        attributes = self._read_attributes()
        code = attributes.pop("Code", None)
        return Member(name, descriptor, flags, attributes, code, frozenset(self._line_numbers))

    def _read_attributes(self, ignored_names: frozenset[str] = frozenset()) -> _Attributes:
        attributes: _Attributes = {}
        for _ in range(self._read_integer()):
            name, size = str(self._read_constant()), self._read_integer(4)
            end_offset = self._offset + size
            if name == "LineNumberTable":
                self._line_numbers.update(self._read_list(lambda: self._read_integer(4) & 0xFFFF))
            elif name in ignored_names:
                self._offset = end_offset
            elif name not in attributes:
                attributes[name] = self._read_attribute(name, size)
            if self._offset != end_offset:
                raise ValueError(f"The attribute {name} is repeated, or its size is wrong")
        return attributes

    def _read_attribute(self, name: str, size: int) -> object:
        match name:
            case "Code":
                return self._read_code()
            case "ConstantValue" | "Signature" | "SourceFile" | "NestHost":
                return self._read_constant()
            case "Exceptions" | "NestMembers" | "PermittedSubclasses":
                return self._read_list(self._read_constant)
            case "EnclosingMethod":
                return self._read_constant(), self._read_constant()
            case "InnerClasses":
                return self._read_list(lambda: ([self._read_constant() for _ in range(3)], self._read_integer()))
            case "MethodParameters":
                return self._read_list(lambda: (self._read_constant(), self._read_integer()), 1)
            case "Record":
                return self._read_list(lambda: (self._read_constant(), self._read_constant(), self._read_attributes()))
            case "AnnotationDefault":
                return self._read_element_value()
            case "RuntimeVisibleAnnotations" | "RuntimeInvisibleAnnotations":
                return self._read_list(self._read_annotation)
            case "RuntimeVisibleParameterAnnotations" | "RuntimeInvisibleParameterAnnotations":
                return self._read_list(lambda: self._read_list(self._read_annotation), 1)
            case "RuntimeVisibleTypeAnnotations" | "RuntimeInvisibleTypeAnnotations":
                return self._read_list(self._read_type_annotation)
        # An unknown attribute may contain indexes, so it is equal only if the constant pool is equal too.
        return self._read_bytes(size), self._pool if size else None

    def _read_code(self) -> object:
        self._read_bytes(4)  # `max_stack` and `max_locals` follow from the instructions.
        code = self._read_bytes(self._read_integer(4))
        instructions, indexes_by_offset = decode_instructions(code, self._resolve_constant)
        exception_handlers = self._read_list(
            lambda: ([indexes_by_offset[self._read_integer()] for _ in range(3)], self._read_constant())
        )
        return instructions, exception_handlers, self._read_attributes(_IGNORED_CODE_ATTRIBUTES)

    def _read_annotation(self) -> object:
        return self._read_constant(), self._read_list(lambda: (self._read_constant(), self._read_element_value()))

    def _read_type_annotation(self) -> object:
        target_type = self._read_integer(1)
        target_info = self._read_bytes(_TARGET_SIZES[target_type])
        return target_type, target_info, self._read_list(self._read_integer, 1), self._read_annotation()

    def _read_element_value(self) -> object:
        match tag := self._read_bytes(1):
            case b"e":
                return tag, self._read_constant(), self._read_constant()
            case b"@":
                return tag, self._read_annotation()
            case b"[":
                return tag, self._read_list(self._read_element_value)
        return tag, self._read_constant()
