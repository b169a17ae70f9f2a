// SPDX-License-Identifier: GPL-2.0

//! Finding the modules that export what a file lacks.

use crate::depmod::{self, Dependencies};
use crate::file::{self, ModuleFile, Tables};
use crate::kmod::Kmod;
use crate::output::shown;
use anyhow::Result;
use rsloader_link::text::{List, SymbolName};
use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A module that exports some of the wanted symbols.
pub struct Provider {
    pub module: String,
    pub path: PathBuf,
    /// Whether kmod knows it, and so its dependencies and options.
    pub is_installed: bool,
    symbols: Vec<Vec<u8>>,
}

impl Provider {
    /// `hello (./hello.ko) provides hello_greet`.
    pub fn describe(&self) -> String {
        let symbols = List(self.symbols.iter().map(|name| SymbolName(name)));
        format!("{} ({}) provides {symbols}", self.module, shown(&self.path))
    }
}

/// The modules beside `path`, the newest first: so a module comes before the parts it is made of.
///
/// Only files of the same owner count, since anybody can leave a file in a folder such as /tmp.
/// A file among the `installed` modules has none: depmod has chosen among those.
pub fn neighbours(path: &Path, installed: Option<&Path>) -> Vec<PathBuf> {
    let installed = installed.and_then(|folder| folder.canonicalize().ok());
    if installed.is_some_and(|at| path.canonicalize().is_ok_and(|path| path.starts_with(at))) {
        return Vec::new();
    }
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    let (Ok(own), Ok(entries)) = (path.metadata(), folder.unwrap_or(".".as_ref()).read_dir())
    else {
        return Vec::new();
    };
    let paths = entries.flatten().map(|entry| entry.path());
    let mut found: Vec<_> = paths
        .filter(|path| file::is_ko_or_object(path))
        .filter_map(|path| {
            let (link, target) = (path.symlink_metadata().ok()?, path.metadata().ok()?);
            let is_owned = link.uid() == own.uid() && target.uid() == own.uid();
            let rank = (target.modified().ok()?, file::is_ko(&path));
            (is_owned && target.ino() != own.ino()).then_some((rank, path))
        })
        .collect();
    found.sort_unstable_by(|one, other| other.cmp(one));
    found.into_iter().map(|(_, path)| path).collect()
}

/// The modules that the file at `path` needs and the running kernel lacks. They may be among the
/// `given` files, beside it, or installed.
pub fn for_running_kernel(
    path: &Path,
    tables: &Tables<'_>,
    given: &[PathBuf],
    kmod: &Kmod,
) -> Result<Vec<Provider>> {
    let exported = crate::running::exports()?;
    let missing = tables.imports().filter(|&name| !exported.contains(name));
    let folder = kmod.folder();
    let candidates = given.iter().cloned().chain(neighbours(path, Some(&folder)));
    find(missing.collect(), candidates, Some(&folder))
}

/// Looks for the `missing` symbols in the `candidates`, then among the modules in `installed`.
pub fn find(
    mut missing: HashSet<&[u8]>,
    candidates: impl IntoIterator<Item = PathBuf>,
    installed: Option<&Path>,
) -> Result<Vec<Provider>> {
    let mut providers = Vec::new();
    for path in candidates {
        if missing.is_empty() {
            break;
        }
        providers.extend(in_file(path, &mut missing));
    }
    let Some(folder) = installed.filter(|_| !missing.is_empty()) else {
        return Ok(providers);
    };
    let mut by_module = BTreeMap::<_, Vec<_>>::new();
    for (symbol, module) in depmod::exporters(folder, &missing)? {
        if missing.remove(symbol) {
            by_module.entry(module).or_default().push(symbol.to_vec());
        }
    }
    let files = Dependencies::read(folder)?;
    providers.extend(by_module.into_iter().filter_map(|(module, symbols)| {
        Some(Provider {
            path: files.path(&module)?,
            module,
            is_installed: true,
            symbols,
        })
    }));
    Ok(providers)
}

/// Takes out of `missing` what the file at `path` exports. A file that is no module exports nothing.
fn in_file(path: PathBuf, missing: &mut HashSet<&[u8]>) -> Option<Provider> {
    let file = ModuleFile::read(&path).ok()?;
    let tables = file.tables().ok()?;
    let module = tables.name()?;
    let names = tables.exports().into_iter().map(|export| export.name);
    let symbols: Vec<_> = names.filter(|name| missing.remove(&name[..])).collect();
    (!symbols.is_empty()).then_some(Provider {
        module,
        path,
        is_installed: false,
        symbols,
    })
}
