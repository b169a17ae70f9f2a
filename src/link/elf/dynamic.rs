// SPDX-License-Identifier: GPL-2.0

//! What a shared object has for its loader: segments, the dynamic table, and what that points to.

use super::format::*;
use super::{Elf, Symbols};
use crate::base::prelude::*;
use zerocopy::FromBytes;

/// A shared object for the kernel has about a dozen segments.
const MAX_SEGMENTS: usize = 64;

/// The program headers of an [`Elf`].
#[derive(Clone, Copy)]
pub struct Segments<'a> {
    file: &'a [u8],
    headers: &'a [ProgramHeader],
}

impl<'a> Segments<'a> {
    /// Finds the table.
    pub fn parse(elf: &Elf<'a>) -> Result<Self> {
        let (header, entry_size) = (elf.header, size_of::<ProgramHeader>());
        let count = usize::from(header.e_phnum.get());
        ensure!(
            usize::from(header.e_phentsize) == entry_size && count <= MAX_SEGMENTS,
            BAD_HEADER,
            "the file has {count} program headers of {} bytes, not up to {MAX_SEGMENTS} of \
             {entry_size}",
            header.e_phentsize.get()
        );
        let file = elf.bytes.get(..elf.extent).unwrap_or_default();
        let table = file.get(index(header.e_phoff.get())..).unwrap_or_default();
        let (headers, _) =
            <[ProgramHeader]>::ref_from_prefix_with_elems(table, count).map_err(|_| {
                fault!(
                    TRUNCATED,
                    "the program headers run past the end of the file"
                )
            })?;
        Ok(Self { file, headers })
    }

    /// The segments of this `PT_*` `kind`.
    #[inline]
    pub fn of(&self, kind: u32) -> impl Iterator<Item = &'a ProgramHeader> {
        let headers = self.headers.iter();
        headers.filter(move |header| header.p_type == kind)
    }

    /// The segment of this `kind` that holds the `size` bytes at `address`.
    #[inline]
    pub fn holding(&self, kind: u32, address: u64, size: u64) -> Option<&'a ProgramHeader> {
        self.of(kind).find(|segment| segment.holds(address, size))
    }

    /// The bytes of the file that would be loaded at `address`, up to the end of their segment.
    pub fn onwards(&self, address: u64) -> Option<&'a [u8]> {
        let segment = self.holding(PT_LOAD, address, 1)?;
        let bytes = self.file.get(index(segment.p_offset.get())..)?;
        let bytes = bytes.get(..index(segment.p_filesz.get()))?;
        bytes.get(index(address - segment.p_vaddr.get())..)
    }

    /// The array of `what` that has `size` bytes at `address`.
    fn array<T>(&self, what: &str, address: u64, size: u64) -> Result<&'a [T]>
    where
        T: FromBytes + zerocopy::Immutable,
    {
        let bytes = self.onwards(address).unwrap_or_default().get(..index(size));
        let array = bytes.and_then(|bytes| <[T]>::ref_from_bytes(bytes).ok());
        array.ok_or_else(|| {
            fault!(
                BAD_SHARED_OBJECT,
                "the {size} bytes at {address:#x} are not whole {what} within a segment"
            )
        })
    }
}

/// The dynamic table of a shared object, and its symbols and relocations.
#[derive(Clone, Copy)]
pub struct Dynamic<'a> {
    /// The file's segments.
    pub segments: Segments<'a>,
    /// The symbols that the relocations name.
    pub symbols: Symbols<'a>,
    entries: &'a [DynamicEntry],
    relocations: [&'a [Rela]; 2],
}

impl<'a> Dynamic<'a> {
    /// Finds and validates the tables.
    pub fn parse(elf: &Elf<'a>) -> Result<Self> {
        let segments = Segments::parse(elf)?;
        let table = segments.of(PT_DYNAMIC).next();
        let table = table.ok_or_else(|| fault!(BAD_SHARED_OBJECT, "it has no dynamic table"))?;
        let (address, size) = (table.p_vaddr.get(), table.p_filesz.get());
        let mut dynamic = Self {
            segments,
            symbols: Symbols::parse_kind(elf, SHT_DYNSYM)?,
            entries: segments.array("dynamic entries", address, size)?,
            relocations: [&[]; 2],
        };
        let array = |address, size| match (dynamic.get(address), dynamic.get(size)) {
            (None, None) => Ok(&[][..]),
            (Some(address), Some(size)) => segments.array("relocations", address, size),
            _ => Err(fault!(
                BAD_SHARED_OBJECT,
                "a table of relocations lacks its address or its size"
            )),
        };
        dynamic.relocations = [array(DT_RELA, DT_RELASZ)?, array(DT_JMPREL, DT_PLTRELSZ)?];
        Ok(dynamic)
    }

    /// The value of the first entry with this `DT_*` `tag`.
    pub fn get(&self, tag: u64) -> Option<u64> {
        let mut entries = self.entries.iter().take_while(|e| e.d_tag != DT_NULL);
        entries.find(|e| e.d_tag == tag).map(|e| e.d_val.get())
    }

    /// All its relocations, whose offsets are addresses in the file's own terms.
    #[inline]
    pub fn relocations(&self) -> impl Iterator<Item = &'a Rela> {
        self.relocations.into_iter().flatten()
    }

    /// Whether all its relocations are of the one form that [`Self::relocations`] yields.
    pub fn has_plain_relocations(&self) -> bool {
        self.get(DT_REL).or(self.get(DT_RELR)).is_none()
            && self.get(DT_PLTREL).is_none_or(|form| form == DT_RELA)
    }
}
