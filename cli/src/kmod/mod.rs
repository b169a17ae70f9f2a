// SPDX-License-Identifier: GPL-2.0

//! Questions to libkmod, which knows names, aliases, dependencies and `modprobe.d`.

#[expect(unsafe_code, reason = "libkmod is a C library")]
mod libkmod;

use crate::file::normal_name;
use crate::output::shown;
use anyhow::{Context, Result};
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// What loading a module comes to.
pub enum Action {
    /// Its file is loaded.
    Insert(PathBuf),
    /// A shell command of `modprobe.d` is run.
    Install(OsString),
    /// Nothing: it is part of the kernel.
    Builtin,
    /// It cannot be done: an alias names a module that does not exist, as `alias x off` does.
    Missing,
}

/// Why a module is loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Wanted,
    /// The wanted module imports from it.
    Dependency,
    /// It comes of a `softdep` line, and its failure stops nothing.
    Soft,
}

/// One thing that modprobe would do.
pub struct Entry {
    pub name: String,
    pub action: Action,
    /// Those from `modprobe.d` and the kernel's command line come first.
    pub params: Vec<u8>,
    pub role: Role,
    /// The modules that it imports from, directly or not.
    pub needs: Vec<String>,
}

/// The options of modprobe's that change what it loads.
#[derive(Clone, Copy, Default, clap::Args)]
pub struct Rules {
    #[arg(short, long, alias = "ignore-remove")]
    ignore_install: bool,
    #[arg(short = 'b', long)]
    use_blacklist: bool,
}

/// The modules of one kernel, under one configuration.
pub struct Kmod {
    pub context: libkmod::Context,
    pub folder: PathBuf,
}

impl Kmod {
    /// For the modules in `folder`, with the machine's `modprobe.d` unless there are `configs`.
    pub fn open(folder: &Path, configs: &[PathBuf]) -> Result<Self> {
        let configs = configs.iter().map(c_string).collect::<Result<Vec<_>>>()?;
        Self::new(folder, (!configs.is_empty()).then_some(&configs[..]))
    }

    /// For questions on the files in `folder` alone.
    pub fn without_config(folder: &Path) -> Result<Self> {
        Self::new(folder, Some(&[]))
    }

    fn new(folder: &Path, configs: Option<&[CString]>) -> Result<Self> {
        let context = libkmod::Context::new(&c_string(folder)?, configs);
        Ok(Self {
            context: context.context("libkmod cannot read its configuration")?,
            folder: folder.to_owned(),
        })
    }

    pub fn of_running_kernel() -> Result<Self> {
        Self::open(&crate::running::modules_folder(), &[])
    }

    /// The modules that a name or an alias stands for.
    pub fn lookup(&self, word: impl AsRef<OsStr>) -> Result<Vec<Module>> {
        let found = match self.context.lookup(&c_string(&word)?) {
            // It is malformed, as with a bracket that is not closed.
            Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => Vec::new(),
            found => found.with_context(|| format!("cannot look up {}", shown(word.as_ref())))?,
        };
        Ok(found.into_iter().map(Module).collect())
    }

    /// The module that modprobe takes the file at `path` for.
    pub fn module_at(&self, path: &Path) -> std::io::Result<Module> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        self.context.module_at(&path).map(Module)
    }
}

/// A module that libkmod has a name for.
pub struct Module(libkmod::Module);

impl Module {
    pub fn name(&self) -> String {
        normal_name(self.0.name())
    }

    pub fn path(&self) -> Option<PathBuf> {
        Some(OsStr::from_bytes(self.0.path()?).into())
    }

    pub fn is_builtin(&self) -> bool {
        self.0.is_builtin()
    }

    /// What modprobe would do for it, in order, if no module were loaded. A module may come twice.
    /// There is nothing to do for one that is blacklisted.
    pub fn probe(&self, rules: Rules, params: &[u8]) -> Result<Vec<Entry>> {
        let flags = (u32::from(rules.ignore_install) * libkmod::IGNORE_COMMAND)
            | (u32::from(rules.use_blacklist) * libkmod::APPLY_BLACKLIST);
        let listed = self.0.dry_run(flags, &CString::new(params)?);
        let listed = listed.with_context(|| format!("libkmod cannot plan {}", self.name()))?;
        let dependencies = self.0.dependencies();
        let entries = listed.into_iter().map(|listed| {
            let module = Self(listed.module);
            let command = module.0.install_command().filter(|_| listed.is_install);
            let needs = module.0.dependencies().into_iter();
            Entry {
                name: module.name(),
                action: match command {
                    _ if module.is_builtin() => Action::Builtin,
                    Some(command) => Action::Install(OsStr::from_bytes(command).into()),
                    None => module.path().map_or(Action::Missing, Action::Insert),
                },
                params: listed.params,
                role: match &module.0 {
                    it if *it == self.0 => Role::Wanted,
                    it if dependencies.contains(it) => Role::Dependency,
                    _ => Role::Soft,
                },
                needs: needs.map(|needed| Self(needed).name()).collect(),
            }
        });
        Ok(entries.collect())
    }
}

fn c_string(text: impl AsRef<OsStr>) -> Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}
