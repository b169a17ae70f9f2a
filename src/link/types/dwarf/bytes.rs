// SPDX-License-Identifier: GPL-2.0

//! DWARF's encodings of numbers and strings.

use crate::base::text::until_nul;
use crate::link::elf::format::index;

/// The bytes that are still to be read. A read that would pass their end gives nothing.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a>(pub(super) &'a [u8]);

impl Bytes<'_> {
    #[inline]
    pub(super) fn skip(&mut self, len: u64) -> Option<()> {
        self.0 = self.0.get(index(len)..)?;
        Some(())
    }

    /// A little-endian number of `N` bytes, which are at most eight.
    #[inline]
    pub(super) fn fixed<const N: usize>(&mut self) -> Option<u64> {
        let (bytes, rest) = self.0.split_first_chunk::<N>()?;
        self.0 = rest;
        let mut word = [0; 8];
        *word.first_chunk_mut()? = *bytes;
        Some(u64::from_le_bytes(word))
    }

    /// An unsigned LEB128.
    #[inline]
    pub(super) fn unsigned(&mut self) -> Option<u64> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Some(u64::from(*byte));
        }
        Some(self.leb128()?.0)
    }

    /// A signed LEB128, in two's complement.
    pub(super) fn signed(&mut self) -> Option<u64> {
        let (value, bits) = self.leb128()?;
        let unused = u64::BITS.saturating_sub(bits);
        Some(((value << unused) as i64 >> unused) as u64)
    }

    /// The low 64 bits of a LEB128 of up to 128, and how many it has.
    fn leb128(&mut self) -> Option<(u64, u32)> {
        let mut value = 0;
        for shift in (0..u128::BITS).step_by(7) {
            let byte = self.fixed::<1>()?;
            value |= (byte & 0x7f).checked_shl(shift).unwrap_or(0);
            if byte < 0x80 {
                return Some((value, shift + 7));
            }
        }
        None
    }

    /// Skips a string and its NUL.
    pub(super) fn skip_string(&mut self) -> Option<()> {
        self.skip(until_nul(self.0).len() as u64 + 1)
    }
}
