// SPDX-License-Identifier: GPL-2.0

//! Names, exports, imports and parameters, read from a file with no kernel at hand.

use crate::output::escaped;
use rsloader_link::elf::format::{index, Rela, STB_LOCAL, STB_WEAK};
use rsloader_link::elf::{Elf, Home, Symbols};
use rsloader_link::object::{exports, modinfo_entries, Name, THIS_MODULE_SECTION};
use rsloader_link::text::until_nul;
use rsloader_link::Result;

/// A symbol that a file exports.
#[derive(Clone, PartialEq, Eq)]
pub struct FileExport {
    pub name: Vec<u8>,
    pub namespace: Vec<u8>,
    pub is_gpl_only: bool,
    pub crc: Option<u32>,
}

/// A parameter that a file takes.
pub struct FileParam<'a> {
    pub name: &'a [u8],
    /// Its type, such as `uint`, if the kernel's own code parses it.
    pub kind: Option<&'a [u8]>,
}

/// The ELF structure of a file.
pub struct Tables<'a> {
    pub elf: Elf<'a>,
    symbols: Symbols<'a>,
}

impl<'a> Tables<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self> {
        let elf = Elf::parse(bytes)?;
        let symbols = Symbols::parse(&elf)?;
        Ok(Self { elf, symbols })
    }

    /// The first value of `key` in `.modinfo`.
    pub fn info(&self, key: &str) -> Option<&'a [u8]> {
        modinfo_entries(&self.elf).find_map(|(at, value)| (at == key.as_bytes()).then_some(value))
    }

    /// The name that it would be loaded under.
    pub fn name(&self) -> Option<String> {
        let of_source = || Name::of_source(&self.symbols, usize::MAX).ok();
        let stated = self.info("name").map(escaped);
        stated.or_else(|| Some(of_source()?.0.to_string()))
    }

    /// Whether it has been through neither modpost nor the final link.
    pub fn is_bare(&self) -> bool {
        self.elf.find(THIS_MODULE_SECTION).is_none()
    }

    /// The symbols that it cannot do without.
    pub fn imports(&self) -> impl Iterator<Item = &'a [u8]> + '_ {
        let wanted = self.symbols.iter();
        wanted
            .filter(|&(_, symbol, home)| home == Home::Undefined && symbol.binding() != STB_WEAK)
            .map(|(_, symbol, _)| self.symbols.name(symbol))
            .filter(|&name| name != b"__this_module")
    }

    /// The global symbols that it defines.
    pub fn globals(&self) -> impl Iterator<Item = &'a [u8]> + '_ {
        let symbols = self.symbols.iter();
        symbols
            .filter(|&(_, symbol, home)| home != Home::Undefined && symbol.binding() != STB_LOCAL)
            .map(|(_, symbol, _)| self.symbols.name(symbol))
    }

    /// What it exports. Entries that are damaged are left for the linker to refuse.
    pub fn exports(&self) -> Vec<FileExport> {
        if self.is_bare() {
            let own = exports::parse(&self.elf, &self.symbols).unwrap_or_default();
            let convert = |export: &exports::OwnExport<'_>| FileExport {
                name: export.name.to_vec(),
                namespace: export.namespace.to_vec(),
                is_gpl_only: export.is_gpl_only,
                crc: None,
            };
            return own.iter().map(convert).collect();
        }
        let data = |name| self.elf.find(name).map_or(&[][..], |section| section.data);
        let (flags, crcs) = (data(exports::FLAGS), data(exports::CRCS));
        let relocations = self.relocations(exports::TABLE);
        // A `struct kernel_symbol` is three references: to its value, name and namespace.
        let entries = relocations.chunks_exact(3).enumerate();
        let entries = entries.filter_map(|(at, entry)| {
            let crc = crcs.get(4 * at..).and_then(<[u8]>::first_chunk);
            Some(FileExport {
                name: self.string(entry[1])?.to_vec(),
                namespace: self.string(entry[2])?.to_vec(),
                is_gpl_only: flags.get(at)? & exports::GPL_ONLY != 0,
                crc: crc.copied().map(u32::from_le_bytes),
            })
        });
        entries.collect()
    }

    /// Its parameters. `.modinfo` lacks those that have no type and no description.
    pub fn params(&self) -> Vec<FileParam<'a>> {
        let import = |rela: &Rela| match self.symbols.get(index(rela.r_sym.get()))? {
            (symbol, Home::Undefined) => Some(self.symbols.name(symbol)),
            _ => None,
        };
        let relocations = self.relocations(b"__param");
        // A `struct kernel_param` begins with pointers to its name, module and operations.
        let params = relocations.windows(3).filter_map(|entry| {
            let (owner, _) = self.symbols.get(index(entry[1].r_sym.get()))?;
            let is_entry = self.symbols.is(owner, b"__this_module");
            Some(FileParam {
                name: is_entry.then(|| self.string(entry[0]))??,
                kind: import(entry[2]).and_then(|ops| ops.strip_prefix(b"param_ops_")),
            })
        });
        let mut params: Vec<_> = params.collect();
        params.sort_unstable_by_key(|param| param.name);
        params
    }

    /// The relocations of the sections called `name`, in the order of their places.
    fn relocations(&self, name: &[u8]) -> Vec<&'a Rela> {
        let mut all = Vec::<&Rela>::new();
        for (table, _) in self.elf.relocations().filter(|(_, to)| to.is(name)) {
            let start = all.len();
            all.extend(table.entries::<Rela>().unwrap_or_default());
            all[start..].sort_by_key(|rela| rela.r_offset.get());
        }
        all
    }

    /// The string that a relocation refers to.
    fn string(&self, rela: &Rela) -> Option<&'a [u8]> {
        let (symbol, Home::Section(section)) = self.symbols.get(index(rela.r_sym.get()))? else {
            return None;
        };
        let start = symbol
            .st_value
            .get()
            .checked_add_signed(rela.r_addend.get())?;
        let onwards = self.elf.section(section)?.data.get(index(start)..)?;
        let longest = onwards.len().min(rsloader_link::limits::MAX_NAME);
        Some(until_nul(&onwards[..longest]))
    }
}
