// SPDX-License-Identifier: GPL-2.0

//! Questions to libkmod, which knows names, aliases, dependencies and `modprobe.d`.

#[expect(unsafe_code, reason = "libkmod is a C library")]
mod libkmod;

pub use libkmod::Module;

use crate::output::shown;
use crate::plan::{Action, Role, Step};
use anyhow::{Context, Result};
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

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
    /// For the modules in `folder`, with these `configs` or else the machine's `modprobe.d`.
    pub fn open(folder: &Path, configs: Option<&[PathBuf]>) -> Result<Self> {
        let configs = configs.map(|all| all.iter().map(c_string).collect());
        let configs: Option<Vec<_>> = configs.transpose()?;
        let context = libkmod::Context::new(&c_string(folder)?, configs.as_deref());
        Ok(Self {
            context: context.context("libkmod cannot read its configuration")?,
            folder: folder.to_owned(),
        })
    }

    /// The modules that a name or an alias stands for.
    pub fn lookup(&self, word: impl AsRef<OsStr>) -> Result<Vec<Module>> {
        match self.context.lookup(&c_string(&word)?) {
            // It is malformed, as with a bracket that is not closed.
            Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => Ok(Vec::new()),
            found => found.with_context(|| format!("cannot look up {}", shown(word.as_ref()))),
        }
    }

    /// kmod's words for a `word` that stands for no module.
    pub fn not_found(&self, word: &OsStr) -> String {
        let (word, folder) = (shown(word), shown(&self.folder));
        format!("Module {word} not found in directory {folder}")
    }
}

impl Module {
    /// What modprobe would do for it, in order, if no module were loaded. A module may come twice.
    /// There is nothing to do for one that is blacklisted.
    pub fn probe(&self, rules: Rules, params: &[u8]) -> Result<Vec<Step>> {
        let flags = (u32::from(rules.ignore_install) * libkmod::IGNORE_COMMAND)
            | (u32::from(rules.use_blacklist) * libkmod::APPLY_BLACKLIST);
        let listed = self.dry_run(flags, &CString::new(params)?);
        let listed = listed.with_context(|| format!("libkmod cannot plan {}", self.name()))?;
        let dependencies = self.dependencies();
        let step = |(module, is_install, params): libkmod::Listed| Step {
            name: module.name(),
            action: match module.install_command() {
                _ if module.is_builtin() => Action::Builtin,
                Some(command) if is_install => Action::Install(command.into()),
                _ => module.path().map_or(Action::Missing, Action::Insert),
            },
            role: match dependencies.contains(&module) {
                _ if module == *self => Role::Wanted,
                true => Role::Dependency,
                false => Role::Soft,
            },
            params,
            needs: module.dependencies().iter().map(Self::name).collect(),
            ..Step::default()
        };
        Ok(listed.into_iter().map(step).collect())
    }
}

fn c_string(text: impl AsRef<OsStr>) -> Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}
