// SPDX-License-Identifier: GPL-2.0

//! A shared object: a bare object that a linker has laid out, and relocated as far as it could.
//!
//! It goes through the same steps as any file. Its sections keep their distances
//! ([`Frame`](crate::link::layout::Frame)), and its relocations are the dynamic ones.
//! The entry points are kept out of line, so that they cost other files neither registers nor stack.

mod build;
mod exports;
mod relocate;

pub(crate) use build::check_purpose;
pub(crate) use exports::export_pointers;

use crate::base::prelude::*;
use crate::link::elf::format::{index, Symbol};
use crate::link::elf::{Dynamic, Elf, Shndx, Symbols};
use crate::link::{Image, Layout, Target};

/// What a type of dynamic relocation asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Nothing.
    None,
    /// The base plus the addend, in 8 bytes.
    Relative,
    /// The symbol plus the addend, in 8 bytes.
    Absolute,
    /// The same, in a slot that the PLT jumps through.
    JumpSlot,
    /// The distance from the field to the symbol plus the addend, in 4 bytes.
    Distance32,
    /// The same in 8 bytes.
    Distance64,
    /// Something to do with thread-local storage.
    ThreadLocal,
    /// What a function of the file's returns.
    Computed,
}

/// What an architecture adds to the linking of shared objects.
pub trait SharedArch: Sync {
    /// What this `kind` of dynamic relocation asks for.
    fn meaning(&self, kind: u32) -> Option<Meaning>;

    /// The section that must list the uses of an import called `name`, for the kernel to patch.
    fn sites_of(&self, name: &[u8]) -> Option<&'static [u8]>;

    /// Makes the calls through the PLT, which has so many `slots`, fit for the kernel. Everything
    /// is relocated by now, and nothing is checked.
    fn bind_calls(
        &self,
        target: &Target<'_>,
        layout: &Layout<'_>,
        slots: usize,
        image: &mut Image<'_>,
    ) -> Result;
}

/// The dynamic tables of an [`Object`](crate::link::Object).
pub struct Shared<'a> {
    /// The tables.
    pub dynamic: Dynamic<'a>,
    arch: &'a dyn SharedArch,
    /// For each undefined dynamic symbol, its number in the full table, where imports are bound.
    imports: Buffer<usize>,
}

impl<'a> Shared<'a> {
    #[inline(never)]
    pub(crate) fn parse(elf: &Elf<'a>, symbols: &Symbols<'a>, target: &Target<'a>) -> Result<Self> {
        let arch = target.arch.shared().ok_or_else(|| {
            let name = crate::link::arch::name_of(target.arch.machine());
            fault!(NOT_RELOCATABLE, "the file is a shared object for {name}")
        })?;
        let dynamic = Dynamic::parse(elf)?;
        let is_import = |_: &Symbol, shndx| shndx == Shndx::Undefined;
        let known = ByName::new(symbols, is_import)?;
        let mut imports = Buffer::filled(0, dynamic.symbols.entries.len())?;
        for &(name, number) in ByName::new(&dynamic.symbols, is_import)?.0.iter() {
            let import = known.find(name).ok_or_else(|| {
                let name = SymbolName(name);
                fault!(
                    BAD_SYMBOL,
                    "{name} is an import in .dynsym, and not in .symtab"
                )
            })?;
            if let Some(slot) = imports.get_mut(number) {
                *slot = import;
            }
        }
        Ok(Self {
            dynamic,
            arch,
            imports,
        })
    }

    /// The imports whose address it takes, by their numbers in the full table.
    pub(crate) fn addressed(&self) -> impl Iterator<Item = usize> + '_ {
        let is_call = |kind| self.arch.meaning(kind) == Some(Meaning::JumpSlot);
        let relocations = self.dynamic.relocations();
        let others = relocations.filter(move |rela| !is_call(rela.r_type.get()));
        others.filter_map(|rela| self.imports.get(index(rela.r_sym.get())).copied())
    }
}

/// Some symbols of a table, each as its name and number, sorted.
struct ByName<'a>(Buffer<(&'a [u8], usize)>);

impl<'a> ByName<'a> {
    fn new(symbols: &Symbols<'a>, wanted: impl Fn(&Symbol, Shndx) -> bool) -> Result<Self> {
        let (mut names, mut bytes) = (Buffer::new(), 0);
        for (number, symbol, _) in symbols.iter().filter(|&(_, s, shndx)| wanted(s, shndx)) {
            let name = symbols.name(symbol);
            bytes += name.len();
            ensure!(
                bytes <= MAX_ALL_NAMES,
                TOO_LARGE,
                "the names of the symbols have more than the limit of {MAX_ALL_NAMES} bytes"
            );
            names.push((name, number))?;
        }
        sort(&mut names)?;
        Ok(Self(names))
    }

    fn find(&self, name: &[u8]) -> Option<usize> {
        let at = self.0.binary_search_by_key(&name, |&(name, _)| name).ok()?;
        self.0.get(at).map(|&(_, number)| number)
    }
}
