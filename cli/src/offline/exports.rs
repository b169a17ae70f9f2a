// SPDX-License-Identifier: GPL-2.0

//! Who exports which name, by `Module.symvers` and by the files at hand.

use super::module_btf::FileBtf;
use super::{Kernel, Placement};
use crate::file::{FileExport, ModuleFile, name_by_path, normal_name};
use anyhow::{Context, Result, ensure};
use rsloader_link::Exports;
use rsloader_link::base::buffer::Buffer;
use rsloader_link::imports::{Definition, Export, Provider, Reach};
use rsloader_link::policy::licence;
use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

/// The id of the kernel itself among the owners of exports.
const KERNEL: usize = 0;
/// The distance between made-up addresses, which leaves room for an addend.
const SPACING: u64 = 1024;

/// A module as its file describes it to those who import from it.
pub struct FileModule {
    name: String,
    is_proprietary: bool,
    exports: Vec<FileExport>,
    /// All its global symbols, exported or not.
    globals: Vec<Vec<u8>>,
    btf: Option<FileBtf>,
}

struct Entry {
    export: FileExport,
    owner: usize,
    /// It tells the entry from all others.
    serial: u64,
}

struct Owner {
    name: String,
    /// As `Module.symvers` has it, or empty for a module that is known from its file.
    path: String,
    is_proprietary: bool,
    export_count: usize,
    btf: OnceLock<Option<FileBtf>>,
}

/// All known exports.
#[derive(Default)]
pub struct Table {
    /// The latest entry of a name is the last.
    entries: HashMap<Vec<u8>, Vec<Entry>>,
    owners: Vec<Owner>,
    /// The owner that counts for each name. One that was replaced is not here.
    current: HashMap<String, usize>,
    count: u64,
    /// The global symbols of the modules that came from files.
    globals: HashSet<Vec<u8>>,
}

impl Table {
    /// Reads `Module.symvers`, whose columns are CRC, symbol, module, kind and namespace.
    pub fn parse(text: &str, has_crcs: bool) -> Result<Self> {
        let mut table = Self::default();
        table.add_owner("vmlinux".to_owned(), false);
        let mut latest = ("vmlinux", KERNEL);
        for (line, number) in text
            .lines()
            .zip(1..)
            .filter(|(line, _)| !line.trim().is_empty())
        {
            let damaged = || format!("line {number} of Module.symvers is damaged");
            let (path, export) = parse_line(line, has_crcs).with_context(damaged)?;
            if path != latest.0 {
                let name = name_by_path(path.as_ref());
                let known = table.current.get(&name).copied();
                latest = (path, known.unwrap_or_else(|| table.add_owner(name, false)));
                table.owners[latest.1].path = path.to_owned();
            }
            table.add(export, latest.1);
        }
        let has_kernel = table.owners[KERNEL].export_count > 0;
        ensure!(
            has_kernel,
            "Module.symvers lists no export of the kernel itself"
        );
        Ok(table)
    }

    fn add_owner(&mut self, name: String, is_proprietary: bool) -> usize {
        self.current.insert(name.clone(), self.owners.len());
        self.owners.push(Owner {
            name,
            path: String::new(),
            is_proprietary,
            export_count: 0,
            btf: OnceLock::new(),
        });
        self.owners.len() - 1
    }

    fn add(&mut self, export: FileExport, owner: usize) {
        self.count += 1;
        self.owners[owner].export_count += 1;
        let entries = self.entries.entry(export.name.clone());
        entries
            .or_insert_with(|| Vec::with_capacity(1))
            .push(Entry {
                export,
                owner,
                serial: self.count,
            });
    }

    pub fn has(&self, name: &[u8]) -> bool {
        self.find(name, |_| true).is_some()
    }

    /// The module in `file`, if it exports anything else than this table says.
    pub fn changed_exporter(&self, file: &ModuleFile) -> Option<FileModule> {
        let tables = file.tables().ok()?;
        let name = tables.name()?;
        let module = FileModule {
            is_proprietary: licence::is_proprietary(name.as_bytes(), tables.info("license")),
            name,
            exports: tables.exports(),
            globals: Vec::new(),
            btf: None,
        };
        self.differs(&module).then(|| FileModule {
            globals: tables.globals().map(Vec::from).collect(),
            btf: FileBtf::if_self_contained(file),
            ..module
        })
    }

    fn differs(&self, module: &FileModule) -> bool {
        let Some(&id) = self.current.get(&module.name) else {
            return !module.exports.is_empty();
        };
        let is_known = |export: &FileExport| {
            let entry = self.find(&export.name, |owner| owner == id);
            entry.is_some_and(|entry| entry.export == *export)
        };
        let owner = &self.owners[id];
        owner.is_proprietary != module.is_proprietary
            || owner.export_count != module.exports.len()
            || !module.exports.iter().all(is_known)
    }

    pub fn replace(&mut self, module: FileModule) {
        let owner = self.add_owner(module.name, module.is_proprietary);
        self.owners[owner].btf = module.btf.into();
        self.globals.extend(module.globals);
        for export in module.exports {
            self.add(export, owner);
        }
    }

    /// The kernel's export of `name`, or else the latest one whose owner `counts`.
    fn find(&self, name: &[u8], counts: impl Fn(usize) -> bool) -> Option<&Entry> {
        let entries = self.entries.get(name)?;
        let is_current = |id: usize| self.current.get(&self.owners[id].name) == Some(&id);
        let own = entries.first().filter(|entry| entry.owner == KERNEL);
        own.or_else(|| {
            entries
                .iter()
                .rfind(|e| counts(e.owner) && is_current(e.owner))
        })
    }

    /// Whether the module `name` is known from its file.
    pub fn has_learnt(&self, name: &str) -> bool {
        self.current
            .get(name)
            .is_some_and(|&id| self.owners[id].path.is_empty())
    }

    pub fn owner_path(&self, id: usize) -> &str {
        &self.owners[id].path
    }

    pub fn owner_btf(&self, id: usize) -> &OnceLock<Option<FileBtf>> {
        &self.owners[id].btf
    }

    pub fn owner_name(&self, id: usize) -> &str {
        &self.owners[id].name
    }
}

fn parse_line(line: &str, has_crcs: bool) -> Option<(&str, FileExport)> {
    let mut columns = line.split('\t');
    let crc = u32::from_str_radix(columns.next()?.strip_prefix("0x")?, 16).ok()?;
    let (name, path, kind) = (columns.next()?, columns.next()?, columns.next()?);
    let export = FileExport {
        name: name.into(),
        namespace: columns.next()?.into(),
        is_gpl_only: kind == "EXPORT_SYMBOL_GPL",
        crc: has_crcs.then_some(crc),
    };
    Some((path, export))
}

/// The exports that one module can meet.
pub struct View<'k> {
    pub kernel: &'k Kernel,
    pub placement: Placement,
    /// Its own name. Another build of it is not loaded at the same time.
    pub module: &'k [u8],
    /// The only modules that are sure to be loaded, if not all are to count.
    pub only: Option<&'k [usize]>,
}

impl Exports for View<'_> {
    fn find(&self, name: &[u8]) -> Option<Export<'_>> {
        let table = &self.kernel.exports;
        let counts = |id| {
            table.owner_name(id).as_bytes() != self.module
                && self.only.is_none_or(|only| only.contains(&id))
        };
        let Entry {
            export,
            owner,
            serial,
        } = table.find(name, counts)?;
        let known = self
            .placement
            .has_real_imports
            .then(|| self.kernel.addresses.of(name));
        let made_up = self
            .placement
            .base
            .wrapping_sub(SPACING * (serial + SPACING));
        Some(Export {
            address: known.flatten().unwrap_or(made_up),
            is_gpl_only: export.is_gpl_only,
            namespace: &export.namespace,
            crc: export.crc,
            provider: (*owner != KERNEL).then(|| Provider {
                id: *owner,
                name: table.owner_name(*owner).as_bytes(),
                is_proprietary: table.owners[*owner].is_proprietary,
            }),
        })
    }

    fn for_each_name<'s>(&'s self, visit: &mut dyn FnMut(&'s [u8])) {
        let mut names: Vec<_> = self.kernel.exports.entries.iter().collect();
        // Of names that are equally near, the same one is to be suggested each time.
        names.sort_by_cached_key(|(_, entries)| entries.first().map(|entry| entry.serial));
        let known = names
            .into_iter()
            .filter(|(name, _)| self.find(name).is_some());
        known.for_each(|(name, _)| visit(name));
    }

    fn is_defined(&self, name: &[u8]) -> bool {
        let is_function = |name| self.kernel.btf.has_function(name);
        std::str::from_utf8(name).is_ok_and(is_function)
            || self.kernel.addresses.has(name)
            || self.kernel.exports.globals.contains(name)
    }

    /// Only the running kernel has all its symbols, so each is taken to be there, once.
    fn definitions(&self, name: &[u8]) -> rsloader_link::Result<Buffer<Definition<'_>>> {
        if !self.kernel.has_rsloader() {
            return Ok(Buffer::new());
        }
        let known = self.kernel.addresses.of(name);
        let known = known.filter(|_| self.placement.has_real_imports);
        Buffer::copied(&[Definition {
            address: known.unwrap_or(self.placement.base.wrapping_sub(SPACING)),
            offset: 0,
            provider: None,
            reach: Reach::Free,
        }])
    }

    fn has_module(&self, module: &[u8]) -> bool {
        self.kernel
            .exports
            .current
            .contains_key(&normal_name(module))
    }
}
