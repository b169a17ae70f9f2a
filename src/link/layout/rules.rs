// SPDX-License-Identifier: GPL-2.0

//! What the names and flags of sections mean: the part of `module.lds` and of the stock loader
//! that decides what is loaded, and into which area.

use crate::link::elf::format::*;
use crate::link::elf::Section;
use crate::link::object::{exports, Versions};
use crate::link::target::Config;
use crate::link::{Area, Object};

/// The section of a module's per-CPU variables.
pub const PERCPU_SECTION: &[u8] = b".data..percpu";
/// The section of a module's allocation tags.
pub const TAGS_SECTION: &[u8] = b".codetag.alloc_tags";

/// The kernel sorts the last two while it loads the module.
const RO_AFTER_INIT: [&[u8]; 3] = [
    b".data..ro_after_init",
    b"__jump_table",
    b".static_call_sites",
];

/// Whether `section` is for the module's memory, as far as its header says.
#[inline]
pub(super) fn is_loaded(section: &Section<'_>, object: &Object<'_>) -> bool {
    const FOR_THE_LOADER: [u32; 5] = [SHT_DYNSYM, SHT_STRTAB, SHT_HASH, SHT_GNU_HASH, SHT_RELA];
    let header = section.header;
    // A linker leaves an empty section at any address.
    let is_needed = || header.sh_size != 0 && !FOR_THE_LOADER.contains(&header.sh_type.get());
    header.has(SHF_ALLOC) && (object.shared.is_none() || is_needed())
}

/// The output that the allocated section `name` joins, and its rank there. `None` drops it.
pub(super) fn destination<'a>(name: &'a [u8], object: &Object<'_>) -> Option<(&'a [u8], u32)> {
    const LAST: u32 = u32::MAX;
    if name == b".modinfo" || Versions::SECTIONS.contains(&name) {
        return None;
    }
    if !object.is_bare() {
        return Some((name, LAST));
    }
    for constructors in [&b".init_array"[..], b".ctors"] {
        if let Some([b'.', digits @ ..]) = name.strip_prefix(constructors) {
            let priority = core::str::from_utf8(digits)
                .ok()
                .and_then(|d| d.parse().ok());
            return Some((constructors, priority.unwrap_or(LAST)));
        }
    }
    match name {
        exports::SECTION | b".no_trim_symbol" | b".discard" => None,
        _ if name.starts_with(b".discard.") => None,
        b"alloc_tags" => Some((TAGS_SECTION, LAST)),
        _ => Some((name, LAST)),
    }
}

/// The area of the output `name` with these `SHF_*` `flags`.
pub(super) fn area(name: &[u8], flags: u64, config: Config, has_bytes: impl Fn() -> bool) -> Area {
    let (text, rodata, data) = if name.starts_with(b".init") {
        (Area::InitText, Area::InitRodata, Area::InitData)
    } else if flags & SHF_RO_AFTER_INIT != 0 || RO_AFTER_INIT.contains(&name) {
        (Area::Text, Area::Rodata, Area::RoAfterInit)
    } else {
        (Area::Text, Area::Rodata, Area::Data)
    };
    match name {
        PERCPU_SECTION => Area::PerCpu,
        // The kernel takes a section at address 0 for a missing one.
        TAGS_SECTION if config.allocation_tags && has_bytes() => Area::Tags,
        _ if flags & SHF_EXECINSTR != 0 => text,
        _ if flags & SHF_WRITE == 0 => rodata,
        _ => data,
    }
}
