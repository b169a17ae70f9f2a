// SPDX-License-Identifier: GPL-2.0

//! Shared objects on arm64. The PLT stays as the linker made it, and jumps through read-only slots.
//!
//! No dynamic relocation yields a distance, which is how two of the kernel's tables name an import.
//! The headers in include/rsloader/pic/arm64 put an address there, or that of a pointer.

use super::alternatives::HAS_CALLBACK;
use super::Arm64;
use crate::base::prelude::*;
use crate::link::image::Span;
use crate::link::shared::{Meaning, SharedArch};
use crate::link::tables::Record;
use crate::link::target::Member;
use crate::link::{Image, Layout, Target};

impl SharedArch for Arm64 {
    fn meaning(&self, kind: u32) -> Option<Meaning> {
        Some(match kind {
            0 | 256 => Meaning::None,
            // ABS64 and GLOB_DAT.
            257 | 1025 => Meaning::Absolute,
            1026 => Meaning::JumpSlot,
            1027 => Meaning::Relative,
            // TLS_DTPMOD to TLSDESC.
            1028..=1031 => Meaning::ThreadLocal,
            1032 => Meaning::Computed,
            _ => return None,
        })
    }

    fn sites_of(&self, _name: &[u8]) -> Option<&'static [u8]> {
        None
    }

    fn bind_calls(
        &self,
        target: &Target<'_>,
        layout: &Layout<'_>,
        _slots: usize,
        image: &mut Image<'_>,
    ) -> Result {
        let abi = target.abi.jump_entry;
        let table = layout.span(b"__jump_table");
        aim(target, image, table, abi.size, abi.key, |_, entry| {
            Some(entry.at(abi.key).number())
        })?;
        let abi = target.abi.alt_instr;
        let table = layout.span(b".altinstructions");
        aim(
            target,
            image,
            table,
            abi.size,
            abi.alt_offset,
            |image, entry| {
                (entry.at(abi.cpucap).number() & HAS_CALLBACK != 0).then_some(())?;
                let (_, pointer) = image.locate(entry.at(abi.alt_offset).pointer())?;
                pointer.first_chunk().copied().map(u64::from_le_bytes)
            },
        )
    }
}

/// Makes the `member` of each entry of `table` the distance to the address that `wanted` gives.
/// What is wrong with an entry is for the checks of its table to say.
fn aim(
    target: &Target<'_>,
    image: &mut Image<'_>,
    table: Option<Span>,
    size: usize,
    member: Member,
    wanted: impl Fn(&Image<'_>, Record<'_>) -> Option<u64>,
) -> Result {
    let Some(table) = table else {
        return Ok(());
    };
    for number in 0..table.size.checked_div(size).unwrap_or(0) {
        target.pace(number)?;
        let offset = table.offset + number * size;
        let span = Span {
            offset,
            size,
            ..table
        };
        let (address, bytes) = (image.address(span), image.bytes(span)?);
        let entry = Record { address, bytes };
        if let Some(address) = wanted(image, entry) {
            let distance = address.wrapping_sub(entry.at(member).address).to_le_bytes();
            let field = image.bytes_mut(span)?.get_mut(member.range());
            field
                .into_iter()
                .flatten()
                .zip(distance)
                .for_each(|(to, from)| *to = from);
        }
    }
    Ok(())
}
