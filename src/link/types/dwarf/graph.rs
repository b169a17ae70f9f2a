// SPDX-License-Identifier: GPL-2.0

//! Entries as types.

use super::abbrev::Attribute;
use super::entry::Cursor;
use super::{tag, Dwarf};
use crate::base::buffer::Buffer;
use crate::base::fault::Result;
use crate::link::types::graph::{Detail, Graph, Id, Kind, Name, Part, Type, VOID};

const DW_ATE_BOOLEAN: u64 = 2;
const DW_ATE_FLOAT: u64 = 4;
const DW_ATE_SIGNED: u64 = 5;
const DW_ATE_SIGNED_CHAR: u64 = 6;
const DW_ATE_UNSIGNED: u64 = 7;
const DW_ATE_UNSIGNED_CHAR: u64 = 8;

/// How the names of the members begin that bindgen makes up.
const MADE_UP: [&[u8]; 6] = [
    b"_bitfield_",
    b"__bindgen_",
    b"_bindgen_",
    b"bindgen_union_field",
    b"_address\0",
    b"_unused\0",
];

impl Graph for Dwarf<'_> {
    fn get(&self, id: Id) -> Result<Type<'_>> {
        let mut found = Type::default();
        if id == VOID {
            return Ok(found);
        }
        let mut entry = Cursor::new(self, self.unit_of(id)?);
        entry.seek(id)?;
        loop {
            match entry.tag {
                tag::TYPEDEF => found.alias = entry.string(Attribute::Name)?,
                tag::CONST_TYPE | tag::VOLATILE_TYPE | tag::RESTRICT_TYPE | tag::ATOMIC_TYPE => {}
                _ => break,
            }
            match entry.target() {
                VOID => return Ok(found),
                target => entry.seek(target)?,
            }
        }
        (found.id, found.target) = (entry.id(), entry.target());
        found.size = entry.number(Attribute::ByteSize).unwrap_or(0);
        found.kind = match entry.tag {
            tag::POINTER_TYPE => Kind::Pointer,
            tag::ARRAY_TYPE => Kind::Array,
            tag::STRUCTURE_TYPE => Kind::Struct,
            tag::UNION_TYPE => Kind::Union,
            tag::ENUMERATION_TYPE => Kind::Enum,
            tag::SUBROUTINE_TYPE | tag::SUBPROGRAM => Kind::Function,
            tag::BASE_TYPE => match entry.number(Attribute::Encoding) {
                Some(DW_ATE_SIGNED | DW_ATE_SIGNED_CHAR) => Kind::Signed,
                Some(DW_ATE_UNSIGNED | DW_ATE_UNSIGNED_CHAR | DW_ATE_BOOLEAN) => Kind::Unsigned,
                Some(DW_ATE_FLOAT) => Kind::Float,
                _ => Kind::Foreign,
            },
            tag::END => return Err(entry.flaw()),
            _ => Kind::Foreign,
        };
        match found.kind {
            Kind::Pointer => found.size = size_of::<u64>() as u64,
            Kind::Array => found.size = elements(&mut entry)?,
            Kind::Function if entry.flag(Attribute::Prototyped) => {}
            Kind::Function => found.detail = Detail::Declared,
            _ => {
                found.name = entry.string(Attribute::Name)?;
                if entry.flag(Attribute::Declaration) {
                    found.detail = Detail::Declared;
                } else if entry.unit.is_rust {
                    found.detail = Detail::Outline;
                }
            }
        }
        Ok(found)
    }

    fn parts<'g>(&'g self, id: Id, parts: &mut Buffer<Part<'g>>) -> Result {
        let mut entry = Cursor::new(self, self.unit_of(id)?);
        entry.seek(id)?;
        entry.for_each_child(|child| {
            let mut part = Part {
                id: child.target(),
                ..Part::default()
            };
            match child.tag {
                tag::MEMBER => {
                    part.name = child.string(Attribute::Name)?;
                    (part.value, part.bits) = position(child);
                    if child.unit.is_rust && is_made_up(part.name) {
                        return Ok(());
                    }
                }
                tag::ENUMERATOR => {
                    part.name = child.string(Attribute::Name)?;
                    part.value = child.number(Attribute::ConstValue).unwrap_or(0);
                }
                tag::FORMAL_PARAMETER | tag::UNSPECIFIED_PARAMETERS => {}
                _ => return Ok(()),
            }
            parts.push(part)
        })
    }
}

impl Cursor<'_> {
    #[inline]
    fn for_each_child(&mut self, mut visit: impl FnMut(&Self) -> Result) -> Result {
        if self.has_children {
            self.advance()?;
            while self.tag != tag::END {
                visit(self)?;
                self.advance_to_sibling()?;
            }
        }
        Ok(())
    }
}

/// The number of elements in all dimensions of an `array`.
fn elements(array: &mut Cursor<'_>) -> Result<u64> {
    let mut product = u64::from(array.has_children);
    array.for_each_child(|dimension| {
        if dimension.tag == tag::SUBRANGE_TYPE {
            let last = dimension.number(Attribute::UpperBound);
            let count = dimension.number(Attribute::Count);
            let count = count.or(last.map(|last| last.wrapping_add(1)));
            product = product.saturating_mul(count.unwrap_or(0));
        }
        Ok(())
    })?;
    Ok(product)
}

/// The offset of a `member` in bits, and its width if it is a bit field.
#[inline]
fn position(member: &Cursor<'_>) -> (u64, u32) {
    let number = |attribute| member.number(attribute).unwrap_or(0);
    let bits = number(Attribute::BitSize);
    let start = number(Attribute::DataMemberLocation).wrapping_mul(8);
    let within = match member.number(Attribute::BitOffset) {
        // The older way counts from the most significant bit of a unit of storage.
        Some(from_top) => {
            let storage = number(Attribute::ByteSize).wrapping_mul(8);
            storage.wrapping_sub(from_top).wrapping_sub(bits)
        }
        None => number(Attribute::DataBitOffset),
    };
    (start.wrapping_add(within), bits as u32)
}

fn is_made_up(name: Name<'_>) -> bool {
    MADE_UP.iter().any(|start| name.0.starts_with(start))
}
