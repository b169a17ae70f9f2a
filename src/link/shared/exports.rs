// SPDX-License-Identifier: GPL-2.0

//! Which symbol each `EXPORT_SYMBOL` of a shared object means.
//!
//! The linker has turned the entry's pointer into a number, which aliases share. The entry's label
//! still has the name.

use super::ByName;
use crate::base::prelude::*;
use crate::link::elf::format::{index, STB_LOCAL};
use crate::link::elf::{Section, Shndx, Symbols};

const LABEL: &[u8] = b"__export_symbol_";

/// For each entry of `section`, in order, the offset of its pointer and the number of its symbol.
#[inline(never)]
pub(crate) fn export_pointers(
    section: Section<'_>,
    symbols: &Symbols<'_>,
) -> Result<Buffer<(usize, usize)>> {
    let globals = ByName::new(symbols, |symbol, _| symbol.binding() != STB_LOCAL)?;
    let labels = ByName::new(symbols, |_, shndx| shndx == Shndx::Section(section.index))?;
    let mut entries = Buffer::new();
    for &(label, number) in labels.0.iter() {
        if let (Some(name), Some((symbol, _))) = (label.strip_prefix(LABEL), symbols.get(number)) {
            let exported = globals.find(name).ok_or_else(|| {
                let name = SymbolName(name);
                fault!(BAD_EXPORT, "the export {name} is not a global symbol")
            })?;
            let start = symbol.st_value.get();
            let start = index(start.wrapping_sub(section.header.sh_addr.get()));
            entries.push((start, exported))?;
        }
    }
    sort(&mut entries)?;

    // The pointer ends an entry.
    let mut end = section.data.len();
    for (offset, _) in entries.iter_mut().rev() {
        end = core::mem::replace(offset, end.saturating_sub(size_of::<u64>()));
    }
    ensure!(
        end == 0,
        NO_SYMBOLS,
        "the local symbols that name the entries of {section} are missing"
    );
    Ok(entries)
}
