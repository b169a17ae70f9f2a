// SPDX-License-Identifier: GPL-2.0

//! The pairs of types that a walk has met, and the bound on its work.

use super::graph::Id;
use crate::base::buffer::Buffer;
use crate::base::fault::{fault, Fault, Result};

const FIRST_SLOTS: usize = 64;
const GROWTH: usize = 4;

/// How many more steps a walk may take.
pub(super) struct Allowance(pub(super) usize);

impl Allowance {
    #[inline]
    pub(super) fn spend(&mut self, steps: usize) -> Result {
        self.0 = self.0.checked_sub(steps).ok_or_else(Self::exhausted)?;
        Ok(())
    }

    #[cold]
    fn exhausted() -> Fault {
        fault!(
            BAD_DEBUG_DATA,
            "the types form a loop, or take too many steps to compare for their size"
        )
    }
}

/// A hash set. A file can choose ids that collide, so each probe counts as a step.
#[derive(Default)]
pub(super) struct Pairs {
    /// None, or a power of two, of which at least half are free. A free one holds two `void`s.
    slots: Buffer<u64>,
    len: usize,
}

impl Pairs {
    /// Adds a pair, and returns whether it is new. Two `void`s never are.
    #[inline]
    pub(super) fn insert(&mut self, ids: [Id; 2], allowance: &mut Allowance) -> Result<bool> {
        if 2 * self.len >= self.slots.len() {
            self.grow(allowance)?;
        }
        let key = key(ids);
        let slot = slot(&mut self.slots, key, allowance)?;
        let is_new = core::mem::replace(slot, key) != key;
        self.len += usize::from(is_new);
        Ok(is_new)
    }

    pub(super) fn contains(&mut self, ids: [Id; 2], allowance: &mut Allowance) -> Result<bool> {
        let key = key(ids);
        Ok(self.len > 0 && *slot(&mut self.slots, key, allowance)? == key)
    }

    #[cold]
    fn grow(&mut self, allowance: &mut Allowance) -> Result {
        let mut slots = Buffer::filled(0, FIRST_SLOTS.max(GROWTH * self.slots.len()))?;
        for &key in self.slots.iter().filter(|&&key| key != 0) {
            *slot(&mut slots, key, allowance)? = key;
        }
        self.slots = slots;
        Ok(())
    }
}

#[inline]
fn key([left, right]: [Id; 2]) -> u64 {
    (u64::from(left) << 32) | u64::from(right)
}

/// The slot that holds `key`, or else the free one for it.
#[inline]
fn slot<'s>(slots: &'s mut [u64], key: u64, allowance: &mut Allowance) -> Result<&'s mut u64> {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mask = slots.len().wrapping_sub(1);
    let mut at = (key.wrapping_mul(GOLDEN_RATIO) >> 32) as usize & mask;
    while slots.get(at).is_some_and(|&held| held != key && held != 0) {
        allowance.spend(1)?;
        at = (at + 1) & mask;
    }
    slots.get_mut(at).ok_or_else(Fault::out_of_memory)
}
