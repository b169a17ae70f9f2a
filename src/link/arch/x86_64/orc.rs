// SPDX-License-Identifier: GPL-2.0

//! The ORC unwinder's tables, which it searches by bisection.

use crate::link::buffer::Buffer;
use crate::link::elf::format::index;
use crate::link::fault::{ensure, fault, Result};
use crate::link::sort::sort;
use crate::link::{Image, Layout, Target};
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
    let tables = (layout.span(b".orc_unwind_ip"), layout.span(b".orc_unwind"));
    let (true, (Some(ip_span), Some(entry_span))) = (target.config.orc && abi.size > 0, tables)
    else {
        return Ok(());
    };
    ensure!(
        abi.size <= size_of::<u64>(),
        BAD_BTF,
        "the kernel's ORC entries are larger than a word"
    );
    let count = ip_span.size / size_of::<I32>();
    ensure!(
        ip_span.size == count * size_of::<I32>() && entry_span.size == count * abi.size,
        BAD_SECTION,
        ".orc_unwind_ip has {} bytes and .orc_unwind {}, which are not as many entries of 4 and {}",
        ip_span.size,
        entry_span.size,
        abi.size
    );
    // Entries are moved as words, so the last one needs some bytes after it.
    let mut unsorted = Buffer::with_capacity(entry_span.size + size_of::<u64>())?;
    unsorted.extend_from_slice(image.bytes(entry_span)?)?;
    unsorted.extend_from_slice(&[0; size_of::<u64>()])?;
    let entry = |position: i64| {
        let onwards = unsorted.get(index(position).saturating_mul(abi.size)..);
        onwards
            .and_then(<[u8]>::first_chunk)
            .copied()
            .unwrap_or([0; size_of::<u64>()])
    };
    let kind_mask = abi.kind.mask();
    let ips = <[I32]>::mut_from_bytes(image.bytes_mut(ip_span)?).unwrap_or_default();

    // One integer orders an entry: by address, then a terminator before the entry that replaces it.
    let mut keys = Buffer::with_capacity(count)?;
    for (ip, position) in ips.iter().zip(0_i32..) {
        let address = ip.get().checked_add(4 * position).ok_or_else(|| {
            fault!(
                BAD_SECTION,
                "entry {position} of .orc_unwind_ip points far outside the module"
            )
        })?;
        let is_real = u64::from_le_bytes(entry(position.into())) & kind_mask != UNDEFINED;
        keys.push((i64::from(address) << 32) | (i64::from(is_real) << 31) | i64::from(position))?;
    }
    target.checkpoint()?;
    sort(&mut keys)?;

    for ((ip, key), position) in ips.iter_mut().zip(keys.iter()).zip(0_i32..) {
        ip.set(((key >> 32) as i32).wrapping_sub(4 * position));
    }
    let mut entries = image.bytes_mut(entry_span)?;
    for key in keys.iter() {
        let word = entry(key & 0x7fff_ffff);
        match entries.first_chunk_mut() {
            // What this writes beyond the entry, the next one overwrites.
            Some(slot) => *slot = word,
            None => entries
                .iter_mut()
                .zip(word)
                .for_each(|(to, from)| *to = from),
        }
        entries = entries.get_mut(abi.size..).unwrap_or_default();
    }
    Ok(())
}
