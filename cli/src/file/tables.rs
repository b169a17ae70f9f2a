// SPDX-License-Identifier: GPL-2.0

//! Names, exports, imports and parameters, read from a file with no kernel at hand.

use crate::output::escaped;
use rsloader_link::Result;
use rsloader_link::base::limits::MAX_NAME;
use rsloader_link::base::text::until_nul;
use rsloader_link::elf::format::{Rela, SHF_ALLOC, STB_LOCAL, STB_WEAK, index};
use rsloader_link::elf::{Dynamic, Elf, Section, Shndx, Symbols};
use rsloader_link::object::{Name, THIS_MODULE_SECTION, exports, modinfo_entries};
use rsloader_link::target::Abi;
use rsloader_link::types::btf::Field;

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
    /// Its type or that of its elements, such as `uint`, if the kernel's own code parses it.
    pub kind: Option<&'a [u8]>,
    pub is_array: bool,
    /// The most elements of an array, or the bytes of a `string` with its NUL.
    pub capacity: Option<u32>,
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
        let of_bare = || Name::of_bare(&self.elf, &self.symbols, usize::MAX).ok();
        let stated = self.info("name").map(escaped);
        stated.or_else(|| Some(of_bare()?.0.to_string()))
    }

    /// Whether it has been through neither modpost nor the final link.
    pub fn is_bare(&self) -> bool {
        self.elf.find(THIS_MODULE_SECTION).is_none()
    }

    /// The symbols that it cannot do without.
    pub fn imports(&self) -> impl Iterator<Item = &'a [u8]> + '_ {
        let wanted = self.symbols.iter();
        wanted
            .filter(|&(_, symbol, shndx)| shndx == Shndx::Undefined && symbol.binding() != STB_WEAK)
            .map(|(_, symbol, _)| self.symbols.name(symbol))
            .filter(|&name| name != b"__this_module")
    }

    /// The global symbols that it defines.
    pub fn globals(&self) -> impl Iterator<Item = &'a [u8]> + '_ {
        let symbols = self.symbols.iter();
        symbols
            .filter(|&(_, symbol, shndx)| {
                shndx != Shndx::Undefined && symbol.binding() != STB_LOCAL
            })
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
        let own = self.table(exports::TABLE, exports::CRCS, false);
        // Before `__kflagstab`, those that are GPL-only had a table of their own.
        own.into_iter()
            .chain(self.table(b"__ksymtab_gpl", b"__kcrctab_gpl", true))
            .collect()
    }

    fn table(&self, table: &[u8], crcs: &[u8], is_gpl_only: bool) -> Vec<FileExport> {
        let data = |name| self.elf.find(name).map_or(&[][..], |section| section.data);
        // In Linux 5.10, a CRC is the value of an absolute symbol.
        let (flags, crc_symbols, crcs) = (data(exports::FLAGS), self.references(crcs), data(crcs));
        let references = self.references(table);
        // A `struct kernel_symbol` is three references: to its value, name and namespace.
        let entries = references.as_chunks().0.iter().enumerate();
        let entries = entries.filter_map(|(at, [_, name, namespace])| {
            let crc = crcs.as_chunks().0.get(at).copied().map(u32::from_le_bytes);
            Some(FileExport {
                name: name.string()?.to_vec(),
                namespace: namespace.string()?.to_vec(),
                is_gpl_only: is_gpl_only
                    || flags.get(at).is_some_and(|it| it & exports::GPL_ONLY != 0),
                crc: crc_symbols
                    .get(at)
                    .map(|symbol| symbol.value as u32)
                    .or(crc),
            })
        });
        entries.collect()
    }

    /// The places in its memory that refer to the symbol `name`, each as a section and an offset.
    pub fn users_of(&self, name: &[u8]) -> impl Iterator<Item = (Section<'a>, u64)> {
        let tables = self
            .elf
            .relocations()
            .filter(|(_, to)| to.header.has(SHF_ALLOC));
        tables.flat_map(move |(table, section)| {
            let relas = table.entries::<Rela>().into_iter().flatten();
            let symbol = |rela: &Rela| self.symbols.get(index(rela.r_sym.get()));
            let uses = relas
                .filter(move |rela| symbol(rela).is_some_and(|(it, _)| self.symbols.is(it, name)));
            uses.map(move |rela| (section, rela.r_offset.get()))
        })
    }

    /// The name of the function that has the byte at `offset` of `section`.
    pub fn function_at(&self, section: Section<'_>, offset: u64) -> Option<&'a [u8]> {
        Some(
            self.symbols
                .name(self.symbols.function_at(section.index, offset)?),
        )
    }

    /// What the pointers in the section `name` lead to, read as strings.
    pub fn strings_in(&self, name: &[u8]) -> impl Iterator<Item = &'a [u8]> {
        self.references(name)
            .into_iter()
            .filter_map(|reference| reference.string())
    }

    /// The layouts that a link cannot do without, as far as the file itself shows them.
    pub fn own_abi(&self) -> Abi {
        let bytes = |offset, size: usize| Field {
            offset,
            shift: 0,
            bits: 8 * size,
        };
        let mut abi = Abi::default();
        (abi.modversion_info.crc, abi.modversion_info.name) = (bytes(0, 8), bytes(8, 56));
        (abi.modversion_info.size, abi.mod_kallsyms.size) = (64, 32);
        abi.module.name = bytes(24, 56);
        abi.module.size = self
            .elf
            .find(THIS_MODULE_SECTION)
            .map_or(0, |it| it.data.len());
        let place = |name| {
            self.users_of(name)
                .find(|(it, _)| it.is(THIS_MODULE_SECTION))
        };
        let pointer = |name| place(name).map_or(Field::default(), |(_, at)| bytes(index(at), 8));
        (abi.module.init, abi.module.exit) = (pointer(b"init_module"), pointer(b"cleanup_module"));
        abi
    }

    /// Its parameters. `.modinfo` lacks those that have no type and no description.
    pub fn params(&self) -> Vec<FileParam<'a>> {
        let references = self.references(b"__param");
        // The pointers of a `struct kernel_param`: to its name, module, operations and variable.
        let entries = (0..references.len()).map(|at| &references[at..]);
        let params = entries.filter_map(|entry| {
            let [name, module, ops, rest @ ..] = entry else {
                return None;
            };
            let name = (module.symbol == b"__this_module").then(|| name.string())??;
            let is_array = ops.import() == Some(b"param_array_ops");
            let kind = match is_array {
                true => self.element_type(name),
                false => ops.import().and_then(|ops| ops.strip_prefix(b"param_ops_")),
            };
            // Both `struct kparam_array` and `struct kparam_string` begin with it.
            let variable = rest.first().filter(|_| is_array || kind == Some(b"string"));
            let capacity = variable.and_then(|variable| variable.onwards?.first_chunk());
            Some(FileParam {
                name,
                kind,
                is_array,
                capacity: capacity.copied().map(u32::from_le_bytes),
            })
        });
        let mut params: Vec<_> = params.collect();
        params.sort_unstable_by_key(|param| param.name);
        params
    }

    fn element_type(&self, array: &[u8]) -> Option<&'a [u8]> {
        let mut types = modinfo_entries(&self.elf).filter(|(key, _)| *key == b"parmtype");
        types.find_map(|(_, value)| value.strip_prefix(array)?.strip_prefix(b":array of "))
    }

    /// What the sections called `name` refer to, in the order of the places that do.
    fn references(&self, name: &[u8]) -> Vec<Reference<'a>> {
        if self.elf.is_shared() {
            return self.dynamic_references(name).unwrap_or_default();
        }
        let tables = self.elf.relocations().filter(|(_, to)| to.is(name));
        let relas =
            tables.flat_map(|(table, _)| in_order(table.entries::<Rela>().unwrap_or_default()));
        let onwards = |section, offset| self.elf.section(section)?.data.get(index(offset)..);
        let references = relas.map(|rela| Reference::new(&self.symbols, rela, onwards));
        references.collect()
    }

    fn dynamic_references(&self, name: &[u8]) -> Option<Vec<Reference<'a>>> {
        let (dynamic, header) = (Dynamic::parse(&self.elf).ok()?, self.elf.find(name)?.header);
        let is_inside = |rela: &&Rela| {
            rela.r_offset.get().wrapping_sub(header.sh_addr.get()) < header.sh_size.get()
        };
        let onwards = |_, address| dynamic.segments.onwards(address);
        let relas = in_order(dynamic.relocations().filter(is_inside)).into_iter();
        Some(
            relas
                .map(|rela| Reference::new(&dynamic.symbols, rela, onwards))
                .collect(),
        )
    }
}

fn in_order<'a>(relas: impl IntoIterator<Item = &'a Rela>) -> Vec<&'a Rela> {
    let mut relas: Vec<_> = relas.into_iter().collect();
    relas.sort_by_key(|rela| rela.r_offset.get());
    relas
}

/// What a relocation refers to.
#[derive(Default)]
struct Reference<'a> {
    symbol: &'a [u8],
    value: u64,
    /// The file's bytes from there on, unless it is an import.
    onwards: Option<&'a [u8]>,
}

impl<'a> Reference<'a> {
    /// `onwards` finds the bytes for a section's index and a value of a symbol in it.
    fn new(
        symbols: &Symbols<'a>,
        rela: &Rela,
        onwards: impl Fn(usize, u64) -> Option<&'a [u8]>,
    ) -> Self {
        let Some((symbol, shndx)) = symbols.get(index(rela.r_sym.get())) else {
            return Self::default();
        };
        let value = symbol
            .st_value
            .get()
            .wrapping_add_signed(rela.r_addend.get());
        Self {
            value,
            symbol: symbols.name(symbol),
            onwards: match shndx {
                Shndx::Section(section) => onwards(section, value),
                // With no symbol, it is relative to a shared object's base.
                _ if rela.r_sym == 0 => onwards(0, value),
                _ => None,
            },
        }
    }

    fn import(&self) -> Option<&'a [u8]> {
        self.onwards.is_none().then_some(self.symbol)
    }

    fn string(&self) -> Option<&'a [u8]> {
        let onwards = self.onwards?;
        Some(until_nul(&onwards[..onwards.len().min(MAX_NAME)]))
    }
}
