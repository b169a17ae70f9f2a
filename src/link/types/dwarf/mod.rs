// SPDX-License-Identifier: GPL-2.0

//! The types and declarations in an object's debug data, as DWARF 4 and 5 specify them.
//!
//! The data is not trusted. Nothing here recurses, and every byte that is read counts against an
//! allowance in proportion to the section's size, so no loop of references can go on for long.

mod abbrev;
mod allowance;
mod bytes;
mod declarations;
mod entry;
mod graph;
mod sections;
mod tag;

pub use declarations::Declaration;
pub use sections::{Compression, Decompress, Source};

use super::graph::Id;
use crate::base::buffer::Buffer;
use crate::base::fault::{fault, Fault, Result};
use crate::base::limits::{MAX_ABBREVIATIONS, MAX_DEBUG_SECTION};
use crate::link::elf::format::index;
use abbrev::{Abbreviations, Attribute};
use allowance::Allowance;
use bytes::Bytes;
use core::fmt;
use core::ops::Range;
use entry::Cursor;
use sections::Contents;

/// The section that has the entries.
pub const INFO: &[u8] = b".debug_info";

const DW_UT_COMPILE: u64 = 1;
const DW_LANG_RUST: u64 = 0x1c;
/// The length with which a unit of 64-bit DWARF begins.
const DWARF64: u64 = 0xffff_ffff;

/// Why a file's debug data, though not damaged, gives no types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    /// There is none.
    Absent,
    /// It has line numbers alone.
    NoTypes,
    /// The types are in another file, or in units of their own.
    Split,
    /// It is 64-bit DWARF, or of a later version.
    Version,
    /// It has a form of attribute that no compiler gives a module.
    Form,
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Absent => "the file has no debug data",
            Self::NoTypes => "the debug data describes no types",
            Self::Split => "the types are split off from the rest of the debug data",
            Self::Version => "the debug data is not 32-bit DWARF 4 or 5",
            Self::Form => "the debug data has a form of attribute that rsloader does not read",
        })
    }
}

/// What one run of a compiler has described.
#[derive(Clone)]
struct Unit {
    /// Where its header starts.
    start: usize,
    entries: Range<usize>,
    abbreviations: Range<usize>,
    string_offsets_base: u64,
    is_rust: bool,
}

/// The debug data of an object. An [`Id`] is the offset of an entry.
pub struct Dwarf<'a> {
    info: Contents<'a>,
    strings: Contents<'a>,
    string_offsets: Contents<'a>,
    abbreviations: Abbreviations,
    units: Buffer<Unit>,
    allowance: Allowance,
}

impl<'a> Dwarf<'a> {
    /// Reads the headers and abbreviations of all units. Entries are read when they are asked for.
    pub fn parse(source: Source<'_, 'a>) -> Result<core::result::Result<Self, Unread>> {
        const NAMES: [&[u8]; 4] = [INFO, b".debug_abbrev", b".debug_str", b".debug_str_offsets"];
        let mut found = [None; NAMES.len()];
        for section in source.elf.sections() {
            let mut slots = found.iter_mut().zip(NAMES);
            let slot = slots.find(|(_, name)| section.is(name));
            if slot.is_some_and(|(slot, _)| slot.replace(section).is_some()) {
                return Ok(Err(Unread::Split));
            }
        }
        let [info @ Some(_), abbreviations, strings, string_offsets] = found else {
            return Ok(Err(Unread::Absent));
        };
        let info = source.contents(info, MAX_DEBUG_SECTION)?;
        let mut dwarf = Self {
            allowance: Allowance::new(info.len(), source.should_stop),
            info,
            strings: source.contents(strings, MAX_DEBUG_SECTION)?,
            string_offsets: source.contents(string_offsets, MAX_DEBUG_SECTION)?,
            abbreviations: Abbreviations::default(),
            units: Buffer::new(),
        };
        let read = dwarf.read_units(&source.contents(abbreviations, MAX_ABBREVIATIONS)?)?;
        Ok(read.map(|()| dwarf))
    }

    /// The bytes in `.debug_info`.
    pub fn size(&self) -> usize {
        self.info.len()
    }

    fn read_units(&mut self, abbreviations: &[u8]) -> Result<core::result::Result<(), Unread>> {
        let (mut next, mut table) = (0, None);
        while next < self.info.len() {
            let start = next;
            let header = Header::parse(&self.info, start);
            let header = match header.ok_or_else(|| damaged(".debug_info", start))? {
                Ok(header) => header,
                Err(unread) => return Ok(Err(unread)),
            };
            next = header.entries.end;
            // Units that were optimised together share one table.
            let shared = table.filter(|&(offset, _)| offset == header.table);
            let own = match shared {
                Some((_, own)) => own,
                None => match self.abbreviations.add_table(abbreviations, header.table)? {
                    Ok(own) => own,
                    Err(unread) => return Ok(Err(unread)),
                },
            };
            table = Some((header.table, own.clone()));
            let mut unit = Unit {
                start,
                entries: header.entries,
                abbreviations: own,
                string_offsets_base: 0,
                is_rust: false,
            };
            let mut root = Cursor::new(self, &unit);
            root.advance()?;
            let base = root.number(Attribute::StrOffsetsBase);
            unit.is_rust = root.number(Attribute::Language) == Some(DW_LANG_RUST);
            unit.string_offsets_base = base.unwrap_or(0);
            self.units.push(unit)?;
        }
        Ok(Ok(()))
    }

    #[inline]
    fn unit_of(&self, id: Id) -> Result<&Unit> {
        let offset = index(id);
        let before = self
            .units
            .partition_point(|unit| unit.entries.end <= offset);
        let unit = self.units.get(before);
        unit.filter(|unit| unit.entries.start <= offset)
            .ok_or_else(|| {
                fault!(
                    BAD_DEBUG_DATA,
                    "an entry of .debug_info refers to offset {offset:#x}, where there is none"
                )
            })
    }
}

/// The header of a unit.
struct Header {
    entries: Range<usize>,
    /// The offset of its abbreviations.
    table: usize,
}

impl Header {
    /// The header at `start` of `info`, unless it is damaged.
    fn parse(info: &[u8], start: usize) -> Option<core::result::Result<Self, Unread>> {
        let mut bytes = Bytes(info.get(start..)?);
        let len = bytes.fixed::<4>()?;
        if len == DWARF64 {
            return Some(Err(Unread::Version));
        }
        let end = start + 4 + index(len);
        bytes.0 = bytes.0.get(..index(len))?;
        let (kind, address_size, table) = match bytes.fixed::<2>()? {
            // Assemblers still write the older versions, whose header is the same.
            2..=4 => {
                let table = bytes.fixed::<4>()?;
                (DW_UT_COMPILE, bytes.fixed::<1>()?, table)
            }
            5 => (
                bytes.fixed::<1>()?,
                bytes.fixed::<1>()?,
                bytes.fixed::<4>()?,
            ),
            _ => return Some(Err(Unread::Version)),
        };
        if kind != DW_UT_COMPILE {
            return Some(Err(Unread::Split));
        }
        (address_size == 8).then_some(Ok(Self {
            entries: end - bytes.0.len()..end,
            table: index(table),
        }))
    }
}

#[cold]
fn damaged(section: &str, offset: usize) -> Fault {
    fault!(
        BAD_DEBUG_DATA,
        "what starts at offset {offset:#x} of {section} is damaged or cut short"
    )
}
