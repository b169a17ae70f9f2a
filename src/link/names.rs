// SPDX-License-Identifier: GPL-2.0

//! Finding names: exactly, in a hash index, or nearly, to suggest a spelling.

use crate::base::prelude::*;

/// A hash index from names to small numbers. It keeps no names, so a lookup yields candidates.
///
/// It is for the kernel's own names. A file could choose its names to collide, so those are sorted.
pub struct NameIndex {
    /// Each is a number plus one, or zero where free. At least half are free.
    slots: Buffer<u32>,
}

impl NameIndex {
    /// Indexes at most `capacity` of the `entries`.
    pub fn new<'a>(
        capacity: usize,
        entries: impl Iterator<Item = (&'a [u8], u32)>,
    ) -> Result<Self> {
        let mut slots = Buffer::filled(0, (2 * capacity + 1).next_power_of_two())?;
        for (name, number) in entries.take(capacity) {
            let free = probes(name, slots.len()).find(|&at| slots.get(at) == Some(&0));
            if let Some(slot) = free.and_then(|at| slots.get_mut(at)) {
                *slot = number.saturating_add(1);
            }
        }
        Ok(Self { slots })
    }

    /// The numbers of the entries that may be called `name`, the earliest first.
    #[inline]
    pub fn candidates(&self, name: &[u8]) -> impl Iterator<Item = u32> + '_ {
        probes(name, self.slots.len()).map_while(|at| self.slots.get(at)?.checked_sub(1))
    }
}

/// Where to look for `name` among a power of two of slots.
#[inline]
fn probes(name: &[u8], slots: usize) -> impl Iterator<Item = usize> {
    const FNV_PRIME: u32 = 0x0100_0193;
    let hash = name.iter().fold(0x811c_9dc5_u32, |hash, &byte| {
        (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME)
    });
    (hash as usize..).map(move |at| at & (slots - 1))
}

/// Longer names are mangled ones, which nobody types.
const MAX_TYPED_LEN: usize = 63;

/// Keeps, of the names that it is offered, the one most likely meant by a misspelt one.
pub struct Nearest<'a> {
    wanted: &'a [u8],
    best: Option<&'a [u8]>,
    /// What a name's distance must be below to become `best`.
    bound: usize,
}

impl<'a> Nearest<'a> {
    /// Starts a search for names like `wanted`.
    pub fn new(wanted: &'a [u8]) -> Self {
        Self {
            wanted,
            best: None,
            bound: (wanted.len() / 4).clamp(2, 4) + 1,
        }
    }

    /// Considers `name`.
    pub fn offer(&mut self, name: &'a [u8]) {
        if name.len() > MAX_TYPED_LEN || name.len().abs_diff(self.wanted.len()) >= self.bound {
            return;
        }
        if let Some(distance) = self.distance_within_bound(name) {
            self.best = Some(name);
            self.bound = distance;
        }
    }

    /// The nearest name, if any was near.
    pub fn best(&self) -> Option<&'a [u8]> {
        self.best
    }

    /// Levenshtein's distance, one row at a time.
    fn distance_within_bound(&self, name: &[u8]) -> Option<usize> {
        let mut row: [usize; MAX_TYPED_LEN] = core::array::from_fn(|column| column + 1);
        let mut left = name.len();
        for (line, wanted) in self.wanted.iter().enumerate() {
            let mut diagonal = line;
            left = line + 1;
            let mut least = left;
            for (cell, offered) in row.iter_mut().zip(name) {
                left = (diagonal + usize::from(wanted != offered)).min(left.min(*cell) + 1);
                diagonal = core::mem::replace(cell, left);
                least = least.min(left);
            }
            if least >= self.bound {
                return None;
            }
        }
        (left < self.bound).then_some(left)
    }
}
