// SPDX-License-Identifier: GPL-2.0

//! Finding the modules that export what a file lacks.

use crate::file::{self, Tables};
use crate::kmod::Kmod;
use crate::output::shown;
use crate::running;
use anyhow::Result;
use rsloader_link::base::text::{List, SymbolName};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A module that exports something.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Provider {
    pub module: String,
    pub path: PathBuf,
    /// Whether kmod knows it, and so its dependencies and options.
    pub is_installed: bool,
}

impl Provider {
    /// `hello (./hello.ko) provides hello_greet`.
    pub fn describe(&self, symbols: &[&[u8]]) -> String {
        let symbols = List(symbols.iter().map(|name| SymbolName(name)));
        format!("{} ({}) provides {symbols}", self.module, shown(&self.path))
    }
}

/// Providers, each with the wanted symbols that it has.
pub type Found<'s> = BTreeMap<Provider, Vec<&'s [u8]>>;

/// The providers of each symbol, the preferred one first.
type Index = HashMap<Vec<u8>, Vec<Arc<Provider>>>;

/// A folder and an owner. Others' files do not count: anybody can leave one in /tmp.
#[derive(Clone, PartialEq, Eq, Hash)]
struct OwnedFolder {
    folder: PathBuf,
    owner: u32,
}

impl OwnedFolder {
    /// Its modules, the newest first: so a module comes before the parts that it is made of.
    fn files(&self) -> Vec<PathBuf> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let paths = entries.map(|entry| entry.path());
        let mut found: Vec<_> = paths
            .filter(|path| file::is_ko_or_object(path))
            .filter_map(|path| {
                let (link, target) = (path.symlink_metadata().ok()?, path.metadata().ok()?);
                let rank = (target.modified().ok()?, file::is_ko(&path));
                ([link.uid(), target.uid()] == [self.owner; 2]).then_some((rank, path))
            })
            .collect();
        found.sort_unstable_by(|one, other| other.cmp(one));
        found.into_iter().map(|(_, path)| path).collect()
    }
}

/// A search that reads each place once, and only if it must.
pub struct Finder<'a> {
    given: &'a [PathBuf],
    installed: Option<PathBuf>,
    /// That of the given files, under `None`, and those of folders.
    indices: HashMap<Option<OwnedFolder>, Index>,
    running_exports: Option<HashSet<Vec<u8>>>,
}

impl<'a> Finder<'a> {
    /// Looks among the `given` files, then beside the importer, then in the folder `installed`.
    pub fn new(given: &'a [PathBuf], installed: Option<&Path>) -> Self {
        Self {
            given,
            installed: installed.map(Path::to_owned),
            indices: HashMap::new(),
            running_exports: None,
        }
    }

    /// The folder of the file at `path`. An installed file has none: depmod has chosen among those.
    fn owned_folder(&self, path: &Path) -> Option<OwnedFolder> {
        let real = path.canonicalize().ok()?;
        if let Some(Ok(installed)) = self.installed.as_ref().map(|at| at.canonicalize())
            && real.starts_with(installed)
        {
            return None;
        }
        let folder = path.parent().filter(|folder| !folder.is_empty());
        Some(OwnedFolder {
            folder: folder.unwrap_or(".".as_ref()).to_owned(),
            owner: real.metadata().ok()?.uid(),
        })
    }

    /// The `.ko` beside `path` that is named after `module`.
    pub fn beside(&self, path: &Path, module: &str) -> Option<PathBuf> {
        let mut files = self.owned_folder(path)?.files().into_iter();
        files.find(|path| file::is_ko(path) && file::name_by_path(path) == module)
    }

    /// Finds the imports of the file at `path` that the running kernel lacks.
    pub fn for_running_kernel<'s>(&mut self, path: &Path, file: &Tables<'s>) -> Result<Found<'s>> {
        let exported = self.running_exports.take();
        let exported = exported.map_or_else(running::exports, Ok)?;
        let found = self.find(path, file, |name| exported.contains(name));
        self.running_exports = Some(exported);
        found
    }

    /// Also finds those that a given file exports, which may be about to replace a loaded module.
    pub fn for_planning<'s>(&mut self, path: &Path, file: &Tables<'s>) -> Result<Found<'s>> {
        let mut found = self.for_running_kernel(path, file)?;
        if self.given.len() > 1 {
            self.search(None, file, &mut file.imports().collect(), &mut found);
        }
        Ok(found)
    }

    /// Finds the imports of the file at `path`, except those that `is_known` takes.
    pub fn find<'s>(
        &mut self,
        path: &Path,
        file: &Tables<'s>,
        is_known: impl Fn(&[u8]) -> bool,
    ) -> Result<Found<'s>> {
        let mut missing: Vec<_> = file.imports().filter(|name| !is_known(name)).collect();
        let mut found = Found::new();
        for place in std::iter::once(None).chain(self.owned_folder(path).map(Some)) {
            self.search(place, file, &mut missing, &mut found);
        }
        if let Some(folder) = self.installed.as_ref().filter(|_| !missing.is_empty()) {
            let (kmod, own) = (Kmod::open(folder, Some(&[]))?, file.name());
            for name in missing {
                let modules = kmod.lookup(OsStr::from_bytes(&[b"symbol:", name].concat()))?;
                if let Some(module) = modules.iter().find(|it| Some(it.name()) != own)
                    && let Some(path) = module.path()
                {
                    let provider = Provider {
                        module: module.name(),
                        path,
                        is_installed: true,
                    };
                    found.entry(provider).or_default().push(name);
                }
            }
        }
        Ok(found)
    }

    /// Moves those of the `missing` imports of `file` that a module in `place` exports to `found`.
    fn search<'s>(
        &mut self,
        place: Option<OwnedFolder>,
        file: &Tables<'s>,
        missing: &mut Vec<&'s [u8]>,
        found: &mut Found<'s>,
    ) {
        if missing.is_empty() {
            return;
        }
        let read = |place: &Option<OwnedFolder>| match place {
            Some(folder) => index_files(&folder.files()),
            None => index_files(self.given),
        };
        let index = self.indices.entry(place).or_insert_with_key(read);
        let own = file.name();
        missing.retain(|&name| {
            let mut providers = index.get(name).into_iter().flatten();
            let Some(provider) = providers.find(|it| own.as_ref() != Some(&it.module)) else {
                return true;
            };
            found.entry((**provider).clone()).or_default().push(name);
            false
        });
    }
}

/// A file that is no module exports nothing.
fn index_files(paths: &[PathBuf]) -> Index {
    let modules = crate::parallel::map(paths, |path| {
        file::with_tables(path, |file| Some((file.name()?, file.exports()))).ok()?
    });
    let mut index = Index::new();
    for (path, module) in paths.iter().zip(modules) {
        let Some((module, exports)) = module else {
            continue;
        };
        let provider = Arc::new(Provider {
            module,
            path: path.clone(),
            is_installed: false,
        });
        for export in exports {
            index.entry(export.name).or_default().push(provider.clone());
        }
    }
    index
}
