// SPDX-License-Identifier: GPL-2.0

//! The one writer of relocations. What each type computes is the architecture's data.

use crate::base::prelude::*;
use crate::link::arch::{Formula, Instruction, Misfit, Veneers, Width};
use crate::link::elf::format::{index, Rela, SHF_RELA_LIVEPATCH, SHT_RELA};
use crate::link::elf::{Section, Shndx};
use crate::link::image::{PerArea, Span};
use crate::link::{Area, Image, Layout, Object, Target};
use core::fmt::Display;

/// Stands for the address of a symbol whose section is not loaded. No real address is like it.
pub(crate) const NOT_LOADED: u64 = 0xdead_0000_0000_0000;

/// The relocations of one loaded section.
struct Table<'o, 'a> {
    object: &'o Object<'a>,
    formulas: &'static [Option<Formula>],
    entries: &'a [Rela],
    section: Section<'a>,
    span: Span,
    /// The kernel's livepatch core applies these, once it has found their symbols.
    is_livepatch: bool,
}

/// The veneers that have been made so far. [`Veneers`] describes the members.
#[derive(Default)]
#[doc(alias = "mod_plt_sec")]
struct Plts {
    spans: PerArea<Option<Span>>,
    used: PerArea<usize>,
    latest: Buffer<u32>,
}

impl Plts {
    fn new(object: &Object<'_>, layout: &Layout<'_>) -> Result<Self> {
        let mut plts = Self::default();
        for area in Area::ALL {
            let name = object.target.arch.veneer_section(area);
            plts.spans[area] = name.and_then(|name| layout.span(name));
        }
        if plts.spans.0.iter().any(Option::is_some) {
            plts.latest = Buffer::filled(0, object.symbols.entries.len())?;
        }
        Ok(plts)
    }
}

/// Relocates every section, given the address of each symbol. A section's first fault is reported.
#[doc(alias = "apply_relocations", alias = "apply_relocate_add")]
pub(crate) fn relocate(
    object: &Object<'_>,
    layout: &Layout<'_>,
    addresses: &[u64],
    image: &mut Image<'_>,
    report: &mut Report,
) -> Result {
    let mut plts = Plts::new(object, layout)?;
    for table in tables(object, layout) {
        let applied = table.and_then(|table| table.apply(addresses, image, &mut plts));
        // Describing a fault takes a search of the symbols.
        if report.record(applied).is_none() && report.is_full() {
            break;
        }
        object.target.checkpoint()?;
    }
    report.verdict()
}

/// Reports what is wrong with the relocations at any address, for a link that cannot go further.
pub fn survey_relocations(object: &Object<'_>, layout: &Layout<'_>, report: &mut Report) {
    for table in tables(object, layout) {
        if report
            .record(table.and_then(|table| table.survey()))
            .is_none()
            && report.is_full()
        {
            break;
        }
    }
}

fn tables<'o, 'a>(
    object: &'o Object<'a>,
    layout: &'o Layout<'a>,
) -> impl Iterator<Item = Result<Table<'o, 'a>>> {
    let formulas = object.target.arch.formulas();
    object
        .elf
        .relocations()
        .filter_map(move |(table, section)| {
            // Of `struct module`, only the entry points are taken.
            let span = layout.input_span(section.index)?;
            let is_livepatch = table.header.has(SHF_RELA_LIVEPATCH);
            (span != layout.this_module || is_livepatch).then(|| {
                ensure!(
                    table.header.sh_type == SHT_RELA,
                    BAD_RELOCATION,
                    "section {table} holds relocations without addends"
                );
                ensure!(
                    section.header.sh_type != SHT_RELA,
                    BAD_RELOCATION,
                    "section {table} would change the relocations in {section}"
                );
                if is_livepatch {
                    // The livepatch core writes to a section's final address, and reads the
                    // symbols.
                    let is_symbols = section.index == object.symbols.section.index;
                    ensure!(
                        span != layout.this_module && span.area != Area::PerCpu && !is_symbols,
                        BAD_RELOCATION,
                        "section {table} is a live patch's, which cannot relocate {section}"
                    );
                    check_livepatch(object, layout, table)?;
                }
                Ok(Table {
                    object,
                    formulas,
                    entries: table.entries()?,
                    section,
                    span,
                    is_livepatch,
                })
            })
        })
}

/// The livepatch core reads such a `table` from the module's memory, whenever its object is loaded.
fn check_livepatch(object: &Object<'_>, layout: &Layout<'_>, table: Section<'_>) -> Result {
    ensure!(
        object.info.livepatch && table.name_starts_with(b".klp.rela."),
        BAD_RELOCATION,
        "section {table} is marked for a live patch, and is not the .klp.rela.* of one"
    );
    let area = layout.input_span(table.index).map(|span| span.area);
    ensure!(
        matches!(area, Some(Area::Rodata | Area::Data)),
        BAD_RELOCATION,
        "section {table} is not in data that the module keeps"
    );
    for (step, rela) in table.entries::<Rela>()?.iter().enumerate() {
        object.target.pace(step)?;
        let symbol = object.symbols.get(index(rela.r_sym.get()));
        ensure!(
            symbol.is_some_and(|(_, shndx)| shndx == Shndx::Livepatch),
            BAD_RELOCATION,
            "section {table} refers to {}, which is no livepatch symbol",
            object.referent(rela)
        );
    }
    Ok(())
}

impl Table<'_, '_> {
    fn survey(&self) -> Result {
        for (step, rela) in self.entries.iter().enumerate() {
            self.object.target.pace(step)?;
            let size = self.formula(rela)?.width.bytes();
            if index(rela.r_offset.get()).saturating_add(size) > self.span.size {
                return Err(self.outside(rela));
            }
            if index(rela.r_sym.get()) >= self.object.symbols.entries.len() {
                return Err(self.no_symbol(rela));
            }
        }
        Ok(())
    }

    fn apply(&self, addresses: &[u64], image: &mut Image<'_>, plts: &mut Plts) -> Result {
        if self.is_livepatch {
            return self.survey();
        }
        let base = image.address(self.span);
        let plt = plts.spans[self.span.area];
        let address = plt.map_or(0, |plt| image.address(plt));
        let (bytes, plt) = match plt.and_then(|plt| image.pair_mut(self.span, plt)) {
            Some(both) => both,
            None => (image.bytes_mut(self.span)?, Default::default()),
        };
        let mut veneers = Veneers {
            avoids_page_ends: false,
            address,
            bytes: plt,
            used: &mut plts.used[self.span.area],
            latest: &mut plts.latest,
        };
        for batch in self.entries.chunks(Target::STRIDE) {
            for rela in batch {
                self.apply_one(rela, addresses, base, bytes, &mut veneers)?;
            }
            self.object.target.pace(batch.len() - 1)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn apply_one(
        &self,
        rela: &Rela,
        addresses: &[u64],
        base: u64,
        bytes: &mut [u8],
        veneers: &mut Veneers<'_>,
    ) -> Result {
        let Formula { width, is_relative } = self.formula(rela)?;
        let offset = rela.r_offset.get();
        let mut value = match addresses.get(index(rela.r_sym.get())) {
            _ if width == Width::None => return Ok(()),
            None | Some(&NOT_LOADED) => return Err(self.no_symbol(rela)),
            Some(address) => address.wrapping_add_signed(rela.r_addend.get()),
        };
        if is_relative {
            value = value.wrapping_sub(base.wrapping_add(offset));
        }
        let field = bytes.get_mut(index(offset)..).unwrap_or_default();
        let overflow = |_| self.overflow(rela, width);
        match width {
            Width::Signed32 => {
                let value = i32::try_from(value as i64).map_err(overflow)?;
                self.store(rela, field, value.to_le_bytes())
            }
            Width::Unsigned32 => {
                let value = u32::try_from(value).map_err(overflow)?;
                self.store(rela, field, value.to_le_bytes())
            }
            Width::Signed16 => {
                let value = i16::try_from(value as i64).map_err(overflow)?;
                self.store(rela, field, value.to_le_bytes())
            }
            Width::Unsigned16 => {
                let value = u16::try_from(value).map_err(overflow)?;
                self.store(rela, field, value.to_le_bytes())
            }
            Width::Instruction => {
                let field = field.first_chunk_mut().ok_or_else(|| self.outside(rela))?;
                let instruction = Instruction {
                    rela,
                    word: u32::from_le_bytes(*field),
                    place: base.wrapping_add(offset),
                    target: value,
                };
                let word = self.object.target.arch.encode(&instruction, veneers);
                *field = word.map_err(|why| self.misfit(rela, why))?.to_le_bytes();
                Ok(())
            }
            Width::Full64 | Width::None => self.store(rela, field, value.to_le_bytes()),
        }
    }

    #[inline(always)]
    fn store<const N: usize>(&self, rela: &Rela, field: &mut [u8], value: [u8; N]) -> Result {
        match field.first_chunk_mut() {
            Some(field) if *field == [0; N] => {
                *field = value;
                Ok(())
            }
            Some(_) => Err(self.occupied(rela)),
            None => Err(self.outside(rela)),
        }
    }

    #[inline(always)]
    fn formula(&self, rela: &Rela) -> Result<Formula> {
        match self.formulas.get(index(rela.r_type.get())) {
            Some(&Some(formula)) => Ok(formula),
            _ => Err(self.unsupported(rela)),
        }
    }

    /// `R_X86_64_PC32 against jiffies at .text+0x1c (in my_function)`
    fn describe<'s>(&'s self, rela: &'s Rela) -> impl Display + 's {
        written(move |f| {
            match self.object.target.arch.relocation_name(rela.r_type.get()) {
                Some(name) => f.write_str(name)?,
                None => write!(f, "relocation type {}", rela.r_type.get())?,
            }
            let place = self.object.place(self.section, rela.r_offset.get());
            write!(f, " against {} at {place}", self.object.referent(rela))
        })
    }

    #[cold]
    fn unsupported(&self, rela: &Rela) -> Fault {
        let rela = self.describe(rela);
        fault!(UNSUPPORTED_RELOCATION, "{rela} is not for modules")
    }

    #[cold]
    fn overflow(&self, rela: &Rela, width: Width) -> Fault {
        let (rela, bits) = (self.describe(rela), 8 * width.bytes());
        fault!(RELOCATION_OVERFLOW, "{rela} does not fit its {bits} bits")
    }

    #[cold]
    fn misfit(&self, rela: &Rela, why: Misfit) -> Fault {
        let rela = self.describe(rela);
        match why {
            Misfit::OutOfRange => {
                fault!(RELOCATION_OVERFLOW, "{rela} does not fit its instruction")
            }
            Misfit::Misaligned => {
                fault!(BAD_RELOCATION, "{rela} is not aligned for its instruction")
            }
        }
    }

    #[cold]
    fn outside(&self, rela: &Rela) -> Fault {
        let (rela, size) = (self.describe(rela), self.span.size);
        fault!(
            BAD_RELOCATION,
            "{rela} lies outside the section's {size} bytes"
        )
    }

    #[cold]
    fn occupied(&self, rela: &Rela) -> Fault {
        let rela = self.describe(rela);
        fault!(
            BAD_RELOCATION,
            "{rela} would overwrite bytes that are not zero"
        )
    }

    #[cold]
    fn no_symbol(&self, rela: &Rela) -> Fault {
        let rela = self.describe(rela);
        fault!(BAD_RELOCATION, "{rela} refers to nothing that is loaded")
    }
}
