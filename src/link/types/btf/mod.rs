// SPDX-License-Identifier: GPL-2.0

//! The kernel's description of its own types, as Documentation/bpf/btf.rst specifies it.
//!
//! It tells the linker how the kernel lays out its structs, whatever its configuration.

mod graph;
mod prototype;
mod split;

pub use graph::{Declared, Owner, Types};
pub use prototype::Shape;
pub(crate) use split::check_references;

use crate::base::buffer::Buffer;
use crate::base::fault::{fault, Fault, Result};
use crate::base::text::until_nul;
use crate::link::elf::format::index;
use crate::link::names::NameIndex;
use zerocopy::little_endian::{U16, U32};
use zerocopy::FromBytes;
use zerocopy_derive::{FromBytes, Immutable, KnownLayout, Unaligned};

const MAGIC: u16 = 0xeb9f;
/// More typedefs, qualifiers or anonymous members in a row than these are a loop.
const MAX_DEPTH: usize = 32;

const INT: u32 = 1;
const POINTER: u32 = 2;
const ARRAY: u32 = 3;
const STRUCT: u32 = 4;
const UNION: u32 = 5;
const ENUM: u32 = 6;
const FORWARD: u32 = 7;
const TYPEDEF: u32 = 8;
const RESTRICT: u32 = 11;
const FUNCTION: u32 = 12;
const PROTOTYPE: u32 = 13;
const VARIABLE: u32 = 14;
const DATA_SECTION: u32 = 15;
const FLOAT: u32 = 16;
const DECLARATION_TAG: u32 = 17;
const TYPE_TAG: u32 = 18;
const ENUM64: u32 = 19;

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Header {
    magic: U16,
    version_and_flags: U16,
    len: U32,
    types_offset: U32,
    types_len: U32,
    strings_offset: U32,
    strings_len: U32,
}

/// A type's record: name, kind and count, size or referent, and the words that its kind adds.
#[derive(Clone, Copy)]
struct Type<'a> {
    name: u32,
    kind: u32,
    /// Of a struct, that it has bit fields. Of a forward declaration, that it is a union's.
    kind_flag: bool,
    size_or_type: u32,
    extra: &'a [U32],
}

impl<'a> Type<'a> {
    /// The record that `words` begin with.
    #[inline]
    fn parse(words: &'a [U32]) -> Option<Self> {
        let ([name, info, size_or_type], rest) = words.split_first_chunk()?;
        let (kind, count) = ((info.get() >> 24) & 0x7f, index(info.get() & 0xff_ffff));
        let extra = match kind {
            INT | VARIABLE | DECLARATION_TAG => 1,
            ARRAY => 3,
            ENUM | PROTOTYPE => 2 * count,
            STRUCT | UNION | DATA_SECTION | ENUM64 => 3 * count,
            ..=ENUM64 => 0,
            _ => return None,
        };
        Some(Self {
            name: name.get(),
            kind,
            kind_flag: info.get() >> 31 != 0,
            size_or_type: size_or_type.get(),
            extra: rest.get(..extra)?,
        })
    }

    /// The width, if it is a bit field, and the offset in bits of its member at `position`.
    #[inline]
    fn split_position(&self, position: u32) -> (u32, u32) {
        match self.kind_flag {
            true => (position >> 24, position & 0xff_ffff),
            false => (0, position),
        }
    }
}

/// A member of a struct.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Field {
    /// The first byte that it has bits in.
    pub offset: usize,
    /// Its first bit within that byte.
    pub shift: usize,
    /// Its width.
    pub bits: usize,
}

impl Field {
    /// The bytes that it has bits in.
    #[inline]
    pub fn range(self) -> core::ops::Range<usize> {
        self.offset..self.offset + (self.shift + self.bits).div_ceil(8)
    }

    /// Its bits in the struct's first eight bytes, taken as a little-endian word.
    pub fn mask(self) -> u64 {
        let bits = (8 * self.offset + self.shift..)
            .take(self.bits)
            .take_while(|&bit| bit < 64);
        bits.fold(0, |mask, bit| mask | (1 << bit))
    }

    /// Its value, without sign, in the little-endian struct `record`.
    #[inline]
    pub fn read(self, record: &[u8]) -> Option<u64> {
        let bytes = record.get(self.range())?.iter().rev();
        let word = bytes.fold(0, |word: u64, &byte| (word << 8) | u64::from(byte));
        let unused = 64_usize.checked_sub(self.bits).filter(|&bits| bits < 64)?;
        Some((word >> self.shift) & (u64::MAX >> unused))
    }
}

/// The types of a kernel.
pub struct Btf<'a> {
    words: &'a [U32],
    strings: &'a [u8],
    /// Where in `words` each type starts. Type 0 is `void`, which has no record.
    starts: Buffer<u32>,
    named: NameIndex,
}

impl<'a> Btf<'a> {
    /// Indexes the contents of a kernel's `.BTF` section.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::parse_on(bytes, &[])
    }

    /// Indexes BTF whose strings continue the `base_strings`. Its types are numbered from 1.
    fn parse_on(bytes: &'a [u8], base_strings: &[u8]) -> Result<Self> {
        let (words, strings) = Self::parts(bytes).ok_or_else(damaged)?;
        let starts = type_starts(words)?.ok_or_else(damaged)?;
        let names = starts.iter().zip(0..).filter_map(|(&start, id)| {
            let found = Type::parse(words.get(index(start)..)?)?;
            matches!(found.kind, STRUCT | FUNCTION | VARIABLE).then_some(())?;
            let name = until_nul(match index(found.name).checked_sub(base_strings.len()) {
                Some(offset) => strings.get(offset..)?,
                None => base_strings.get(index(found.name)..)?,
            });
            (!name.is_empty()).then_some((name, id))
        });
        let named = NameIndex::new(starts.len(), names)?;
        Ok(Self {
            words,
            strings,
            starts,
            named,
        })
    }

    fn parts(bytes: &[u8]) -> Option<(&[U32], &[u8])> {
        let (header, _) = Header::ref_from_prefix(bytes).ok()?;
        let body = bytes.get(index(header.len.get())..)?;
        let part = |offset: U32, len: U32| body.get(index(offset.get())..)?.get(..index(len.get()));
        let words = <[U32]>::ref_from_bytes(part(header.types_offset, header.types_len)?).ok()?;
        let strings = part(header.strings_offset, header.strings_len)?;
        (header.magic == MAGIC).then_some((words, strings))
    }

    /// The size of `struct name`.
    pub fn size_of(&self, name: &str) -> Option<usize> {
        Some(index(self.named(STRUCT, name).next()?.size_or_type))
    }

    /// Whether the kernel has a function called `name`.
    pub fn has_function(&self, name: &str) -> bool {
        self.named(FUNCTION, name).next().is_some()
    }

    /// The `member` of `struct name`, which may be inside an anonymous union or struct.
    pub fn field(&self, name: &str, member: &str) -> Option<Field> {
        let mut candidates = self.named(STRUCT, name);
        candidates.find_map(|parent| self.member(parent, member.as_bytes(), 0, MAX_DEPTH))
    }

    fn member(&self, parent: Type<'a>, wanted: &[u8], base: usize, depth: usize) -> Option<Field> {
        parent.extra.chunks_exact(3).find_map(|member| {
            let &[name, id, position] = member else {
                return None;
            };
            let (width, bit) = parent.split_position(position.get());
            let (width, bit) = (index(width), base + index(bit));
            match self.string(name.get()) {
                name if name == wanted => Some(Field {
                    offset: bit / 8,
                    shift: bit % 8,
                    bits: match width {
                        0 => self.size(id.get())?.checked_mul(8)?,
                        width => width,
                    },
                }),
                b"" => {
                    let inner = self.resolve(id.get());
                    let inner = inner.filter(|inner| matches!(inner.kind, STRUCT | UNION))?;
                    self.member(inner, wanted, bit, depth.checked_sub(1)?)
                }
                _ => None,
            }
        })
    }

    fn size(&self, mut id: u32) -> Option<usize> {
        let mut count = 1_usize;
        for _ in 0..MAX_DEPTH {
            let found = self.resolve(id)?;
            match (found.kind, found.extra) {
                (ARRAY, &[element, _, len]) => {
                    id = element.get();
                    count = count.checked_mul(index(len.get()))?;
                }
                (POINTER, _) => return count.checked_mul(size_of::<u64>()),
                _ => return count.checked_mul(index(found.size_or_type)),
            }
        }
        None
    }

    /// The type `id` without its typedefs and qualifiers. `void` has none.
    fn resolve(&self, mut id: u32) -> Option<Type<'a>> {
        for _ in 0..MAX_DEPTH {
            match self.get(id)? {
                alias if matches!(alias.kind, TYPEDEF..=RESTRICT | TYPE_TAG) => {
                    id = alias.size_or_type;
                }
                found => return Some(found),
            }
        }
        None
    }

    fn named<'s>(&'s self, kind: u32, name: &'s str) -> impl Iterator<Item = Type<'a>> + 's {
        let candidates = self.named.candidates(name.as_bytes());
        candidates
            .filter_map(|id| self.get(id))
            .filter(move |found| found.kind == kind && self.string(found.name) == name.as_bytes())
    }

    /// The number of the last type.
    #[inline]
    fn last_number(&self) -> u32 {
        self.starts.len().saturating_sub(1) as u32
    }

    #[inline]
    fn get(&self, id: u32) -> Option<Type<'a>> {
        Type::parse(self.words.get(index(*self.starts.get(index(id))?)..)?)
    }

    fn string(&self, offset: u32) -> &'a [u8] {
        until_nul(self.strings.get(index(offset)..).unwrap_or_default())
    }
}

/// Where in `words` each type starts, after a place that is none for `void`, unless one is unknown.
fn type_starts(words: &[U32]) -> Result<Option<Buffer<u32>>> {
    let mut starts = Buffer::filled(u32::MAX, 1)?;
    let mut start = 0;
    while let Some(rest @ [_, ..]) = words.get(start..) {
        let (Some(found), Ok(at)) = (Type::parse(rest), u32::try_from(start)) else {
            return Ok(None);
        };
        starts.push(at)?;
        start += 3 + found.extra.len();
    }
    Ok(Some(starts))
}

fn damaged() -> Fault {
    fault!(
        BAD_BTF,
        "the BTF of the kernel, or of a module in it, cannot be read"
    )
}
