// SPDX-License-Identifier: GPL-2.0

//! ELF headers with final addresses, for those of the kernel's functions that want to read a module's sections.

use crate::base::prelude::*;
use crate::link::elf::format::*;
use crate::link::image::Span;
use crate::link::layout::Output;
use crate::link::{Area, Layout, LoadInfo, Object, Report};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

/// The kernel allocates the files of /sys/module/*/sections in one piece, which holds this many.
const MAX_IN_SYSFS: usize = 1 << 15;

/// A section's name, and its header but for `sh_name`.
type Row<'a> = (&'a [u8], SectionHeader);

/// A file header, a section table, and the sections' names.
///
/// # Invariants
///
/// `words` hold those three in that order. The table begins with the null section and ends with
/// that of the names.
pub struct SectionTable {
    words: Buffer<u64>,
    count: usize,
}

/// The header of a section that is in memory.
fn loaded(kind: u32, flags: u64, address: u64, size: usize) -> SectionHeader {
    let mut header = SectionHeader::new_zeroed();
    header.sh_type.set(kind);
    header.sh_flags.set(flags);
    header.sh_addr.set(address);
    header.sh_size.set(size as u64);
    header
}

fn row<'a>(linked: &LoadInfo<'_>, output: &Output<'a>) -> Row<'a> {
    let Output { span, .. } = *output;
    // sysfs serves a note from the module's memory for as long as the module is there.
    let kind = if span.area.is_init() {
        SHT_PROGBITS
    } else {
        output.kind
    };
    (
        output.name,
        loaded(kind, output.flags, linked.address(span), span.size),
    )
}

impl SectionTable {
    /// A table of the `rows`, which are numbered from 1.
    fn new(file_header: &FileHeader, rows: &[Row<'_>]) -> Result<Self> {
        let count = rows.len() + 2;
        ensure!(
            count < usize::from(SHN_LORESERVE),
            TOO_LARGE,
            "the kernel cannot be given a table of {count} sections"
        );
        let names_offset = size_of::<FileHeader>() + count * size_of::<SectionHeader>();
        let names_size = 1 + rows.iter().map(|(name, _)| name.len() + 1).sum::<usize>();
        let mut words = Buffer::filled(0_u64, (names_offset + names_size).div_ceil(8))?;

        let parts = FileHeader::mut_from_prefix(words.as_mut_bytes()).ok();
        let parts = parts.and_then(|(header, rest)| {
            let (table, names) = <[SectionHeader]>::mut_from_prefix_with_elems(rest, count).ok()?;
            Some((header, table.split_last_mut()?, names))
        });
        let (header, (of_names, table), names) =
            parts.ok_or_else(|| fault!(BAD_SECTION, "the section table does not fit"))?;
        *header = *file_header;
        header.e_shoff.set(size_of::<FileHeader>() as u64);
        header.e_shnum.set(count as u16);
        header.e_shstrndx.set(count as u16 - 1);
        *of_names = loaded(SHT_STRTAB, 0, 0, names_size);
        of_names.sh_offset.set(names_offset as u64);

        let mut offset = 1;
        for (slot, (name, section)) in table.iter_mut().skip(1).zip(rows) {
            *slot = *section;
            slot.sh_name.set(offset as u32);
            if let Some(room) = names.get_mut(offset..offset + name.len()) {
                room.copy_from_slice(name);
            }
            offset += name.len() + 1;
        }
        Ok(Self { words, count })
    }

    /// A table of those sections of a module that have one of these `names`.
    pub fn of<'n>(
        linked: &LoadInfo<'_>,
        names: impl IntoIterator<Item = &'n [u8]>,
    ) -> Result<Self> {
        let names = names.into_iter();
        let mut rows = Buffer::with_capacity(names.size_hint().0)?;
        let outputs = names.filter_map(|name| linked.layout.output(name));
        rows.extend(outputs.map(|output| row(linked, output)))?;
        Self::new(linked.object.elf.header(), &rows)
    }

    /// A table of the sections that /sys/module shows.
    pub fn for_sysfs(linked: &LoadInfo<'_>, report: &mut Report) -> Result<Self> {
        let (object, layout) = (&linked.object, &linked.layout);
        let table = layout.kallsyms.init;
        let mut rows = Buffer::with_capacity(layout.outputs().len() + 2)?;
        let shown = layout
            .outputs()
            .iter()
            .filter(|o| o.span.size > 0 && o.span.area != Area::PerCpu);
        rows.extend(shown.map(|output| row(linked, output)))?;
        let mut add =
            |name: &'static [u8], span: Span| match rows.iter().any(|(taken, _)| *taken == name) {
                true => Ok(()),
                false => rows.push((
                    name,
                    loaded(SHT_PROGBITS, SHF_ALLOC, linked.address(span), span.size),
                )),
            };
        add(b".symtab", table.symbols)?;
        add(b".strtab", table.strings)?;

        let is_file_name =
            |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.contains(&b'/');
        let count = rows.len();
        rows.retain(|(name, _)| is_file_name(name));
        rows.truncate(MAX_IN_SYSFS);
        if rows.len() < count {
            report.note(format_args!(
                "sysfs shows {} of the module's {count} sections: it takes {MAX_IN_SYSFS}, and \
                 only names that a file can have",
                rows.len()
            ));
        }
        Self::new(object.elf.header(), &rows)
    }

    /// The file's sections under their own numbers, which its relocations use, at their final
    /// addresses.
    pub fn all(
        object: &Object<'_>,
        layout: &Layout<'_>,
        address: impl Fn(Span) -> u64,
    ) -> Result<Self> {
        let rows = (1..object.elf.section_count()).map(|index| {
            let symbols =
                (index == object.symbols.section.index).then_some(layout.kallsyms.init.symbols);
            match (
                object.elf.section(index),
                symbols.or(layout.input_span(index)),
            ) {
                (Some(section), Some(span)) => {
                    let mut header = *section.header;
                    header.sh_addr.set(address(span));
                    header.sh_flags |= SHF_ALLOC;
                    (section.name(), header)
                }
                _ => (&b""[..], loaded(SHT_NULL, 0, 0, 0)),
            }
        });
        Self::new(object.elf.header(), &Buffer::collect(rows)?)
    }

    /// The number of sections.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The whole, aligned for its headers.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.words.as_mut_bytes()
    }
}
