// SPDX-License-Identifier: GPL-2.0

//! The symbol tables that a module keeps for `/proc/kallsyms`, backtraces and probes.
//!
//! While init runs the kernel uses a copy of the file's whole table. After that it uses a second
//! one, without the symbols that are gone.

use crate::base::prelude::*;
use crate::link::elf::format::*;
use crate::link::elf::Shndx;
use crate::link::image::Span;
use crate::link::layout::{Cursors, Output, TAGS_SECTION};
use crate::link::object::THIS_MODULE_SECTION;
use crate::link::{Area, Image, Layout, Object};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

/// The three arrays of a `struct mod_kallsyms`.
#[derive(Clone, Copy)]
pub struct SymbolTable {
    /// The symbols, whose values are addresses.
    pub symbols: Span,
    /// Their names.
    pub strings: Span,
    /// For each symbol, its letter as `nm` would show it.
    pub types: Span,
}

/// A symbol that stays after init.
struct Kept {
    number: u32,
    name_len: u32,
}

/// The places of a module's symbol tables.
pub struct Kallsyms {
    /// The table in use during init.
    pub init: SymbolTable,
    /// Room for the `struct mod_kallsyms` that describes `init`.
    pub init_descriptor: Span,
    /// The table in use afterwards.
    pub core: SymbolTable,
    kept: Buffer<Kept>,
    /// What `module.lds` would have defined in a bare object, by name and offset.
    added: Buffer<(&'static [u8], Span)>,
}

/// The symbols at the start and the end of a module's allocation tags.
pub(crate) const TAG_BOUNDS: [&[u8]; 2] = [b"__start_alloc_tags", b"__stop_alloc_tags"];

const SYMBOL_SIZE: usize = size_of::<Symbol>();

impl Kallsyms {
    /// Makes room for both tables at the ends of the data areas.
    #[doc(alias = "layout_symtab")]
    pub(crate) fn reserve(
        object: &Object<'_>,
        spans: &[Option<Span>],
        outputs: &[Output<'_>],
        cursors: &mut Cursors,
    ) -> Result<Self> {
        let symbols = &object.symbols;
        let added = tag_bounds(object, outputs)?;
        let added_names: usize = added.iter().map(|(name, _)| name.len() + 1).sum();

        let mut kept = Buffer::with_capacity(symbols.entries.len())?;
        let mut names = 1 + added_names;
        for (number, symbol, shndx) in symbols.iter() {
            object.target.pace(number)?;
            let stays = match shndx {
                Shndx::Section(section) if symbol.st_name != 0 => {
                    matches!(spans.get(section), Some(Some(span)) if !span.area.is_init())
                }
                _ => false,
            };
            // A live patch is relocated again whenever a module that it patches is loaded.
            if stays || object.info.livepatch {
                let name_len = symbols.name(symbol).len();
                names += name_len + 1;
                ensure!(
                    names <= MAX_ALL_NAMES,
                    TOO_LARGE,
                    "the names of the symbols have more than the limit of {MAX_ALL_NAMES} bytes"
                );
                kept.push(Kept {
                    number: number as u32,
                    name_len: name_len as u32,
                })?;
            }
        }

        let mut take = |area, size, align| cursors.take(area, size, align, b".symtab");
        let count = 1 + kept.len() + added.len();
        let core = SymbolTable {
            symbols: take(Area::Data, count * SYMBOL_SIZE, align_of::<u64>())?,
            strings: take(Area::Data, names, 1)?,
            types: take(Area::Data, count, 1)?,
        };
        let count = symbols.entries.len() + added.len();
        let all = take(Area::InitData, count * SYMBOL_SIZE, align_of::<u64>())?;
        let strings = take(Area::InitData, symbols.names.bytes().len() + added_names, 1)?;
        let descriptor_size = object.target.abi.mod_kallsyms.size;
        Ok(Self {
            init_descriptor: take(Area::InitData, descriptor_size, align_of::<u64>())?,
            init: SymbolTable {
                symbols: all,
                strings,
                types: take(Area::InitData, count, 1)?,
            },
            core,
            kept,
            added,
        })
    }

    /// Writes the table for init, given the address of each of the file's symbols.
    pub(crate) fn write_init(
        &self,
        object: &Object<'_>,
        layout: &Layout<'_>,
        addresses: &[u64],
        image: &mut Image<'_>,
    ) -> Result {
        let symbols = &object.symbols;
        let mut added = Buffer::new();
        let mut name_offset = symbols.names.bytes().len();
        for &(name, span) in self.added.iter() {
            let mut symbol = Symbol::new_zeroed();
            symbol.st_name.set(name_offset as u32);
            symbol.st_info = STB_GLOBAL << 4;
            symbol.st_shndx.set(SHN_ABS);
            symbol.st_value.set(image.address(span));
            added.push(symbol)?;
            name_offset += name.len() + 1;
        }

        let [table, strings, types] = self.init.split(image)?;
        let (own, rest) = fill(table, symbols.entries.as_bytes())?;
        fill(rest, added.as_bytes())?;
        for (symbol, &address) in as_symbols(own)?.iter_mut().zip(addresses) {
            symbol.st_value.set(address);
        }
        let (_, mut rest) = fill(strings, symbols.names.bytes())?;
        for (name, _) in self.added.iter() {
            rest = fill(fill(rest, name)?.1, b"\0")?.1;
        }
        let sections = (0..object.elf.section_count()).map(|at| section_letter(object, layout, at));
        let section_letters = Buffer::collect(sections)?;
        let (_, types) = fill(types, b"U")?;
        let (own, added) = types
            .split_at_mut_checked(symbols.entries.len() - 1)
            .ok_or_else(miscounted)?;
        for (slot, (_, symbol, shndx)) in own.iter_mut().zip(symbols.iter()) {
            *slot = letter(symbol, shndx, &section_letters);
        }
        added.fill(b'd');
        Ok(())
    }

    /// Copies the symbols that stay from the table for init.
    #[doc(alias = "add_kallsyms")]
    pub(crate) fn write_core(&self, object: &Object<'_>, image: &mut Image<'_>) -> Result {
        // The two tables are in different areas, which `Image` lends only one at a time.
        let init_data = core::mem::take(&mut image[Area::InitData].bytes);
        let copied = self.copy_kept(object, init_data, image);
        image[Area::InitData].bytes = init_data;
        copied
    }

    fn copy_kept(&self, object: &Object<'_>, init_data: &[u8], image: &mut Image<'_>) -> Result {
        let part = |span: Span| init_data.get(span.range()).ok_or_else(miscounted);
        let all = <[Symbol]>::ref_from_bytes(part(self.init.symbols)?).map_err(|_| miscounted())?;
        let (all_names, all_types) = (part(self.init.strings)?, part(self.init.types)?);
        let own = self
            .kept
            .iter()
            .map(|k| (index(k.number), index(k.name_len)));
        let added = (object.symbols.entries.len()..).zip(self.added.iter().map(|a| a.0.len()));

        let [table, mut strings, types] = self.core.split(image)?;
        let mut slots = as_symbols(table)?.iter_mut().zip(types);
        let mut name_offset = 0;
        for (number, name_len) in [(0, 0)].into_iter().chain(own).chain(added) {
            let parts = (slots.next(), all.get(number), all_types.get(number));
            let (Some((slot, letter)), Some(symbol), Some(&own_letter)) = parts else {
                return Err(miscounted());
            };
            let start = index(symbol.st_name.get());
            let name = all_names.get(start..=start + name_len);
            strings = fill(strings, name.ok_or_else(miscounted)?)?.1;
            (*slot, *letter) = (*symbol, own_letter);
            slot.st_name.set(name_offset);
            name_offset += name_len as u32 + 1;
        }
        Ok(())
    }
}

impl SymbolTable {
    /// The number of symbols.
    pub fn count(&self) -> usize {
        self.types.size
    }

    /// The three arrays, which follow each other in one area.
    fn split<'i>(&self, image: &'i mut Image<'_>) -> Result<[&'i mut [u8]; 3]> {
        let start = self.symbols.offset;
        let size = self.types.range().end - start;
        let all = image.bytes_mut(Span {
            size,
            ..self.symbols
        })?;
        let cut = |bytes: &'i mut [u8], at| bytes.split_at_mut_checked(at).ok_or_else(miscounted);
        let (rest, types) = cut(all, self.types.offset - start)?;
        let (symbols, rest) = cut(rest, self.symbols.size)?;
        Ok([symbols, cut(rest, self.strings.size)?.0, types])
    }
}

/// The kernel finds a module's allocation tags through these two symbols.
fn tag_bounds(
    object: &Object<'_>,
    outputs: &[Output<'_>],
) -> Result<Buffer<(&'static [u8], Span)>> {
    if !object.is_bare() || !object.target.config.allocation_tags {
        return Ok(Buffer::new());
    }
    // It wants them even where there are no tags.
    let span_of = |name| outputs.iter().find(|o| o.name == name).map(|o| o.span);
    let none = span_of(THIS_MODULE_SECTION).map(|span| Span { size: 0, ..span });
    let bounds = span_of(TAGS_SECTION).or(none).map(|span| {
        let offset = span.range().end;
        [span, Span { offset, ..span }]
    });
    Buffer::collect(TAG_BOUNDS.into_iter().zip(bounds.into_iter().flatten()))
}

/// The letter of `nm`, before the kernel makes that of an export a capital.
#[doc(alias = "elf_type")]
fn letter(symbol: &Symbol, shndx: Shndx, section_letters: &[u8]) -> u8 {
    match shndx {
        _ if symbol.binding() == STB_WEAK && symbol.kind() == STT_OBJECT => b'v',
        _ if symbol.binding() == STB_WEAK => b'w',
        Shndx::Undefined => b'U',
        Shndx::Absolute => b'a',
        Shndx::Section(section) => section_letters.get(section).copied().unwrap_or(b'?'),
        Shndx::Common | Shndx::Livepatch => b'?',
    }
}

fn section_letter(object: &Object<'_>, layout: &Layout<'_>, index: usize) -> u8 {
    let Some(section) = object.elf.section(index) else {
        return b'?';
    };
    match layout.input_span(section.index).map(|span| span.area) {
        Some(Area::PerCpu) => b'a',
        _ if section.header.has(SHF_EXECINSTR) => b't',
        _ if section.header.sh_type == SHT_NOBITS => b'b',
        Some(_) if section.header.has(SHF_WRITE) => b'd',
        Some(_) => b'r',
        None if section.name_starts_with(b".debug") => b'n',
        None => b'?',
    }
}

/// Copies `from` to the start of `to`, and splits `to` there.
#[inline]
fn fill<'t>(to: &'t mut [u8], from: &[u8]) -> Result<(&'t mut [u8], &'t mut [u8])> {
    let (filled, rest) = to.split_at_mut_checked(from.len()).ok_or_else(miscounted)?;
    filled.copy_from_slice(from);
    Ok((filled, rest))
}

fn as_symbols(bytes: &mut [u8]) -> Result<&mut [Symbol]> {
    <[Symbol]>::mut_from_bytes(bytes).map_err(|_| miscounted())
}

#[cold]
fn miscounted() -> crate::link::Fault {
    fault!(BAD_SYMBOL, "the symbols do not fit the room made for them")
}
