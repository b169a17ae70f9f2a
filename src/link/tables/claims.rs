// SPDX-License-Identifier: GPL-2.0

//! Who uses which bytes. The kernel writes to much of what the tables point to, so something that
//! is sound when it is checked stays so only if nothing else lies in the same place.

use crate::link::buffer::Buffer;
use crate::link::fault::Result;
use core::ops::Range;

/// What other claims may overlap one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    /// None.
    Never,
    /// Those of the same object, which several entries may point to.
    Whole,
    /// Any others of this kind: the kernel keeps no state of its own there.
    Freely,
}

/// A use of some of the module's data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Claim {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) what: &'static str,
    pub(super) sharing: Sharing,
}

/// The first two of the `claims`, which are sorted by their starts, that exclude each other.
pub(super) fn clash(claims: &[Claim]) -> Option<(Claim, Claim)> {
    let (&(mut furthest), rest) = claims.split_first()?;
    for &claim in rest {
        let may_overlap = match claim.sharing {
            Sharing::Never => false,
            Sharing::Whole => claim == furthest,
            Sharing::Freely => furthest.sharing == Sharing::Freely,
        };
        if claim.start < furthest.end && !may_overlap {
            return Some((furthest, claim));
        }
        if claim.end > furthest.end {
            furthest = claim;
        }
    }
    None
}

/// One bit for each byte of the module's code.
pub(super) struct Marks(Buffer<u64>);

impl Marks {
    const BITS: usize = u64::BITS as usize;

    pub(super) fn new(bytes: usize) -> Result<Self> {
        Buffer::filled(0, bytes.div_ceil(Self::BITS)).map(Self)
    }

    /// Whether none of the `bytes` was marked. With `mark`, they all are afterwards.
    #[inline(always)]
    pub(super) fn are_clear(&mut self, mut bytes: Range<usize>, mark: bool) -> bool {
        while !bytes.is_empty() {
            let shift = bytes.start % Self::BITS;
            let count = bytes.len().min(Self::BITS - shift);
            let mask = (u64::MAX >> (Self::BITS - count)) << shift;
            match self.0.get_mut(bytes.start / Self::BITS) {
                Some(word) if *word & mask == 0 => *word |= if mark { mask } else { 0 },
                _ => return false,
            }
            bytes.start += count;
        }
        true
    }
}
