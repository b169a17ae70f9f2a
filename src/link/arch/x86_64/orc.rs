// SPDX-License-Identifier: GPL-2.0

//! The ORC unwinder's tables, which it searches by bisection.
//!
//! objtool leaves one sorted run for each section of code, and that of `.text` is nearly all of a
//! table. So only the other entries are taken out and sorted, and then merged back in place.

use crate::base::prelude::*;
use crate::link::{Image, Layout, Target};
use core::ops::Range;
use zerocopy::little_endian::I32;
use zerocopy::FromBytes;

/// The type of an entry that only ends the one before it.
const UNDEFINED: u64 = 0;

/// Sorts `.orc_unwind_ip`, the self-relative addresses, and `.orc_unwind` along with it.
pub(super) fn sort_tables(
    target: &Target<'_>,
    layout: &Layout<'_>,
    image: &mut Image<'_>,
) -> Result {
    let abi = target.abi.orc_entry;
    let spans = (layout.span(b".orc_unwind_ip"), layout.span(b".orc_unwind"));
    let (true, (Some(ips), Some(entries))) = (abi.size > 0, spans) else {
        return Ok(());
    };
    ensure!(
        abi.size <= size_of::<u64>(),
        BAD_BTF,
        "the kernel's ORC entries are larger than a word"
    );
    let count = ips.size / size_of::<I32>();
    ensure!(
        ips.size == count * size_of::<I32>() && entries.size == count * abi.size,
        BAD_SECTION,
        ".orc_unwind_ip has {} bytes and .orc_unwind {}, which are not as many entries of 4 and {}",
        ips.size,
        entries.size,
        abi.size
    );
    let (ips, entries) = image.pair_mut(ips, entries).ok_or_else(|| {
        fault!(
            BAD_SECTION,
            ".orc_unwind_ip and .orc_unwind are not in the same area"
        )
    })?;
    let mut tables = Tables {
        addresses: <[I32]>::mut_from_bytes(ips).unwrap_or_default(),
        entries,
        entry_size: abi.size,
        kind_mask: abi.kind.mask(),
    };

    for (address, position) in tables.addresses.iter_mut().zip(0_i32..) {
        address.set(address.get().checked_add(4 * position).ok_or_else(|| {
            fault!(
                BAD_SECTION,
                "entry {position} of .orc_unwind_ip points far outside the module"
            )
        })?);
    }
    target.checkpoint()?;
    tables.sort()?;
    for (address, position) in tables.addresses.iter_mut().zip(0_i32..) {
        address.set(address.get().wrapping_sub(4 * position));
    }
    Ok(())
}

/// The two tables, with addresses that are relative to the first one's start.
struct Tables<'t> {
    addresses: &'t mut [I32],
    entries: &'t mut [u8],
    entry_size: usize,
    kind_mask: u64,
}

/// An address and its entry.
#[derive(Clone, Copy)]
struct Row {
    address: i32,
    is_real: bool,
    entry: [u8; size_of::<u64>()],
}

impl Row {
    /// By address, and then a terminator before the entry that replaces it.
    fn order(&self) -> (i32, bool) {
        (self.address, self.is_real)
    }
}

impl Tables<'_> {
    fn sort(&mut self) -> Result {
        let (run, count) = (self.longest_run(), self.addresses.len());
        let mut others = Buffer::with_capacity(count - run.len())?;
        others.extend((0..run.start).chain(run.end..count).map(|at| self.row(at)))?;
        sort_by_key(&mut others, Row::order)?;

        let mut unmerged = run.len();
        self.shift(run, 0);
        for (before, row) in others.iter().enumerate().rev() {
            let place = self.place_of(row, unmerged);
            self.shift(place..unmerged, place + before + 1);
            self.put(place + before, row);
            unmerged = place;
        }
        Ok(())
    }

    fn longest_run(&self) -> Range<usize> {
        let (mut longest, mut start) = (0..0, 0);
        let pairs = self.addresses.iter().zip(self.addresses.iter().skip(1));
        let descents = pairs.zip(1..).filter(|&((one, next), at)| {
            one.get() >= next.get() && self.row(at - 1).order() > self.row(at).order()
        });
        for end in descents.map(|(_, at)| at).chain([self.addresses.len()]) {
            if end - start > longest.len() {
                longest = start..end;
            }
            start = end;
        }
        longest
    }

    /// Where `row` belongs among the first `len`, which are sorted.
    fn place_of(&self, row: &Row, len: usize) -> usize {
        let addresses = self.addresses.get(..len).unwrap_or_default();
        // A terminator goes before all else at its address, and a real entry after.
        addresses.partition_point(|address| (address.get(), false) < row.order())
    }

    fn bytes_of(&self, rows: Range<usize>) -> Range<usize> {
        rows.start * self.entry_size..rows.end * self.entry_size
    }

    fn row(&self, at: usize) -> Row {
        let bytes = self
            .entries
            .get(self.bytes_of(at..at + 1))
            .unwrap_or_default();
        let entry = core::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
        Row {
            address: self.addresses.get(at).map_or(0, |address| address.get()),
            is_real: u64::from_le_bytes(entry) & self.kind_mask != UNDEFINED,
            entry,
        }
    }

    fn put(&mut self, at: usize, row: &Row) {
        if let Some(address) = self.addresses.get_mut(at) {
            address.set(row.address);
        }
        let bytes = self.bytes_of(at..at + 1);
        let bytes = self.entries.get_mut(bytes).unwrap_or_default();
        bytes
            .iter_mut()
            .zip(row.entry)
            .for_each(|(to, from)| *to = from);
    }

    /// Moves `rows`, which are in the tables and fit there from `to` on.
    fn shift(&mut self, rows: Range<usize>, to: usize) {
        if !rows.is_empty() && rows.start != to {
            let bytes = self.bytes_of(rows.clone());
            self.entries.copy_within(bytes, to * self.entry_size);
            self.addresses.copy_within(rows, to);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Tables, I32};
    use alloc::vec::Vec;

    #[test]
    fn any_table_is_sorted_and_keeps_its_rows() {
        let mut state = 1_u32;
        let mut below = |bound: u32| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 8) % bound
        };
        for len in (0..60).cycle().take(5000) {
            // Rising addresses that now and then fall back. An entry is its kind and its number.
            let mut address = 0;
            let row = |number: u32| {
                address = if below(6) == 0 {
                    below(40)
                } else {
                    address + below(3)
                };
                (address as i32 - 20, [below(2) as u8, number as u8])
            };
            let mut rows: Vec<_> = (0..len).map(row).collect();
            let mut addresses: Vec<_> = rows.iter().map(|row| I32::new(row.0)).collect();
            let mut entries: Vec<_> = rows.iter().map(|row| row.1).collect();
            let mut tables = Tables {
                addresses: &mut addresses,
                entries: entries.as_flattened_mut(),
                entry_size: 2,
                kind_mask: 0xff,
            };
            assert!(tables.sort().is_ok());

            let mut sorted: Vec<_> = addresses.iter().map(|a| a.get()).zip(entries).collect();
            assert!(sorted.is_sorted_by_key(|&(address, [kind, _])| (address, kind)));
            sorted.sort_unstable();
            rows.sort_unstable();
            assert_eq!(sorted, rows);
        }
    }
}
