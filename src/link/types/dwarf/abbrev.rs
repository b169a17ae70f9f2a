// SPDX-License-Identifier: GPL-2.0

//! `.debug_abbrev`, compiled into the steps that read the few attributes that types need.

use super::bytes::Bytes;
use super::{damaged, Unread};
use crate::base::buffer::Buffer;
use crate::base::fault::{ensure, Result};
use crate::base::sort::sort_by_key;
use crate::link::elf::format::index;
use core::ops::Range;

/// Attributes of one entry. gcc's have up to 15.
const MAX_ATTRIBUTES: usize = 64;

/// In a reference: it counts from the start of the section, and not of the unit.
pub(super) const IN_SECTION: u64 = 1 << 63;
/// In a string: it is an offset into `.debug_info`, and not into `.debug_str`.
pub(super) const INLINE: u64 = 1 << 63;
/// In a string: it is an index into `.debug_str_offsets`.
pub(super) const INDEXED: u64 = 1 << 62;

const DW_FORM_IMPLICIT_CONST: u64 = 0x21;

/// The attributes that are read, by their names after `DW_AT_`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attribute {
    /// Any other.
    Ignored,
    Sibling,
    Name,
    ByteSize,
    BitOffset,
    BitSize,
    Language,
    ConstValue,
    Prototyped,
    UpperBound,
    Count,
    DataMemberLocation,
    Declaration,
    Encoding,
    External,
    Type,
    DataBitOffset,
    LinkageName,
    StrOffsetsBase,
}

/// What a form's value means.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Number,
    Reference,
    String,
    Other,
}

impl Attribute {
    pub(super) const COUNT: usize = Self::StrOffsetsBase as usize + 1;

    /// The attribute with this code, and the class of value that is of use.
    fn of(code: u64) -> (Self, Class) {
        match code {
            0x01 => (Self::Sibling, Class::Reference),
            0x03 => (Self::Name, Class::String),
            0x0b => (Self::ByteSize, Class::Number),
            0x0c => (Self::BitOffset, Class::Number),
            0x0d => (Self::BitSize, Class::Number),
            0x13 => (Self::Language, Class::Number),
            0x1c => (Self::ConstValue, Class::Number),
            0x27 => (Self::Prototyped, Class::Number),
            0x2f => (Self::UpperBound, Class::Number),
            0x37 => (Self::Count, Class::Number),
            0x38 => (Self::DataMemberLocation, Class::Number),
            0x3c => (Self::Declaration, Class::Number),
            0x3e => (Self::Encoding, Class::Number),
            0x3f => (Self::External, Class::Number),
            0x49 => (Self::Type, Class::Reference),
            0x6b => (Self::DataBitOffset, Class::Number),
            0x6e | 0x2007 => (Self::LinkageName, Class::String),
            0x72 => (Self::StrOffsetsBase, Class::Number),
            _ => (Self::Ignored, Class::Other),
        }
    }
}

/// How a form's value is stored.
#[derive(Clone, Copy)]
pub(super) enum Encoding {
    /// In so many bytes.
    Fixed(u8),
    Unsigned,
    Signed,
    String,
    /// As a length of so many bytes, or an unsigned LEB128 for 0, and that many bytes.
    Block(u8),
}

/// The encoding and class of the `DW_FORM_` with this code in 32-bit DWARF for a 64-bit machine,
/// and the bits to set in its value.
fn form(code: u64) -> Option<(Encoding, Class, u64)> {
    use Encoding::*;
    Some(match code {
        0x0b | 0x0c => (Fixed(1), Class::Number, 0), // data1, flag
        0x05 => (Fixed(2), Class::Number, 0),        // data2
        0x06 | 0x17 => (Fixed(4), Class::Number, 0), // data4, sec_offset
        0x07 => (Fixed(8), Class::Number, 0),        // data8
        0x0d => (Signed, Class::Number, 0),          // sdata
        0x0f => (Unsigned, Class::Number, 0),        // udata
        0x19 => (Fixed(0), Class::Number, 1),        // flag_present
        DW_FORM_IMPLICIT_CONST => (Fixed(0), Class::Number, 0),

        0x11..=0x14 => (Fixed(1 << (code - 0x11)), Class::Reference, 0), // ref1 to ref8
        0x15 => (Unsigned, Class::Reference, 0),                         // ref_udata
        0x10 => (Fixed(4), Class::Reference, IN_SECTION),                // ref_addr

        0x08 => (String, Class::String, INLINE),    // string
        0x0e => (Fixed(4), Class::String, 0),       // strp
        0x1a => (Unsigned, Class::String, INDEXED), // strx
        0x25..=0x28 => (Fixed(code as u8 - 0x24), Class::String, INDEXED), // strx1 to strx4

        0x01 | 0x20 => (Fixed(8), Class::Other, 0), // addr, ref_sig8
        0x1e => (Fixed(16), Class::Other, 0),       // data16
        0x1f => (Fixed(4), Class::Other, 0),        // line_strp, for the names of files
        0x1b | 0x22 | 0x23 => (Unsigned, Class::Other, 0), // addrx, loclistx, rnglistx
        0x29..=0x2c => (Fixed(code as u8 - 0x28), Class::Other, 0), // addrx1 to addrx4
        0x09 | 0x18 => (Block(0), Class::Other, 0), // block, exprloc
        0x0a => (Block(1), Class::Other, 0),        // block1
        0x03 => (Block(2), Class::Other, 0),        // block2
        0x04 => (Block(4), Class::Other, 0),        // block4
        _ => return None,
    })
}

/// The reading of one attribute.
#[derive(Clone, Copy)]
pub(super) struct Step {
    /// The bytes of ignored attributes before it.
    pub(super) skip: u16,
    pub(super) encoding: Encoding,
    pub(super) attribute: Attribute,
    /// The bits to set in its value.
    pub(super) constant: u64,
    /// Its offset in an entry that has a [fixed size](Abbreviation::size).
    pub(super) offset: u8,
    /// Its bits in the word at that offset.
    pub(super) mask: u64,
}

/// What the entries with one code have in common.
#[derive(Clone, Copy)]
pub(super) struct Abbreviation {
    code: u64,
    first_step: u32,
    end_step: u32,
    /// A bit for each [`Attribute`] that they have.
    pub(super) attributes: u32,
    pub(super) tag: u16,
    /// The bytes of ignored attributes after the last step.
    pub(super) skip: u16,
    pub(super) has_children: bool,
    /// The bytes of their attributes, if each has a fixed number and they are few. Most are such.
    pub(super) size: Option<u8>,
}

/// The tables of all units.
#[derive(Default)]
pub(super) struct Abbreviations {
    all: Buffer<Abbreviation>,
    steps: Buffer<Step>,
    bytes_read: usize,
}

impl Abbreviations {
    /// Compiles the table at `offset` of `section`, and says which of all abbreviations are its.
    pub(super) fn add_table(
        &mut self,
        section: &[u8],
        offset: usize,
    ) -> Result<core::result::Result<Range<usize>, Unread>> {
        let cut_short = || damaged(".debug_abbrev", offset);
        let table = section.get(offset..).ok_or_else(cut_short)?;
        let (mut bytes, first) = (Bytes(table), self.all.len());
        while let code @ 1.. = bytes.unsigned().ok_or_else(cut_short)? {
            match self.compile(code, &mut bytes, offset)? {
                Some(abbreviation) => self.all.push(abbreviation)?,
                None => return Ok(Err(Unread::Form)),
            }
        }
        self.bytes_read += table.len() - bytes.0.len();
        ensure!(
            self.bytes_read <= section.len(),
            BAD_DEBUG_DATA,
            "the tables in .debug_abbrev overlap"
        );
        sort_by_key(self.all.get_mut(first..).unwrap_or_default(), |a| a.code)?;
        Ok(Ok(first..self.all.len()))
    }

    /// Gives nothing if a type would be read wrongly without a form that is not known here.
    fn compile(
        &mut self,
        code: u64,
        bytes: &mut Bytes<'_>,
        table: usize,
    ) -> Result<Option<Abbreviation>> {
        let flaw = || damaged(".debug_abbrev", table);
        let tag = bytes.unsigned().and_then(|tag| u16::try_from(tag).ok());
        let tag = tag.filter(|&tag| tag != 0).ok_or_else(flaw)?;
        let has_children = bytes.fixed::<1>().ok_or_else(flaw)? != 0;
        let (first_step, mut attributes, mut skip) = (self.steps.len() as u32, 0, 0);
        let mut size = Some(0_u8);
        for _ in 0..=MAX_ATTRIBUTES {
            let (name, form_code) = bytes.unsigned().zip(bytes.unsigned()).ok_or_else(flaw)?;
            if (name, form_code) == (0, 0) {
                return Ok(Some(Abbreviation {
                    code,
                    first_step,
                    end_step: self.steps.len() as u32,
                    attributes,
                    tag,
                    skip,
                    has_children,
                    size,
                }));
            }
            let Some((encoding, class, mut constant)) = form(form_code) else {
                return Ok(None);
            };
            if form_code == DW_FORM_IMPLICIT_CONST {
                constant = bytes.signed().ok_or_else(flaw)?;
            }
            let attribute = match Attribute::of(name) {
                (attribute, wanted) if wanted == class => attribute,
                (Attribute::Type | Attribute::DataMemberLocation, _) => return Ok(None),
                // Such as the bound of an array whose length varies.
                _ => Attribute::Ignored,
            };
            let len = match encoding {
                Encoding::Fixed(len) => Some(len),
                _ => None,
            };
            let offset = size;
            size = size.zip(len).and_then(|(size, len)| size.checked_add(len));
            if let (Attribute::Ignored, Some(len)) = (attribute, len) {
                skip += u16::from(len);
                continue;
            }
            attributes |= 1 << attribute as u32;
            self.steps.push(Step {
                skip: core::mem::take(&mut skip),
                encoding,
                attribute,
                constant,
                offset: offset.unwrap_or(0),
                mask: !u64::MAX
                    .checked_shl(8 * u32::from(len.unwrap_or(0)))
                    .unwrap_or(0),
            })?;
        }
        Err(flaw())
    }

    /// The abbreviation `code` of a `table`, and its steps.
    #[inline]
    pub(super) fn get(&self, table: &Range<usize>, code: u64) -> Option<(&Abbreviation, &[Step])> {
        let table = self.all.get(table.clone())?;
        // Compilers number them from 1.
        let found = match table.get(index(code.wrapping_sub(1))) {
            Some(found) if found.code == code => found,
            _ => table.get(table.binary_search_by_key(&code, |a| a.code).ok()?)?,
        };
        let steps = index(found.first_step)..index(found.end_step);
        Some((found, self.steps.get(steps)?))
    }
}
