// SPDX-License-Identifier: GPL-2.0

//! The contents of a debug section, as a final link would leave them.

use crate::base::buffer::Buffer;
use crate::base::fault::{ensure, fault, Result};
use crate::base::limits::MAX_DEBUG_RATIO;
use crate::link::arch::{Arch, Formula, Width};
use crate::link::elf::format::{index, Rela};
use crate::link::elf::{Elf, Section, Symbols};
use zerocopy::little_endian::{U32, U64};
use zerocopy::FromBytes;
use zerocopy_derive::{FromBytes, Immutable, KnownLayout, Unaligned};

const SHF_COMPRESSED: u64 = 0x800;
const ELFCOMPRESS_ZLIB: u32 = 1;
const ELFCOMPRESS_ZSTD: u32 = 2;

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct CompressionHeader {
    ch_type: U32,
    ch_reserved: U32,
    ch_size: U64,
    ch_addralign: U64,
}

/// How a section is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// As in RFC 1950.
    Zlib,
    /// As in RFC 8878.
    Zstd,
}

/// Decodes its input, and returns whether that gave just enough to fill its output.
pub type Decompress<'f> = &'f dyn Fn(Compression, &[u8], &mut [u8]) -> Result<bool>;

/// The file that debug sections are taken from.
#[derive(Clone, Copy)]
pub struct Source<'s, 'a> {
    /// Its structure.
    pub elf: &'s Elf<'a>,
    /// Its symbols.
    pub symbols: &'s Symbols<'a>,
    /// Its machine.
    pub arch: &'s dyn Arch,
    /// The decoders.
    pub decompress: Decompress<'s>,
    /// As [`Target::should_stop`](crate::link::Target::should_stop).
    pub should_stop: fn() -> bool,
}

/// A section's bytes in the file, or else a copy.
pub(super) enum Contents<'a> {
    Borrowed(&'a [u8]),
    Owned(Buffer<u8>),
}

impl core::ops::Deref for Contents<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}

impl<'a> Source<'_, 'a> {
    /// The contents of `section`, which are empty if there is none, up to `limit` bytes.
    pub(super) fn contents(
        &self,
        section: Option<Section<'a>>,
        limit: usize,
    ) -> Result<Contents<'a>> {
        let Some(section) = section else {
            return Ok(Contents::Borrowed(&[]));
        };
        let mut copy = match section.header.has(SHF_COMPRESSED) {
            true => Some(self.unpack(section, limit)?),
            false => check_size(section, section.data.len(), limit).map(|()| None)?,
        };
        let tables = self.elf.relocations();
        for (table, _) in tables.filter(|(_, target)| target.index == section.index) {
            let mut bytes = copy.map_or_else(|| Buffer::copied(section.data), Ok)?;
            self.relocate(&mut bytes, table)?;
            copy = Some(bytes);
        }
        Ok(copy.map_or(Contents::Borrowed(section.data), Contents::Owned))
    }

    fn unpack(&self, section: Section<'a>, limit: usize) -> Result<Buffer<u8>> {
        let damaged = || fault!(BAD_DEBUG_DATA, "section {section} cannot be decompressed");
        let (header, packed) =
            CompressionHeader::ref_from_prefix(section.data).map_err(|_| damaged())?;
        let compression = match header.ch_type.get() {
            ELFCOMPRESS_ZLIB => Compression::Zlib,
            ELFCOMPRESS_ZSTD => Compression::Zstd,
            _ => return Err(damaged()),
        };
        let size = index(header.ch_size.get());
        check_size(section, size, limit)?;
        ensure!(
            size / MAX_DEBUG_RATIO <= section.data.len(),
            TOO_LARGE,
            "section {section} unpacks to more than the limit of {MAX_DEBUG_RATIO} times its size"
        );
        let mut bytes = Buffer::filled(0, size)?;
        let is_whole = (self.decompress)(compression, packed, &mut bytes)?;
        is_whole.then_some(bytes).ok_or_else(damaged)
    }

    /// Fills in the offsets into other debug sections. Addresses are of no use, and stay open.
    fn relocate(&self, bytes: &mut [u8], table: Section<'a>) -> Result {
        let formulas = self.arch.formulas();
        let is_offset = |formula: &Option<Formula>| {
            formula.is_some_and(|formula| formula.width == Width::Unsigned32)
        };
        let offset_kind = formulas.iter().position(is_offset);
        for rela in table.entries::<Rela>()? {
            if Some(index(rela.r_type.get())) != offset_kind {
                continue;
            }
            let symbol = self.symbols.entries.get(index(rela.r_sym.get()));
            let place = bytes.get_mut(index(rela.r_offset.get())..);
            let (Some(symbol), Some(place)) = (symbol, place.and_then(<[u8]>::first_chunk_mut))
            else {
                return Err(fault!(
                    BAD_DEBUG_DATA,
                    "the relocation for offset {:#x} in {table} has no such place or symbol",
                    rela.r_offset.get()
                ));
            };
            let base = symbol.st_value.get();
            *place = (base.wrapping_add_signed(rela.r_addend.get()) as u32).to_le_bytes();
        }
        Ok(())
    }
}

fn check_size(section: Section<'_>, size: usize, limit: usize) -> Result {
    ensure!(
        size <= limit,
        TOO_LARGE,
        "section {section} has {size} bytes; the limit is {limit}"
    );
    Ok(())
}
