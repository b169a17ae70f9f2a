// SPDX-License-Identifier: GPL-2.0

//! What has become of a module's imports in another kernel.

use super::{Kernel, facts};
use crate::file::{ModuleFile, Tables};
use crate::output::escaped;
use anyhow::Result;
use rsloader_link::Exports;
use rsloader_link::base::buffer::Buffer;
use rsloader_link::base::text::SymbolName;
use rsloader_link::imports::Export;
use rsloader_link::names::Nearest;
use rsloader_link::object::modinfo_entries;
use rsloader_link::policy::{Importer, licence};
use rsloader_link::types::btf::{Declared, Owner, Types};
use rsloader_link::types::{Graph, Id, Kind, Name, Root, VOID, Walk};
use serde::Serialize;
use std::collections::{BTreeSet, HashMap};

/// Far more than the types that are next to all of a kernel's exports.
const MAX_STEPS: usize = 1 << 28;
/// More pointers, arrays and prototypes within each other are not spelt out.
const MAX_NESTING: usize = 6;

/// One thing that differs for one import.
#[derive(Serialize)]
pub struct Change {
    pub symbol: String,
    pub kind: &'static str,
    /// Whether it takes more than a rebuild against unchanged declarations.
    pub breaks: bool,
    pub facts: String,
}

/// All that differs for one module.
#[derive(Default, Serialize)]
pub struct Changes {
    pub changes: Vec<Change>,
    /// The imports that the old kernel does not export either, such as another module's.
    pub foreign: Vec<String>,
    /// The imports that both kernels export, and of which one has no prototype.
    pub untyped: Vec<String>,
}

impl Changes {
    /// For the module in `file`, which was built for the `old` kernel.
    pub fn between(old: &Kernel, new: &Kernel, file: &Tables<'_>) -> Result<Self> {
        let name = file.name().unwrap_or_default();
        let namespaces = modinfo_entries(&file.elf).filter(|(key, _)| *key == b"import_ns");
        let importer = Importer {
            name: name.as_bytes(),
            namespaces: &namespaces
                .map(|(_, value)| value)
                .collect::<Vec<_>>()
                .join(&b'\n'),
            is_proprietary: licence::is_proprietary(name.as_bytes(), file.info("license")),
            uses_gpl_only: false,
        };
        let [before, after] = [old, new].map(|it| it.view(name.as_bytes(), it.any_placement()));
        let (mut found, mut kept) = (Self::default(), Vec::new());
        for symbol in file.imports().collect::<BTreeSet<_>>() {
            match (before.find(symbol), after.find(symbol)) {
                (None, _) => found.foreign.push(SymbolName(symbol).to_string()),
                (Some(_), None) => {
                    found.add(symbol, "gone", true, why_gone(symbol, &before, &after))
                }
                (Some(was), Some(is)) => {
                    found.compare_exports(symbol, &importer, [was, is]);
                    kept.push((
                        symbol,
                        [was, is].map(|it| it.provider.map(|module| module.id)),
                    ));
                }
            }
        }
        found.compare_types([old, new], &kept)?;
        found.changes.sort_by_key(|change| !change.breaks);
        Ok(found)
    }

    fn add(&mut self, symbol: &[u8], kind: &'static str, breaks: bool, facts: String) {
        let symbol = SymbolName(symbol).to_string();
        self.changes.push(Change {
            symbol,
            kind,
            breaks,
            facts,
        });
    }

    fn compare_exports(
        &mut self,
        symbol: &[u8],
        importer: &Importer<'_>,
        [was, is]: [Export<'_>; 2],
    ) {
        let is_barred = |export| importer.may_take(symbol, &export).is_err();
        if is.is_gpl_only && !was.is_gpl_only {
            let breaks = is_barred(Export {
                namespace: b"",
                ..is
            });
            self.add(
                symbol,
                "gpl-only",
                breaks,
                "it has become GPL-only".to_owned(),
            );
        }
        if is.namespace != was.namespace && !is.namespace.is_empty() {
            let breaks = is_barred(Export {
                is_gpl_only: false,
                ..is
            });
            let facts = format!("it is now in the namespace {}", escaped(is.namespace));
            self.add(symbol, "namespace", breaks, facts);
        }
        let [from, to] =
            [was, is].map(|it| it.provider.map_or("vmlinux".into(), |by| escaped(by.name)));
        if from != to {
            self.add(
                symbol,
                "moved",
                false,
                format!("it has moved from {from} to {to}"),
            );
        }
    }

    /// Each of the `imports` comes with its provider in either of the `kernels`.
    fn compare_types(
        &mut self,
        kernels: [&Kernel; 2],
        imports: &[(&[u8], [Option<usize>; 2])],
    ) -> Result<()> {
        let files = [0, 1].map(|side| {
            let kernel = kernels[side];
            let ids: BTreeSet<_> = imports.iter().filter_map(|(_, by)| by[side]).collect();
            let path = |id| {
                kernel
                    .location
                    .module(kernel.exports.owner_path(id))
                    .filter(|_| kernel.has_btf())
            };
            let files = ids
                .into_iter()
                .filter_map(|id| Some((id, ModuleFile::read(&path(id)?))));
            files
                .map(|(id, file)| Ok((id, file?)))
                .collect::<rsloader_link::Result<Vec<_>>>()
        });
        let [old_files, new_files] = files.map(|files| files.map_err(facts));
        let (old_files, new_files) = (old_files?, new_files?);
        let (old, new) = (
            Side::new(kernels[0], &old_files)?,
            Side::new(kernels[1], &new_files)?,
        );

        let mut walk = Walk::new(&old.types, &new.types, MAX_STEPS);
        for &(symbol, [was, is]) in imports {
            let Some((was, is)) = old.type_of(symbol, was).zip(new.type_of(symbol, is)) else {
                self.untyped.push(SymbolName(symbol).to_string());
                continue;
            };
            let from = spell(&old.types, was, MAX_NESTING).map_err(facts)?;
            let to = spell(&new.types, is, MAX_NESTING).map_err(facts)?;
            if from == to {
                let root = Root {
                    symbol: Name(symbol),
                    ids: [was, is],
                    is_by_tag: false,
                };
                walk.add(root).map_err(facts)?;
            } else {
                self.add(
                    symbol,
                    "prototype",
                    true,
                    format!("it was {from}, and is {to}"),
                );
            }
        }
        // Further on, nearly every struct of the kernel is reached, whatever the module uses.
        while let Some(difference) = walk.next_difference().map_err(facts)?
            && walk.depth(&difference) <= 1
        {
            let facts = walk.explain(&difference, ["before", "after"]).to_string();
            self.add(walk.symbol(&difference).as_bytes(), "type", false, facts);
        }
        Ok(())
    }
}

/// The types of one kernel, and of those of its modules that are imported from.
struct Side<'k> {
    types: Types<'k>,
    owners: HashMap<usize, Owner>,
}

impl<'k> Side<'k> {
    fn new(kernel: &'k Kernel, modules: &'k [(usize, ModuleFile)]) -> Result<Self> {
        let (mut types, mut owners) = (Types::new(&kernel.btf), HashMap::new());
        for (id, file) in modules {
            let elf = file.tables().map_err(facts)?.elf;
            let section = |name: &[u8]| Some(elf.find(name)?.data);
            if let Some(btf) = section(b".BTF") {
                owners.insert(
                    *id,
                    types
                        .add_module(btf, section(b".BTF.base"))
                        .map_err(facts)?,
                );
            }
        }
        Ok(Self { types, owners })
    }

    fn type_of(&self, symbol: &[u8], provider: Option<usize>) -> Option<Id> {
        let owner = provider.map_or(Some(&Owner::KERNEL), |id| self.owners.get(&id))?;
        match self.types.declared(*owner, symbol)? {
            Declared::Function(id) | Declared::Variable(id) => Some(id),
            Declared::Code => None,
        }
    }
}

/// A type as text that is the same for two that differ only in typedefs, qualifiers or members.
fn spell(types: &Types<'_>, id: Id, nesting: usize) -> rsloader_link::Result<String> {
    let Some(nesting) = nesting.checked_sub(1) else {
        return Ok("...".to_owned());
    };
    let found = types.get(id)?;
    let (target, bits) = (|| spell(types, found.target, nesting), 8 * found.size);
    let tag = if found.name.is_empty() {
        found.alias
    } else {
        found.name
    };
    Ok(match found.kind {
        Kind::Void => "void".to_owned(),
        Kind::Signed | Kind::Unsigned if matches!(tag.as_bytes(), b"char" | b"_Bool") => {
            tag.to_string()
        }
        Kind::Signed => format!("s{bits}"),
        Kind::Unsigned => format!("u{bits}"),
        Kind::Pointer => format!("{} *", target()?),
        Kind::Array => format!("{}[{}]", target()?, found.size),
        Kind::Struct => format!("struct {tag}"),
        Kind::Union => format!("union {tag}"),
        Kind::Enum => format!("enum {tag}"),
        Kind::Float | Kind::Foreign => tag.to_string(),
        Kind::Function => {
            let mut parts = Buffer::new();
            types.parts(found.id, &mut parts)?;
            // As a parameter, `void` stands for `...`.
            let parameters = parts
                .iter()
                .map(|it| spell(types, it.id, if it.id == VOID { 0 } else { nesting }));
            let parameters = parameters.collect::<Result<Vec<_>, _>>()?;
            format!("{} ({})", target()?, parameters.join(", "))
        }
    })
}

/// Of the names that only the new kernel has, one that has all words of `symbol`, or is nearly it.
fn why_gone(symbol: &[u8], before: &dyn Exports, after: &dyn Exports) -> String {
    let (mut nearest, mut longer) = (Nearest::new(symbol), Vec::new());
    after.for_each_name(&mut |name| {
        if before.find(name).is_none()
            && !name.starts_with(b"rust_helper_")
            && !name.starts_with(b"_R")
        {
            nearest.offer(name);
            let has = |word| words(name).any(|it| it == word);
            longer.extend(words(symbol).all(has).then_some(name));
        }
    });
    let state = match after.is_defined(symbol) {
        true => "it still exists, and is no longer exported",
        false => "it is gone",
    };
    let longer = longer.into_iter().min_by_key(|name| name.len());
    match longer.or(nearest.best()) {
        Some(name) => format!("{state}; the nearest new name is {}", SymbolName(name)),
        None => state.to_owned(),
    }
}

fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.split(|&byte| byte == b'_')
        .filter(|word| !word.is_empty())
}
