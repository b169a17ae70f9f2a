// SPDX-License-Identifier: GPL-2.0

//! `rsloader unload`.

use crate::file::{self, ModuleFile, normal_name};
use crate::output::{BAD, Format, GOOD, styled};
use crate::running::{self, holders};
use crate::verdict::aside;
use anyhow::Result;
use serde::Serialize;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// Unload modules, or say who holds them
#[derive(clap::Args)]
pub struct Unload {
    /// Modules, in any order
    #[arg(required = true, value_name = "NAME|FILE")]
    modules: Vec<OsString>,
    /// Also unload the dependencies that are left unused
    #[arg(short, long)]
    recursive: bool,
    #[command(flatten)]
    format: Format,
}

/// What became of one module.
#[derive(Serialize)]
struct Removal {
    module: String,
    unloaded: bool,
    /// Why not.
    reasons: Vec<String>,
}

impl Unload {
    pub fn run(self) -> Result<bool> {
        let mut wanted: Vec<_> = self.modules.iter().map(|word| name_of(word)).collect();
        let mut removals: Vec<Removal> = Vec::new();
        // The latest comes first, so each module comes before those that it imports from.
        for module in running::modules()? {
            let is_gone = |user: &String| removals.iter().any(|r| r.unloaded && r.module == *user);
            let is_orphan = !module.used_by.is_empty() && module.used_by.iter().all(is_gone);
            if wanted.contains(&module.name) {
                wanted.retain(|name| *name != module.name);
                removals.push(unload(&module.name)?);
            } else if self.recursive && is_orphan {
                removals.extend(Some(unload(&module.name)?).filter(|removal| removal.unloaded));
            }
        }
        for name in wanted {
            removals.push(unload(&name)?);
        }
        let json = serde_json::json!({"modules": removals});
        self.format.print(&json, |out| {
            removals.iter().try_for_each(|removal| {
                let outcome = match removal.unloaded {
                    true => styled(GOOD, "unloaded"),
                    false => styled(BAD, "not unloaded"),
                };
                writeln!(out, "{}: {outcome}", removal.module)?;
                let mut reasons = removal.reasons.iter();
                reasons.try_for_each(|reason| aside(out, "why", reason))
            })
        })?;
        Ok(removals.iter().all(|removal| removal.unloaded))
    }
}

fn name_of(word: &OsStr) -> String {
    match file::is_path(word) {
        true => ModuleFile::name_at(word.as_ref()),
        false => normal_name(word.as_bytes()),
    }
}

fn unload(name: &str) -> Result<Removal> {
    let reasons = holders::unload(name)?.err();
    Ok(Removal {
        module: name.to_owned(),
        unloaded: reasons.is_none(),
        reasons: reasons.unwrap_or_default(),
    })
}
