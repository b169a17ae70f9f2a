// SPDX-License-Identifier: GPL-2.0

//! Sorting, for a kernel: no recursion, a small stack frame, no path that panics.
//!
//! `core`'s sorts have all three, and objtool cannot follow them. This is a natural merge sort,
//! which also suits a linker's tables: they are a few runs that are sorted already.

use crate::base::buffer::Buffer;
use crate::base::fault::Result;

/// Runs shorter than this are not worth merging, and are lengthened by insertion first.
const MIN_RUN: usize = 8;

/// Sorts `items`.
pub fn sort<T: Copy + Ord>(items: &mut [T]) -> Result {
    sort_by_key(items, |&item| item)
}

/// Sorts `items` by `key`. Those with equal keys keep their order.
pub fn sort_by_key<T: Copy, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) -> Result {
    let is_less = |one: &T, other: &T| key(one) < key(other);
    let mut start = 0;
    let mut ends = Buffer::new();
    while start < items.len() {
        start += make_run(items.get_mut(start..).unwrap_or_default(), is_less);
        if start == items.len() && ends.is_empty() {
            return Ok(());
        }
        ends.push(start)?;
    }
    let mut scratch = Buffer::new();
    while ends.len() > 1 {
        let (mut start, mut kept) = (0, 0);
        while let Some(&middle) = ends.get(2 * kept) {
            let end = ends.get(2 * kept + 1).copied().unwrap_or(middle);
            let both = items.get_mut(start..end).unwrap_or_default();
            merge(both, middle - start, &mut scratch, is_less)?;
            if let Some(slot) = ends.get_mut(kept) {
                *slot = end;
            }
            (start, kept) = (end, kept + 1);
        }
        ends.truncate(kept);
    }
    Ok(())
}

/// Leaves a sorted run at the start of `items`, and returns its length.
fn make_run<T: Copy>(items: &mut [T], is_less: impl Fn(&T, &T) -> bool) -> usize {
    let mut len = 1;
    while let Some([.., last, next]) = items.get(..=len) {
        if is_less(next, last) {
            if len >= MIN_RUN {
                break;
            }
            let mut unsorted = items.get_mut(..=len).unwrap_or_default();
            while let [.., before, item] = unsorted {
                if !is_less(item, before) {
                    break;
                }
                core::mem::swap(item, before);
                unsorted = unsorted.split_last_mut().map_or(&mut [], |(_, rest)| rest);
            }
        }
        len += 1;
    }
    len
}

/// Merges the runs before and after `middle`.
fn merge<T: Copy>(
    items: &mut [T],
    middle: usize,
    scratch: &mut Buffer<T>,
    is_less: impl Fn(&T, &T) -> bool,
) -> Result {
    let Some((left, [first, ..])) = items.split_at_checked(middle) else {
        return Ok(());
    };
    // What precedes all of the second run is in its place.
    let mut to = left.partition_point(|item| !is_less(first, item));
    scratch.truncate(0);
    scratch.extend_from_slice(left.get(to..).unwrap_or_default())?;
    let (mut left, mut right) = (&**scratch, middle);
    while let [from_left, rest @ ..] = left {
        let next = match items.get(right) {
            Some(&from_right) if is_less(&from_right, from_left) => {
                right += 1;
                from_right
            }
            _ => {
                left = rest;
                *from_left
            }
        };
        if let Some(slot) = items.get_mut(to) {
            *slot = next;
        }
        to += 1;
    }
    Ok(())
}
