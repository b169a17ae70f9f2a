// SPDX-License-Identifier: GPL-2.0

//! The `struct module` in a `.ko`. It is never trusted: it gives a name, an init and an exit.

use super::{Object, THIS_MODULE_SECTION};
use crate::base::prelude::*;
use crate::link::arch::Width;
use crate::link::elf::format::{index, Rela, SHF_ALLOC, SHT_NOBITS, STB_LOCAL};
use crate::link::elf::{Elf, Section, Shndx, Symbols};

/// A function that the kernel calls, as a symbol and an offset from it.
#[derive(Clone, Copy, Debug)]
pub struct EntryPoint {
    /// The symbol's number.
    pub symbol: usize,
    /// The offset.
    pub addend: i64,
}

pub(super) fn section<'a>(elf: &Elf<'a>) -> Result<Option<Section<'a>>> {
    let mut sections = elf.sections().filter(|s| s.is(THIS_MODULE_SECTION));
    let Some(section) = sections.next() else {
        return Ok(None);
    };
    ensure!(
        sections.next().is_none(),
        BAD_SECTION,
        "the file has more than one section {section}"
    );
    ensure!(
        section.header.has(SHF_ALLOC) && section.header.sh_type != SHT_NOBITS,
        BAD_SECTION,
        "section {section} is not loaded from the file"
    );
    Ok(Some(section))
}

fn first_nonzero(bytes: &[u8]) -> Option<usize> {
    let words = bytes.chunks_exact(size_of::<u64>());
    let skipped = words.take_while(|&word| word == [0; 8]).count() * size_of::<u64>();
    let mut rest = bytes.iter().skip(skipped);
    Some(skipped + rest.position(|&byte| byte != 0)?)
}

impl<'a> Object<'a> {
    /// The module's init and exit functions.
    pub fn entry_points(&self) -> Result<[Option<EntryPoint>; 2]> {
        let Some(section) = self.this_module else {
            return Ok(
                [&b"init_module"[..], b"cleanup_module"].map(|name| defined(&self.symbols, name))
            );
        };
        let abi = self.target.abi.module;
        let mut points = [None; 2];
        for rela in self.struct_relocations(section) {
            let offset = index(rela.r_offset.get());
            let mut fields = [abi.init, abi.exit].into_iter().zip(&mut points);
            let (_, point) = fields
                .find(|(field, _)| field.offset == offset)
                .filter(|_| self.expected_offset(rela).is_none_or(|at| at == offset))
                .ok_or_else(|| self.misplaced(rela))?;
            let formula = self.target.arch.formulas().get(index(rela.r_type.get()));
            let is_pointer = formula
                .copied()
                .flatten()
                .is_some_and(|formula| formula.width == Width::Full64 && !formula.is_relative);
            ensure!(
                is_pointer && point.is_none(),
                BAD_RELOCATION,
                "the function at offset {offset} of struct module is not given by one pointer"
            );
            *point = Some(EntryPoint {
                symbol: index(rela.r_sym.get()),
                addend: rela.r_addend.get(),
            });
        }
        Ok(points)
    }

    /// Checks that the file's `struct module` is laid out as the kernel's is.
    pub(super) fn check_struct(&self, report: &mut Report) {
        if let Some(section) = self.this_module {
            report.record(self.check_struct_bytes(section));
        }
    }

    fn check_struct_bytes(&self, section: Section<'a>) -> Result {
        let abi = self.target.abi.module;
        ensure!(
            section.data.len() == abi.size,
            MODULE_STRUCT_SIZE,
            "struct module has {} bytes in the file and {} in the kernel; {}",
            section.data.len(),
            abi.size,
            self.why_structs_differ()
        );
        let field = abi.name.range();
        let before = first_nonzero(section.data.get(..field.start).unwrap_or_default());
        let after = first_nonzero(section.data.get(field.end..).unwrap_or_default());
        if let Some(offset) = before.or(after.map(|offset| field.end + offset)) {
            return Err(fault!(
                MODULE_STRUCT_LAYOUT,
                "the file's struct module has data at offset {offset}, and the kernel expects \
                 only the name, at offset {}; {}",
                field.start,
                self.why_structs_differ()
            ));
        }
        let in_struct = until_nul(section.data.get(field).unwrap_or_default());
        ensure!(
            in_struct == self.name.as_bytes(),
            BAD_NAME,
            "the module is called \"{}\" in .modinfo and \"{}\" in its struct module",
            self.name,
            Escaped(in_struct)
        );
        for (table, _) in self.tables_for(section) {
            table.entries::<Rela>()?;
        }
        self.entry_points().map(drop)
    }

    fn tables_for(
        &self,
        section: Section<'a>,
    ) -> impl Iterator<Item = (Section<'a>, Section<'a>)> + '_ {
        let tables = self.elf.relocations();
        tables.filter(move |(_, target)| target.index == section.index)
    }

    fn struct_relocations(&self, section: Section<'a>) -> impl Iterator<Item = &'a Rela> + '_ {
        self.tables_for(section)
            .flat_map(|(table, _)| table.entries::<Rela>().unwrap_or_default())
    }

    /// Where the kernel keeps the function that `rela` names, if it is one of the usual two.
    fn expected_offset(&self, rela: &Rela) -> Option<usize> {
        let (symbol, _) = self.symbols.get(index(rela.r_sym.get()))?;
        match self.symbols.name(symbol) {
            b"init_module" => Some(self.target.abi.module.init.offset),
            b"cleanup_module" => Some(self.target.abi.module.exit.offset),
            _ => None,
        }
    }

    fn misplaced(&self, rela: &Rela) -> Fault {
        let abi = self.target.abi.module;
        fault!(
            MODULE_STRUCT_LAYOUT,
            "the file puts {} at offset {} of struct module, where the kernel has init at {} and \
             exit at {}; {}",
            self.referent(rela),
            rela.r_offset.get(),
            abi.init.offset,
            abi.exit.offset,
            self.why_structs_differ()
        )
    }
}

/// The function `name`, if the file defines it for others to call.
pub(super) fn defined(symbols: &Symbols<'_>, name: &[u8]) -> Option<EntryPoint> {
    let (symbol, ..) = symbols.iter().find(|&(_, symbol, shndx)| {
        symbol.binding() != STB_LOCAL && shndx != Shndx::Undefined && symbols.is(symbol, name)
    })?;
    Some(EntryPoint { symbol, addend: 0 })
}
