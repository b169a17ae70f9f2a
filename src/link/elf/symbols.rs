// SPDX-License-Identifier: GPL-2.0

//! The symbol table.

use super::format::*;
use super::{Elf, Section, Strings};
use crate::base::prelude::*;
use zerocopy::little_endian::U32;

/// Where a symbol is defined: its `st_shndx`, decoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shndx {
    /// Elsewhere: it is an import.
    Undefined,
    /// Nowhere: its value is a number.
    Absolute,
    /// In storage that a final link would allocate.
    Common,
    /// In what a livepatch patches; the kernel's livepatch core finds it.
    Livepatch,
    /// In the section with this index.
    Section(usize),
}

/// The symbol table of an [`Elf`].
///
/// # Invariants
///
/// It begins with the null symbol. Every symbol has a name in `names`, and a [`Shndx`] that exists.
#[derive(Clone, Copy)]
pub struct Symbols<'a> {
    /// The table's own section.
    pub section: Section<'a>,
    /// The symbols.
    pub entries: &'a [Symbol],
    /// Their names.
    pub names: Strings<'a>,
    /// For each symbol, the section index that does not fit its own field.
    extended: &'a [U32],
}

impl<'a> Symbols<'a> {
    /// Finds and validates the table.
    pub fn parse(elf: &Elf<'a>) -> Result<Self> {
        Self::parse_kind(elf, SHT_SYMTAB)
    }

    /// Finds and validates the table whose section is of this `kind`.
    pub(super) fn parse_kind(elf: &Elf<'a>, kind: u32) -> Result<Self> {
        let of_type = |kind: u32| elf.sections().filter(move |s| s.header.sh_type == kind);
        let mut tables = of_type(kind);
        let section = tables.next();
        let section = section.ok_or_else(|| fault!(NO_SYMBOLS, "the file has no symbol table"))?;
        ensure!(
            tables.next().is_none(),
            BAD_SECTION,
            "the file has more than one symbol table"
        );
        let names = elf.section(index(section.header.sh_link.get()));
        let extended = of_type(SHT_SYMTAB_SHNDX)
            .next()
            .filter(|_| kind == SHT_SYMTAB);
        let symbols = Self {
            section,
            entries: section.entries()?,
            names: Strings::new(elf.bytes, names.map(|s| s.header), "symbol names")?,
            extended: extended.map_or(Ok(&[][..]), |table| table.entries())?,
        };
        symbols.validate(elf.section_count())?;
        Ok(symbols)
    }

    fn validate(&self, sections: usize) -> Result {
        let count = self.entries.len();
        ensure!(
            count <= MAX_SYMBOLS,
            TOO_LARGE,
            "the file has {count} symbols; the limit is {MAX_SYMBOLS}"
        );
        ensure!(
            self.entries.first().is_some_and(|null| {
                null.st_name == 0 && null.st_shndx == SHN_UNDEF && null.st_value == 0
            }),
            BAD_SYMBOL,
            "the symbol table does not begin with the null symbol"
        );
        for (number, symbol, shndx) in self.iter() {
            ensure!(
                self.names.has(symbol.st_name.get()),
                BAD_SYMBOL,
                "the name of symbol #{number} lies outside the table of names"
            );
            if let Shndx::Section(section) = shndx {
                ensure!(
                    (1..sections).contains(&section),
                    BAD_SYMBOL,
                    "symbol #{number} ({}) is in section {:#x}, but there are {sections} sections",
                    SymbolName(self.name(symbol)),
                    symbol.st_shndx.get()
                );
            }
        }
        Ok(())
    }

    /// Every symbol after the null one, with its number and section.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (usize, &'a Symbol, Shndx)> + Clone + '_ {
        let numbered = self.entries.iter().enumerate().skip(1);
        numbered.map(|(number, symbol)| (number, symbol, self.shndx(number, symbol)))
    }

    /// The symbol with this `number`, and its section.
    #[inline]
    pub fn get(&self, number: usize) -> Option<(&'a Symbol, Shndx)> {
        let symbol = self.entries.get(number)?;
        Some((symbol, self.shndx(number, symbol)))
    }

    /// The function that has the byte at `offset` of the section with this index.
    pub fn function_at(&self, section: usize, offset: u64) -> Option<&'a Symbol> {
        let found = self.iter().find(|&(_, symbol, shndx)| {
            symbol.kind() == STT_FUNC
                && shndx == Shndx::Section(section)
                && offset.wrapping_sub(symbol.st_value.get()) < symbol.st_size.get()
        });
        found.map(|(_, symbol, _)| symbol)
    }

    /// The section that `rela` refers into, and the offset there.
    pub fn place_of(&self, rela: &Rela) -> Option<(usize, usize)> {
        let (symbol, Shndx::Section(section)) = self.get(index(rela.r_sym.get()))? else {
            return None;
        };
        let offset = symbol
            .st_value
            .get()
            .wrapping_add_signed(rela.r_addend.get());
        Some((section, index(offset)))
    }

    /// The name of `symbol`.
    #[inline]
    pub fn name(&self, symbol: &Symbol) -> &'a [u8] {
        self.names.get(symbol.st_name.get())
    }

    /// Whether `symbol` is called `name`.
    #[inline]
    pub fn is(&self, symbol: &Symbol, name: &[u8]) -> bool {
        let onwards = self.names.tail(symbol.st_name.get());
        onwards.get(name.len()) == Some(&0) && onwards.starts_with(name)
    }

    #[inline]
    fn shndx(&self, number: usize, symbol: &Symbol) -> Shndx {
        match symbol.st_shndx.get() {
            SHN_UNDEF => Shndx::Undefined,
            section @ ..SHN_LORESERVE => Shndx::Section(usize::from(section)),
            SHN_ABS => Shndx::Absolute,
            SHN_COMMON => Shndx::Common,
            SHN_LIVEPATCH => Shndx::Livepatch,
            SHN_XINDEX => Shndx::Section(self.extended.get(number).map_or(0, |s| index(s.get()))),
            // No symbol is in section 0, so validation refuses this.
            _ => Shndx::Section(0),
        }
    }
}
