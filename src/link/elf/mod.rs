// SPDX-License-Identifier: GPL-2.0

//! The structure of an ELF file, whatever is in it.

mod dynamic;
pub mod format;
mod strings;
mod symbols;

pub use dynamic::{Dynamic, Segments};
pub use strings::Strings;
pub use symbols::{Shndx, Symbols};

use crate::base::prelude::*;
use format::*;
use zerocopy::{FromBytes, Immutable, KnownLayout};

/// An ELF64 file.
///
/// # Invariants
///
/// Every section lies within the file and has a name. Together they are no larger than the file,
/// so a pass over all sections takes time in proportion to it.
#[derive(Clone, Copy)]
pub struct Elf<'a> {
    bytes: &'a [u8],
    header: &'a FileHeader,
    sections: &'a [SectionHeader],
    names: Strings<'a>,
    extent: usize,
}

/// A section of an [`Elf`].
#[derive(Clone, Copy)]
pub struct Section<'a> {
    /// Its place in the section table.
    pub index: usize,
    /// Its header.
    pub header: &'a SectionHeader,
    /// Its bytes in the file: none for `SHT_NOBITS`.
    pub data: &'a [u8],
    /// Its name, and the rest of the string table.
    name_onwards: &'a [u8],
}

impl<'a> Section<'a> {
    /// Its name.
    pub fn name(&self) -> &'a [u8] {
        crate::base::text::until_nul(self.name_onwards)
    }

    /// Whether it is called `name`.
    #[inline]
    pub fn is(&self, name: &[u8]) -> bool {
        self.name_onwards.get(name.len()) == Some(&0) && self.name_onwards.starts_with(name)
    }

    /// Whether its name begins with `prefix`.
    pub fn name_starts_with(&self, prefix: &[u8]) -> bool {
        self.name_onwards.starts_with(prefix)
    }

    /// Its contents as an array.
    pub fn entries<T: FromBytes + Immutable + KnownLayout>(&self) -> Result<&'a [T]> {
        <[T]>::ref_from_bytes(self.data).map_err(|_| {
            fault!(
                BAD_SECTION,
                "section {self} has {} bytes, which is no multiple of its entries' {}",
                self.data.len(),
                size_of::<T>()
            )
        })
    }
}

impl core::fmt::Display for Section<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match self.name() {
            b"" => write!(f, "#{}", self.index),
            name => Escaped(name).fmt(f),
        }
    }
}

impl<'a> Elf<'a> {
    /// Validates the header and section table of the file that `bytes` begin with.
    #[doc(alias = "elf_validity_ehdr", alias = "elf_validity_cache_sechdrs")]
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = file_header(bytes)?;
        let (sections, table_end) = section_table(bytes, header)?;
        let extent = contents_end(bytes, sections)?.max(table_end);

        let names_index = match (header.e_shstrndx.get(), sections.first()) {
            (SHN_XINDEX, Some(first)) => index(first.sh_link.get()),
            (names_index, _) => usize::from(names_index),
        };
        let names = Strings::new(bytes, sections.get(names_index), "section names")?;
        for (number, section) in sections.iter().enumerate() {
            ensure!(
                section.sh_type == SHT_NULL || names.has(section.sh_name.get()),
                BAD_SECTION,
                "the name of section #{number} lies outside the table of names"
            );
        }
        Ok(Self {
            bytes,
            header,
            sections,
            names,
            extent,
        })
    }

    /// The file's header.
    pub fn header(&self) -> &'a FileHeader {
        self.header
    }

    /// Where the file's last part ends. A signature starts there.
    pub fn extent(&self) -> usize {
        self.extent
    }

    /// The number of entries in the section table.
    pub fn section_count(&self) -> usize {
        self.sections.len()
    }

    /// The section at `index`, unless that entry is unused.
    #[inline]
    pub fn section(&self, index: usize) -> Option<Section<'a>> {
        let header = self.sections.get(index)?;
        (header.sh_type != SHT_NULL).then(|| Section {
            index,
            header,
            data: self.bytes.get(header.file_range()).unwrap_or_default(),
            name_onwards: self.names.tail(header.sh_name.get()),
        })
    }

    /// All sections that are in use.
    pub fn sections(&self) -> impl Iterator<Item = Section<'a>> + Clone + '_ {
        (1..self.sections.len()).filter_map(|index| self.section(index))
    }

    /// The first section called `name`.
    pub fn find(&self, name: &[u8]) -> Option<Section<'a>> {
        self.sections().find(|section| section.is(name))
    }

    /// Whether it is a shared object, or a program that is laid out as one.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.header.e_type == ET_DYN
    }

    /// The sections of relocations, each with the section that it applies to. A shared object has
    /// none: its linker has applied them, or left them to [`Dynamic::relocations`].
    pub fn relocations(&self) -> impl Iterator<Item = (Section<'a>, Section<'a>)> + '_ {
        let count = if self.is_shared() {
            0
        } else {
            self.sections.len()
        };
        (1..count)
            .filter_map(|index| self.section(index))
            .filter(|section| matches!(section.header.sh_type.get(), SHT_RELA | SHT_REL))
            .filter_map(|table| Some((table, self.section(index(table.header.sh_info.get()))?)))
    }

    /// The id that the linker gave this build.
    pub fn build_id(&self) -> Option<&'a [u8]> {
        self.sections()
            .filter(|section| section.header.sh_type == SHT_NOTE && section.header.has(SHF_ALLOC))
            .find_map(|section| build_id_in(section.data))
    }
}

/// The GNU build id among the ELF `notes`.
pub fn build_id_in(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let (note, rest) = NoteHeader::ref_from_prefix(notes).ok()?;
        let padded = |size: u32| index(size).checked_next_multiple_of(4);
        let (owner, rest) = rest.split_at_checked(padded(note.n_namesz.get())?)?;
        if note.n_type == NT_GNU_BUILD_ID && owner == b"GNU\0" {
            return rest.get(..index(note.n_descsz.get()));
        }
        notes = rest.get(padded(note.n_descsz.get())?..)?;
    }
}

fn file_header(bytes: &[u8]) -> Result<&FileHeader> {
    if !bytes.starts_with(&MAGIC) {
        return Err(crate::unpack::Format::unknown(bytes));
    }
    let (header, _) = FileHeader::ref_from_prefix(bytes).map_err(|_| {
        let len = bytes.len();
        fault!(TRUNCATED, "the file ends after {len} bytes, in its header")
    })?;
    ensure!(
        header.class == ELFCLASS64 && header.data == ELFDATA2LSB,
        WRONG_MACHINE,
        "the file has ELF class {} and byte order {}, so it is not 64-bit and little-endian",
        header.class,
        header.data
    );
    Ok(header)
}

/// The section table, and the offset at which it ends.
fn section_table<'a>(bytes: &'a [u8], header: &FileHeader) -> Result<(&'a [SectionHeader], usize)> {
    ensure!(
        header.e_type != ET_DYN || header.e_shoff != 0,
        MISSING_TABLE,
        "the shared object has no section table, so the kernel's tables cannot be found in it"
    );
    let entry_size = size_of::<SectionHeader>();
    ensure!(
        usize::from(header.e_shentsize) == entry_size,
        BAD_HEADER,
        "a section header is said to have {} bytes, not {entry_size}",
        header.e_shentsize.get()
    );
    let start = index(header.e_shoff.get());
    let truncated = || {
        let len = bytes.len();
        fault!(
            TRUNCATED,
            "the section table, at offset {start}, runs past the end of the file's {len} bytes"
        )
    };
    let table = bytes.get(start..).ok_or_else(truncated)?;
    let (first, _) = SectionHeader::ref_from_prefix(table).map_err(|_| truncated())?;
    // With extended numbering, the count that does not fit the header is in the unused entry.
    let (count, leftover) = match header.e_shnum.get() {
        0 => (index(first.sh_size.get()), 0),
        count => (usize::from(count), first.sh_size.get()),
    };
    ensure!(
        count > 0 && first.sh_type == SHT_NULL && first.sh_addr == 0 && leftover == 0,
        BAD_SECTION,
        "the section table does not begin with an unused entry"
    );
    let (sections, _) =
        <[SectionHeader]>::ref_from_prefix_with_elems(table, count).map_err(|_| truncated())?;
    ensure!(
        count <= MAX_SECTIONS,
        TOO_LARGE,
        "the file has {count} sections; the limit is {MAX_SECTIONS}"
    );
    Ok((sections, start + count * entry_size))
}

/// The offset at which the last section's contents end.
fn contents_end(bytes: &[u8], sections: &[SectionHeader]) -> Result<usize> {
    let (mut end, mut total) = (0, 0);
    for (number, section) in sections.iter().enumerate() {
        let range = section.file_range();
        ensure!(
            range.end <= bytes.len(),
            TRUNCATED,
            "section #{number}, of {} bytes at offset {}, runs past the end of the file's {} bytes",
            section.sh_size.get(),
            range.start,
            bytes.len()
        );
        end = end.max(range.end);
        total += range.len();
    }
    ensure!(
        total <= end,
        BAD_SECTION,
        "sections overlap: they claim {total} bytes among the file's first {end}"
    );
    Ok(end)
}
