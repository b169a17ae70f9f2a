// SPDX-License-Identifier: GPL-2.0

//! The rules of imports, for a lookup by a module that is loaded.

use super::licence::{self, Bar};
use super::namespaces;
use crate::base::prelude::*;
use crate::link::imports::Export;

/// A loaded module, as the rules of exports see it.
pub struct Importer<'i> {
    /// Its name.
    pub name: &'i [u8],
    /// The namespaces that it imports, one to a line.
    pub namespaces: &'i [u8],
    /// It carries the proprietary taint.
    pub is_proprietary: bool,
    /// It uses a GPL-only symbol.
    pub uses_gpl_only: bool,
}

impl Importer<'_> {
    /// Succeeds if it could have been linked against `export`, which is called `name`.
    pub fn may_take(&self, name: &[u8], export: &Export<'_>) -> Result {
        let name = SymbolName(name);
        let lines = self.namespaces.split(|&byte| byte == b'\n');
        let is_imported = || lines.clone().any(|line| line == export.namespace);
        match licence::bar(export, self.is_proprietary, self.uses_gpl_only) {
            Some(Bar::GplOnly) => Err(fault!(
                GPL_ONLY,
                "the module counts as proprietary, and {name} is GPL-only"
            )),
            Some(Bar::Proprietary) => Err(fault!(
                PROPRIETARY_CLASH,
                "the module uses GPL-only symbols, and {name} is from the proprietary {}",
                Escaped(export.owner())
            )),
            None if namespaces::may_enter(self.name, export.namespace, is_imported) => Ok(()),
            None => Err(namespaces::closed(export.namespace, &name)),
        }
    }
}
