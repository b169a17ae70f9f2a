// SPDX-License-Identifier: GPL-2.0

//! Imports that a module takes from kallsyms, having named them in `import_kallsyms`.

use super::{Binding, Export, Exports, Provider};
use crate::base::prelude::*;
use crate::link::elf::format::{index, Rela, SHF_ALLOC};
use crate::link::Object;
use core::fmt::Display;

/// How a symbol that is not exported can be used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// In any way.
    Free,
    /// By direct calls alone: it is a function on which IBT lets no indirect branch land.
    Sealed,
    /// Not at all: it was freed after boot.
    Gone,
}

/// A symbol of the kernel's or of a module's, whether exported or not.
#[derive(Clone, Copy)]
pub struct Definition<'e> {
    /// Its address.
    pub address: u64,
    /// Its distance from the start of its owner's code, which gives no address away.
    pub offset: i64,
    /// Its module, unless it is the kernel's own.
    pub provider: Option<Provider<'e>>,
    /// How it can be used.
    pub reach: Reach,
}

impl Display for Definition<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let owner = Escaped(self.provider.map_or(b"vmlinux", |provider| provider.name));
        let sign = if self.offset < 0 { '-' } else { '+' };
        write!(f, "{owner}{sign}{:#x}", self.offset.unsigned_abs())
    }
}

/// The declared imports of one module.
#[derive(Default)]
pub(super) struct Declared {
    /// The numbers of those that are sealed, in order.
    sealed: Buffer<usize>,
}

impl Declared {
    /// The one definition of `name`, the import with the number `symbol`, as if it were exported.
    pub(super) fn find<'e>(
        &mut self,
        exports: &'e dyn Exports,
        symbol: usize,
        name: &[u8],
    ) -> Result<Option<Export<'e>>> {
        let found = exports.definitions(name)?;
        let name = SymbolName(name);
        let definition = match *found {
            [] => return Ok(None),
            [definition] => definition,
            _ => {
                let (count, candidates) = (found.len(), List(found.iter()));
                return Err(fault!(
                    AMBIGUOUS_SYMBOL,
                    "{count} symbols are called {name}: {candidates}"
                ));
            }
        };
        ensure!(
            definition.reach != Reach::Gone,
            NOT_EXPORTED,
            "{name} was in the kernel's init memory, which is freed"
        );
        if definition.reach == Reach::Sealed {
            self.sealed.push(symbol)?;
        }
        Ok(Some(Export {
            address: definition.address,
            is_gpl_only: true,
            namespace: b"",
            crc: None,
            provider: definition.provider,
        }))
    }

    /// Refuses any use of a sealed function but a direct call.
    pub(super) fn check_uses(&self, object: &Object<'_>) -> Result {
        if self.sealed.is_empty() {
            return Ok(());
        }
        let is_sealed = |symbol: &usize| self.sealed.binary_search(symbol).is_ok();
        let shared = object.shared.as_ref();
        let addressed = shared.and_then(|shared| shared.addressed().find(is_sealed));
        if let Some((symbol, _)) = addressed.and_then(|number| object.symbols.get(number)) {
            return Err(fault!(
                SEALED_FUNCTION,
                "the module takes the address of {}, and IBT has sealed that function",
                SymbolName(object.symbols.name(symbol))
            ));
        }
        let tables = object.elf.relocations();
        for (table, section) in tables.filter(|(_, section)| section.header.has(SHF_ALLOC)) {
            for (step, rela) in table.entries::<Rela>()?.iter().enumerate() {
                object.target.pace(step)?;
                ensure!(
                    !is_sealed(&index(rela.r_sym.get()))
                        || object.target.arch.is_branch(rela.r_type.get()),
                    SEALED_FUNCTION,
                    "the module takes the address of {} at {}, and IBT has sealed that function",
                    object.referent(rela),
                    object.place(section, rela.r_offset.get())
                );
            }
        }
        Ok(())
    }
}

/// The names of the imports in `bindings`.
pub(super) fn names<'s, 'a>(
    object: &'s Object<'a>,
    bindings: &'s [Binding],
) -> impl Iterator<Item = &'a [u8]> + Clone + 's {
    let symbols = bindings.iter().filter_map(|b| object.symbols.get(b.symbol));
    symbols.map(|(symbol, _)| object.symbols.name(symbol))
}

/// Says which symbols were linked in this way.
pub(super) fn note(object: &Object<'_>, bindings: &[Binding], report: &mut Report) {
    if !bindings.is_empty() {
        let names = written(|f| List(names(object, bindings).map(SymbolName)).fmt(f));
        report.note(format_args!(
            "these are not exported, and are linked through kallsyms: {names}"
        ));
    }
}
