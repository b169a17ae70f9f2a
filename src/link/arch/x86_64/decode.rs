// SPDX-License-Identifier: GPL-2.0

//! The length of an instruction in 64-bit mode, from the opcode maps of Intel's manual.

/// No instruction is longer.
const MAX_LEN: usize = 15;

/// What the patcher cares about in an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Instruction {
    pub(super) len: usize,
    /// The distance from its end that it jumps, if that is held in a single byte.
    pub(super) short_jump: Option<i8>,
    /// Whether it calls or jumps through a register or through memory.
    pub(super) is_indirect_branch: bool,
}

/// Whether an opcode has a ModRM byte, and the size of the constant that ends it.
type Operands = (bool, usize);

#[derive(Default)]
struct Prefixes {
    short_operand: bool,
    short_address: bool,
    wide: bool,
}

/// The instruction that `code` begins with, unless it is invalid or cut short.
pub(super) fn decode(code: &[u8]) -> Option<Instruction> {
    let code = code.get(..MAX_LEN).unwrap_or(code);
    let mut prefixes = Prefixes::default();
    let mut rest = code;
    while let [prefix @ (0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3), after @ ..] =
        rest
    {
        prefixes.short_operand |= *prefix == 0x66;
        prefixes.short_address |= *prefix == 0x67;
        rest = after;
    }
    if let [rex @ 0x40..=0x4f, after @ ..] = rest {
        prefixes.wide = rex & 8 != 0;
        rest = after;
    }
    let short_jump = match *rest {
        [0x70..=0x7f | 0xeb, distance, ..] => Some(distance as i8),
        // Processors disagree on the size of these.
        [0xe8 | 0xe9, ..] | [0x0f, 0x80..=0x8f, ..] if prefixes.short_operand => return None,
        _ => None,
    };
    let is_indirect_branch =
        matches!(*rest, [0xff, modrm, ..] if matches!((modrm >> 3) & 7, 2..=5));
    let ((has_modrm, constant), rest) = match rest {
        [0x0f, 0x38, _, rest @ ..] => (escaped(2, 0)?, rest),
        [0x0f, 0x3a, _, rest @ ..] => (escaped(3, 0)?, rest),
        [0x0f, opcode, rest @ ..] | [0xc5, _, opcode, rest @ ..] => (escaped(1, *opcode)?, rest),
        [0xc4, map, _, opcode, rest @ ..] => (escaped(map & 0x1f, *opcode)?, rest),
        [0x62, map, _, _, opcode, rest @ ..] => (escaped(map & 7, *opcode)?, rest),
        [opcode, rest @ ..] => (plain(*opcode, rest.first(), &prefixes)?, rest),
        [] => return None,
    };
    let memory = if has_modrm { modrm_len(rest)? } else { 0 };
    let len = code.len() - rest.get(memory + constant..)?.len();
    Some(Instruction {
        len,
        short_jump,
        is_indirect_branch,
    })
}

fn plain(opcode: u8, modrm: Option<&u8>, prefixes: &Prefixes) -> Option<Operands> {
    let word = if prefixes.short_operand && !prefixes.wide {
        2
    } else {
        4
    };
    let is_test = modrm.is_some_and(|modrm| modrm & 0x30 == 0);
    Some(match opcode {
        0x00..=0x3f => match opcode & 7 {
            0..=3 => (true, 0),
            4 => (false, 1),
            5 => (false, word),
            _ => return None,
        },
        0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 | 0xc6 => (true, 1),
        0x69 | 0x81 | 0xc7 => (true, word),
        0xf6 if is_test => (true, 1),
        0xf7 if is_test => (true, word),
        0x63 | 0x84..=0x8f | 0xd0..=0xd3 | 0xd8..=0xdf | 0xf6 | 0xf7 | 0xfe | 0xff => (true, 0),
        0x6a | 0x70..=0x7f | 0xa8 | 0xb0..=0xb7 | 0xcd | 0xe0..=0xe7 | 0xeb => (false, 1),
        0xc2 | 0xca => (false, 2),
        0xc8 => (false, 3),
        0xb8..=0xbf if prefixes.wide => (false, 8),
        0x68 | 0xa9 | 0xb8..=0xbf | 0xe8 | 0xe9 => (false, word),
        0xa0..=0xa3 => (false, if prefixes.short_address { 4 } else { 8 }),
        0x50..=0x5f | 0x6c..=0x6f | 0x90..=0x99 | 0x9b..=0x9f | 0xa4..=0xa7 | 0xaa..=0xaf => {
            (false, 0)
        }
        0xc3 | 0xc9 | 0xcb | 0xcc | 0xcf | 0xd6 | 0xd7 | 0xec..=0xef | 0xf1 | 0xf4 | 0xf5 => {
            (false, 0)
        }
        0xf8..=0xfd => (false, 0),
        _ => return None,
    })
}

/// The operands of an `opcode` in the `map` that follows 0F (1), 0F 38 (2) or 0F 3A (3).
fn escaped(map: u8, opcode: u8) -> Option<Operands> {
    Some(match (map, opcode) {
        (1, 0x04 | 0x0a | 0x0c | 0x24..=0x27 | 0x38..=0x3f) => return None,
        (1, 0x05..=0x0b | 0x0e | 0x30..=0x37 | 0x77 | 0xa0..=0xa2 | 0xa8..=0xaa | 0xc8..=0xcf) => {
            (false, 0)
        }
        (1, 0x80..=0x8f) => (false, 4),
        (1, 0x0f | 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6) | (3, _) => (true, 1),
        (1 | 2, _) => (true, 0),
        _ => return None,
    })
}

/// The size of the ModRM byte that `bytes` begin with, its SIB byte and its displacement.
fn modrm_len(bytes: &[u8]) -> Option<usize> {
    let modrm = bytes.first()?;
    let (mode, has_sib) = (modrm >> 6, modrm & 7 == 4);
    if mode == 3 {
        return Some(1);
    }
    let base = if has_sib { bytes.get(1)? } else { modrm } & 7;
    let displacement = match (mode, base) {
        (0, 5) | (2, _) => 4,
        (1, _) => 1,
        _ => 0,
    };
    Some(1 + usize::from(has_sib) + displacement)
}
