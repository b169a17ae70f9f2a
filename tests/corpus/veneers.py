# SPDX-License-Identifier: GPL-2.0
"""The loaders put arm64's veneers in different orders, so code is compared by where they lead."""

from array import array

OPCODE, LINK, BRANCH = 0xFC000000, 0x80000000, 0x14000000


def signed(value: int, bits: int) -> int:
    return (value & (1 << bits) - 1) - ((value >> bits - 1 & 1) << bits)


def branch_target(word: int, address: int) -> int | None:
    return address + 4 * signed(word, 26) if word & OPCODE & ~LINK == BRANCH else None


def meaning(address: int, first: int, second: int, last: int) -> str:
    if first & 0x9F000000 != 0x90000000:
        return f"{first:#x}, which is no ADRP"
    page = (address >> 12) + signed((first >> 5 & 0x7FFFF) << 2 | first >> 29 & 3, 21)
    then = branch_target(last, address + 8) or last
    return f"x{first & 31} = page {page:#x}, then {second:#x}, then {then:#x}"


def follow(code: bytes, base: int, room: int, size: int) -> tuple[bytes, dict[int, str]]:
    """The code without its room for veneers and the branches' distances there, and for the offset
    of each such branch, what its veneer does."""
    if not size:
        return code, {}
    words, start, detours = array("I", code), (room - base) // 4, {}
    for index in range(start):
        target = branch_target(words[index], base + 4 * index)
        if target and room <= target < room + size:
            at = (target - base) // 4
            detours[4 * index] = meaning(target, *words[at : at + 3])
            words[index] &= OPCODE
    words[start : start + size // 4] = array("I", bytes(size))
    return words.tobytes(), detours
