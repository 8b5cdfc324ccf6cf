"""Decodes JVM instructions into a form that does not depend on the order of the constant pool (JVMS chapter 6)."""

import struct
from collections.abc import Callable

_LDC, _LDC_W, _IINC, _TABLESWITCH, _LOOKUPSWITCH, _WIDE = 0x12, 0x13, 0x84, 0xAA, 0xAB, 0xC4
_LAST_OPCODE = 0xC9
# Each table maps an opcode to the total size of its operands. Other instructions have no operand.
_LITERAL_OPERAND_SIZES = dict.fromkeys((0x10, *range(0x15, 0x1A), *range(0x36, 0x3B), 0xA9, 0xBC), 1) | {
    0x11: 2,
    _IINC: 2,
}
_CONSTANT_OPERAND_SIZES = dict.fromkeys((_LDC_W, 0x14, *range(0xB2, 0xB9), 0xBB, 0xBD, 0xC0, 0xC1), 2) | {
    _LDC: 1,
    0xB9: 4,
    0xBA: 4,
    0xC5: 3,
}
_BRANCH_OPERAND_SIZES = dict.fromkeys((*range(0x99, 0xA9), 0xC6, 0xC7), 2) | {0xC8: 4, 0xC9: 4}


def decode_instructions(code: bytes, resolve_constant: Callable[[int], object]) -> tuple[list[object], dict[int, int]]:
    """Return the instructions of `code`, and the index of the instruction at each byte offset.

    Branch targets become instruction indexes, because `ldc` grows by a byte when its constant's index exceeds 255.
    """
    instructions: list[tuple[int, object, list[int]]] = []  # the opcode, the operands and the target offsets
    indexes_by_offset = {}
    offset = 0
    while offset < len(code):
        indexes_by_offset[offset] = len(instructions)
        opcode, operand_offset = code[offset], offset + 1
        operands: object = None
        jumps: list[int] = []
        if size := _CONSTANT_OPERAND_SIZES.get(opcode):
            data = code[operand_offset : operand_offset + size]
            operands = resolve_constant(int.from_bytes(data[:2])), data[2:]
        elif size := _BRANCH_OPERAND_SIZES.get(opcode):
            jumps = [int.from_bytes(code[operand_offset : operand_offset + size], signed=True)]
        elif opcode in (_TABLESWITCH, _LOOKUPSWITCH):
            operands, jumps, size = _decode_switch(code, offset)
        elif opcode <= _LAST_OPCODE:
            wide_size = 5 if opcode == _WIDE and code[operand_offset] == _IINC else 3
            size = wide_size if opcode == _WIDE else _LITERAL_OPERAND_SIZES.get(opcode, 0)
            operands = code[operand_offset : operand_offset + size]
        else:
            raise ValueError(f"Unknown opcode {opcode}")
        instructions.append((_LDC if opcode == _LDC_W else opcode, operands, [offset + jump for jump in jumps]))
        offset = operand_offset + size
    indexes_by_offset[len(code)] = len(instructions)
    return [
        (opcode, operands, [indexes_by_offset[target] for target in targets])
        for opcode, operands, targets in instructions
    ], indexes_by_offset


def _decode_switch(code: bytes, offset: int) -> tuple[object, list[int], int]:
    """Return the keys, the relative jumps and the operand size of the switch instruction at `offset`."""
    table_offset = offset + 4 - offset % 4
    if code[offset] == _TABLESWITCH:
        low_key, high_key = struct.unpack_from(">ii", code, table_offset + 4)
        table = struct.unpack_from(f">{high_key - low_key + 4}i", code, table_offset)
        keys, jumps = table[1:3], table[3:]
    else:
        (pair_count,) = struct.unpack_from(">i", code, table_offset + 4)
        table = struct.unpack_from(f">{2 * pair_count + 2}i", code, table_offset)
        keys, jumps = table[2::2], table[3::2]
    return keys, [table[0], *jumps], table_offset + 4 * len(table) - offset - 1
