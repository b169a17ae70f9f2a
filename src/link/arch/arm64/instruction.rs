// SPDX-License-Identifier: GPL-2.0

//! The few A64 instructions that a loader reads or writes.

/// The size of every instruction.
pub(super) const SIZE: usize = size_of::<u32>();
/// What `ADRP` counts in, whatever the size of the kernel's pages.
pub(super) const PAGE: u64 = 1 << 12;

pub(super) const NOP: u32 = 0xd503_201f;
pub(super) const B: u32 = 0x1400_0000;
pub(super) const ADR: u32 = 0x1000_0000;
pub(super) const ADRP: u32 = 0x9000_0000;
/// The bits that tell `ADR` and `ADRP` from each other and from the rest.
pub(super) const ADR_MASK: u32 = 0x9f00_0000;

/// An immediate operand.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    /// So many bits, from this one of the instruction upwards.
    Plain { bits: u32, at: u32 },
    /// The 21 bits of `ADR` and `ADRP`, which are in two parts.
    Address,
}

/// Of `B` and `BL`.
pub(super) const IMM26: Operand = Operand::Plain { bits: 26, at: 0 };
/// Of conditional branches and of loads from a literal.
pub(super) const IMM19: Operand = Operand::Plain { bits: 19, at: 5 };
/// Of `MOVZ`, `MOVN` and `MOVK`.
pub(super) const IMM16: Operand = Operand::Plain { bits: 16, at: 5 };
/// Of `TBZ` and `TBNZ`.
pub(super) const IMM14: Operand = Operand::Plain { bits: 14, at: 5 };
/// Of `ADD`, and of loads and stores.
pub(super) const IMM12: Operand = Operand::Plain { bits: 12, at: 10 };

impl Operand {
    /// `word` with the low bits of `value` as this operand.
    #[inline(always)]
    pub(super) fn set(self, word: u32, value: i64) -> u32 {
        let put = |word: u32, value: i64, bits: u32, at: u32| {
            let mask = ((1 << bits) - 1) << at;
            (word & !mask) | (((value as u32) << at) & mask)
        };
        match self {
            Self::Plain { bits, at } => put(word, value, bits, at),
            Self::Address => put(put(word, value, 2, 29), value >> 2, 19, 5),
        }
    }

    /// The same, if the CPU gets all of `value` back when it extends the operand's sign.
    #[inline(always)]
    pub(super) fn set_signed(self, word: u32, value: i64) -> Option<u32> {
        let bits = match self {
            Self::Plain { bits, .. } => bits,
            Self::Address => 21,
        };
        matches!(value >> (bits - 1), 0 | -1).then(|| self.set(word, value))
    }

    /// `word` at `place`, with the number of instructions from there to `target` as this operand.
    #[inline(always)]
    pub(super) fn aim(self, word: u32, place: u64, target: u64) -> Option<u32> {
        let distance = target.wrapping_sub(place) as i64;
        self.set_signed(word, distance >> 2)
            .filter(|_| distance % SIZE as i64 == 0)
    }
}

/// The number of pages from that of `place` to that of `target`.
#[inline(always)]
pub(super) fn pages(place: u64, target: u64) -> i64 {
    (target & !(PAGE - 1)).wrapping_sub(place & !(PAGE - 1)) as i64 >> PAGE.ilog2()
}

/// The operand and the target of the instruction `word` at `place`, if it is a direct branch.
pub(super) fn branch(word: u32, place: u64) -> Option<(Operand, u64)> {
    let (operand, distance) = match word >> 24 {
        // B and BL.
        0x14..=0x17 | 0x94..=0x97 => (IMM26, (word << 6) as i32 >> 6),
        // CBZ, CBNZ and B.cond.
        0x34 | 0x35 | 0xb4 | 0xb5 | 0x54 => (IMM19, (word << 8) as i32 >> 13),
        // TBZ and TBNZ.
        0x36 | 0x37 | 0xb6 | 0xb7 => (IMM14, (word << 13) as i32 >> 18),
        _ => return None,
    };
    Some((operand, place.wrapping_add_signed(i64::from(distance) << 2)))
}

/// The page that the instruction `word` at `place` yields, if it is an `ADRP`.
pub(super) fn page_of(word: u32, place: u64) -> Option<u64> {
    let pages = (((word << 8) as i32 >> 13) << 2) | ((word >> 29) & 3) as i32;
    let page = (place & !(PAGE - 1)).wrapping_add_signed(i64::from(pages) * PAGE as i64);
    (word & ADR_MASK == ADRP).then_some(page)
}

/// Whether `word` is an `ADR`, or a load or prefetch from an address that is relative to its own.
pub(super) fn uses_literal(word: u32) -> bool {
    word & ADR_MASK == ADR || word & 0x3b00_0000 == 0x1800_0000
}

/// The instructions in `code`.
#[inline]
pub(super) fn words(code: &[u8]) -> impl Iterator<Item = u32> + '_ {
    let chunks = code.chunks_exact(SIZE).filter_map(<[u8]>::first_chunk);
    chunks.map(|&bytes| u32::from_le_bytes(bytes))
}
