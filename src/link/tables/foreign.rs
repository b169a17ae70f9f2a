// SPDX-License-Identifier: GPL-2.0

//! Addresses outside the module.

use super::Checker;
use crate::link::elf::format::SHF_RELA_LIVEPATCH;
use crate::link::image::Span;
use crate::link::imports::Binding;
use crate::link::Running;

/// The most names that are tried for one address. A file could import one symbol over and over.
const MAX_ALIASES: usize = 16;
/// How far into an imported object a table may point: to a member, or an element of an array.
const MAX_INTO_IMPORT: u64 = 1 << 20;

impl<'c> Checker<'c> {
    /// The name of `import`, with the rest of the string table.
    #[inline]
    fn name_onwards(&self, import: &Binding) -> &'c [u8] {
        let symbols = &self.object.symbols;
        let symbol = symbols.entries.get(import.symbol);
        symbol.map_or(&[], |symbol| symbols.names.tail(symbol.st_name.get()))
    }

    /// The address of an import whose name begins with `prefix`, which may end in a NUL.
    #[inline]
    pub fn import(&self, prefix: &[u8]) -> Option<u64> {
        let mut imports = self.imports.iter();
        let import = imports.find(|import| self.name_onwards(import).starts_with(prefix));
        import.map(|import| import.address)
    }

    /// The names of the imports at `address`, each with the rest of the string table.
    #[inline]
    pub fn imports_at(&self, address: u64) -> impl Iterator<Item = &'c [u8]> + '_ {
        let start = self.imports.partition_point(|i| i.address < address);
        let onwards = self.imports.get(start..).unwrap_or_default().iter();
        onwards
            .take_while(move |import| import.address == address)
            .take(MAX_ALIASES)
            .map(|import| self.name_onwards(import))
    }

    /// Whether an import at `address` has a name that begins with `prefix`, which may end in a NUL.
    #[inline]
    pub fn imports(&self, address: u64, prefix: &[u8]) -> bool {
        self.imports_at(address).any(|n| n.starts_with(prefix))
    }

    pub(super) fn import_around(&self, address: u64) -> Option<&Binding> {
        let after = self.imports.partition_point(|i| i.address <= address);
        let import = self.imports.get(after.checked_sub(1)?)?;
        (address - import.address < MAX_INTO_IMPORT && self.locate(address).is_none())
            .then_some(import)
    }

    /// Whether `address` is in something that the module was linked to.
    pub fn is_foreign(&self, address: u64) -> bool {
        // A live patch reaches into the kernel without imports.
        let is_reached = self.object.info.livepatch && self.locate(address).is_none();
        self.import_around(address).is_some() || is_reached && address != 0
    }

    /// Whether `address` is in foreign data that can be read.
    pub fn is_foreign_data(&self, address: u64) -> bool {
        let is_data = |k: &dyn Running| !k.is_text(address) && k.word(address).is_some();
        self.is_foreign(address) && self.kernel.is_none_or(is_data)
    }

    /// Whether `span` is incomplete, because only a running kernel can relocate a live patch.
    pub(super) fn awaits_relocation(&self, span: Span) -> bool {
        self.kernel.is_none()
            && self.object.info.livepatch
            && self.object.elf.relocations().any(|(table, section)| {
                let part = self.layout.input_span(section.index);
                table.header.has(SHF_RELA_LIVEPATCH)
                    && part.is_some_and(|p| p.area == span.area && span.range().contains(&p.offset))
            })
    }
}
