// SPDX-License-Identifier: GPL-2.0

//! Reading the entries of `.debug_info`.

use super::abbrev::{Attribute, Encoding, Step, INDEXED, INLINE, IN_SECTION};
use super::bytes::Bytes;
use super::{damaged, tag, Dwarf, Unit};
use crate::base::fault::{Fault, Result};
use crate::link::elf::format::index;
use crate::link::types::graph::{Id, Name, VOID};

/// With so many bytes ahead, no word at the offset of a [`Step`] needs a check of its bounds.
const WINDOW: usize = u8::MAX as usize + size_of::<u64>();

/// A place in a unit, and the entry that was last read there.
pub(super) struct Cursor<'d> {
    dwarf: &'d Dwarf<'d>,
    pub(super) unit: &'d Unit,
    /// The section, up to the unit's end.
    info: &'d [u8],
    /// Where the entry starts.
    offset: usize,
    /// Where the one after it starts, be that its child or not.
    next: usize,
    pub(super) tag: u16,
    pub(super) has_children: bool,
    /// A bit for each of the `values` that is the entry's.
    attributes: u32,
    values: [u64; Attribute::COUNT],
}

impl<'d> Cursor<'d> {
    /// A cursor before the first entry of `unit`.
    #[inline]
    pub(super) fn new(dwarf: &'d Dwarf<'d>, unit: &'d Unit) -> Self {
        Self {
            dwarf,
            unit,
            info: dwarf.info.get(..unit.entries.end).unwrap_or_default(),
            offset: unit.entries.start,
            next: unit.entries.start,
            tag: tag::END,
            has_children: false,
            attributes: 0,
            values: [0; Attribute::COUNT],
        }
    }

    /// Reads the entry `id`, in whichever unit it is.
    #[inline]
    pub(super) fn seek(&mut self, id: Id) -> Result {
        if !self.unit.entries.contains(&index(id)) {
            self.unit = self.dwarf.unit_of(id)?;
            let info = self.dwarf.info.get(..self.unit.entries.end);
            self.info = info.unwrap_or_default();
        }
        self.next = index(id);
        self.advance()
    }

    /// Reads the entry that follows in the file.
    #[inline]
    pub(super) fn advance(&mut self) -> Result {
        self.read().ok_or_else(|| self.flaw())
    }

    /// Reads the entry that follows all children of this one.
    #[inline]
    pub(super) fn advance_to_sibling(&mut self) -> Result {
        if self.has_children {
            self.skip_children().ok_or_else(|| self.flaw())?;
        }
        self.advance()
    }

    fn skip_children(&mut self) -> Option<()> {
        let mut depth = 0_usize;
        loop {
            if self.tag == tag::END {
                depth -= 1;
            } else if self.has_children {
                match self.reference(Attribute::Sibling) {
                    Some(sibling) if sibling > self.next => self.next = sibling,
                    Some(_) => return None,
                    None => depth += 1,
                }
            }
            if depth == 0 {
                return Some(());
            }
            self.read()?;
        }
    }

    fn read(&mut self) -> Option<()> {
        self.offset = self.next;
        let mut bytes = Bytes(self.info.get(self.offset..)?);
        (self.tag, self.has_children, self.attributes) = (tag::END, false, 0);
        if let code @ 1.. = bytes.unsigned()? {
            let table = &self.unit.abbreviations;
            let (abbreviation, steps) = self.dwarf.abbreviations.get(table, code)?;
            if let (Some(size), Some(window)) = (abbreviation.size, bytes.0.first_chunk::<WINDOW>())
            {
                for step in steps {
                    let word = Bytes(window.get(step.offset.into()..)?).fixed::<8>()?;
                    self.set(step, word & step.mask)?;
                }
                bytes.skip(size.into())?;
            } else {
                for step in steps {
                    bytes.skip(step.skip.into())?;
                    self.set(step, value(&mut bytes, step.encoding, self.info.len())?)?;
                }
                bytes.skip(abbreviation.skip.into())?;
            }
            self.tag = abbreviation.tag;
            self.has_children = abbreviation.has_children;
            self.attributes = abbreviation.attributes;
        }
        self.next = self.info.len() - bytes.0.len();
        self.dwarf.allowance.spend(self.next - self.offset)
    }

    #[inline]
    fn set(&mut self, step: &Step, value: u64) -> Option<()> {
        *self.values.get_mut(step.attribute as usize)? = value | step.constant;
        Some(())
    }

    /// Why the entry cannot be read.
    #[cold]
    pub(super) fn flaw(&self) -> Fault {
        let fault = self.dwarf.allowance.fault();
        fault.unwrap_or_else(|| damaged(".debug_info", self.offset))
    }

    /// The entry's offset, which the limit on the section's size lets fit.
    #[inline]
    pub(super) fn id(&self) -> Id {
        self.offset as Id
    }

    #[inline]
    pub(super) fn number(&self, attribute: Attribute) -> Option<u64> {
        let is_there = self.attributes & (1 << attribute as u32) != 0;
        let value = self.values.get(attribute as usize);
        value.copied().filter(|_| is_there)
    }

    #[inline]
    pub(super) fn flag(&self, attribute: Attribute) -> bool {
        self.number(attribute).is_some_and(|value| value != 0)
    }

    #[inline]
    fn reference(&self, attribute: Attribute) -> Option<usize> {
        Some(match self.number(attribute)? {
            offset @ ..IN_SECTION => index(offset).saturating_add(self.unit.start),
            offset => index(offset - IN_SECTION),
        })
    }

    /// The entry's `DW_AT_type`. One that is out of range stays so.
    #[inline]
    pub(super) fn target(&self) -> Id {
        let offset = self.reference(Attribute::Type);
        offset.map_or(VOID, |offset| Id::try_from(offset).unwrap_or(Id::MAX))
    }

    /// A string of the entry, which is empty if it has none.
    #[inline]
    pub(super) fn string(&self, attribute: Attribute) -> Result<Name<'d>> {
        let found = match self.number(attribute) {
            None => return Ok(Name::default()),
            Some(offset @ ..INDEXED) => self.dwarf.strings.get(index(offset)..),
            Some(number @ ..INLINE) => self.indexed_string(number - INDEXED),
            Some(offset) => self.info.get(index(offset - INLINE)..),
        };
        found.map(Name).ok_or_else(|| self.flaw())
    }

    fn indexed_string(&self, number: u64) -> Option<&'d [u8]> {
        let mut offsets = Bytes(&self.dwarf.string_offsets);
        offsets.skip(self.unit.string_offsets_base)?;
        offsets.skip(number.checked_mul(4)?)?;
        self.dwarf.strings.get(index(offsets.fixed::<4>()?)..)
    }
}

#[inline]
fn fixed(bytes: &mut Bytes<'_>, len: u8) -> Option<u64> {
    match len {
        4 => bytes.fixed::<4>(),
        1 => bytes.fixed::<1>(),
        2 => bytes.fixed::<2>(),
        0 => Some(0),
        3 => bytes.fixed::<3>(),
        _ => bytes.fixed::<8>(),
    }
}

/// The value of an attribute. That of a string is its offset, in `bytes` that stop at `end`.
#[inline]
fn value(bytes: &mut Bytes<'_>, encoding: Encoding, end: usize) -> Option<u64> {
    let len = match encoding {
        Encoding::Fixed(len) => return fixed(bytes, len),
        Encoding::Unsigned => return bytes.unsigned(),
        Encoding::Signed => return bytes.signed(),
        Encoding::String => {
            let offset = end - bytes.0.len();
            return bytes.skip_string().map(|()| offset as u64);
        }
        Encoding::Block(0) => bytes.unsigned()?,
        Encoding::Block(len) => fixed(bytes, len)?,
    };
    bytes.skip(len).map(|()| 0)
}
