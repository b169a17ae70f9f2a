// SPDX-License-Identifier: GPL-2.0

//! Two plain tables that depmod writes, and that kmod's programs do not print.

use crate::file::{name_by_path, normal_name};
use crate::output::shown;
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// `modules.dep`: the file of each installed module, and the modules that it imports from.
pub struct Dependencies {
    folder: PathBuf,
    /// For each name, the relative paths of the module and of its dependencies.
    lines: HashMap<String, (String, String)>,
}

impl Dependencies {
    pub fn read(folder: &Path) -> Result<Self> {
        let text = read_table(&folder.join("modules.dep"))?;
        let lines = text.lines().filter_map(|line| line.split_once(':'));
        let entry = |(path, needs): (&str, &str)| {
            (name_by_path(path.as_ref()), (path.into(), needs.into()))
        };
        Ok(Self {
            folder: folder.to_owned(),
            lines: lines.map(entry).collect(),
        })
    }

    pub fn path(&self, module: &str) -> Option<PathBuf> {
        Some(self.folder.join(&self.lines.get(module)?.0))
    }

    /// All that must be loaded before `module`, directly or not.
    pub fn of(&self, module: &str) -> impl Iterator<Item = String> + '_ {
        let needs = self.lines.get(module).map_or("", |(_, needs)| needs);
        needs
            .split_whitespace()
            .map(|path| name_by_path(path.as_ref()))
    }
}

/// `modules.symbols`: each symbol that an installed module exports, with that module.
pub fn exporters(folder: &Path) -> Result<Vec<(Vec<u8>, String)>> {
    let text = read_table(&folder.join("modules.symbols"))?;
    let found = text.lines().filter_map(|line| {
        let (symbol, module) = line.strip_prefix("alias symbol:")?.split_once(' ')?;
        Some((symbol.into(), normal_name(module.as_bytes())))
    });
    Ok(found.collect())
}

/// A kernel with no installed modules has no tables, which is the same as empty ones.
fn read_table(path: &Path) -> Result<String> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.with_context(|| format!("cannot read {}", shown(path))),
    }
}
