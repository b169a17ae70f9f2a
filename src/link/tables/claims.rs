// SPDX-License-Identifier: GPL-2.0

//! Who uses which bytes. The kernel writes to much of what the tables point to, so something that
//! is sound when it is checked stays so only if nothing else lies in the same place.

use super::Record;
use crate::base::prelude::*;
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

/// A use of some of the module's data. It is small because a large module has tens of thousands.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Claim {
    start: u64,
    size: u32,
    /// Its place in [`Claims::purposes`].
    purpose: u16,
    sharing: Sharing,
}

impl Claim {
    fn end(self) -> u64 {
        self.start.saturating_add(self.size.into())
    }
}

/// Two uses of the same bytes.
pub(super) struct Clash {
    pub(super) address: u64,
    pub(super) purposes: [&'static str; 2],
}

/// The uses that have been seen so far.
#[derive(Default)]
pub(super) struct Claims {
    all: Buffer<Claim>,
    /// What the kernel uses something as. There are a few dozen.
    purposes: Buffer<&'static str>,
}

impl Claims {
    /// Records that the kernel uses `record` as `what`.
    pub(super) fn add(
        &mut self,
        record: Record<'_>,
        what: &'static str,
        sharing: Sharing,
    ) -> Result {
        let known = self.purposes.iter().rposition(|&known| known == what);
        let claim = Claim {
            start: record.address,
            // No area has 2 GiB.
            size: record.bytes.len() as u32,
            purpose: known.unwrap_or(self.purposes.len()) as u16,
            sharing,
        };
        if known.is_none() {
            self.purposes.push(what)?;
        }
        let is_repeat = sharing != Sharing::Never && self.all.last() == Some(&claim);
        if claim.size == 0 || is_repeat {
            return Ok(());
        }
        self.all.push(claim)
    }

    /// The first two uses that exclude each other.
    pub(super) fn clash(&mut self) -> Result<Option<Clash>> {
        sort_by_key(&mut self.all, |claim| claim.start)?;
        let purpose = |claim: Claim| self.purposes.get(usize::from(claim.purpose)).copied();
        Ok(first_clash(&self.all).map(|(one, other)| Clash {
            address: other.start,
            purposes: [one, other].map(|claim| purpose(claim).unwrap_or_default()),
        }))
    }
}

fn first_clash(claims: &[Claim]) -> Option<(Claim, Claim)> {
    let (&(mut furthest), rest) = claims.split_first()?;
    for &claim in rest {
        let may_overlap = match claim.sharing {
            Sharing::Never => false,
            Sharing::Whole => claim == furthest,
            Sharing::Freely => furthest.sharing == Sharing::Freely,
        };
        if claim.start < furthest.end() && !may_overlap {
            return Some((furthest, claim));
        }
        if claim.end() > furthest.end() {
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
