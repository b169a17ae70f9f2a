// SPDX-License-Identifier: GPL-2.0

//! What a module may import: namespaces, and the rules for a lookup after it is loaded.

use super::{Export, PRIVATE};
use crate::base::fault::{ensure, Result};
use crate::base::text::{Escaped, SymbolName};
use crate::link::object::Name;

/// Whether the module `name` may take symbols from `namespace`, given which it has imported.
pub(super) fn may_enter(name: &[u8], namespace: &[u8], is_imported: impl Fn() -> bool) -> bool {
    let Some(patterns) = namespace.strip_prefix(PRIVATE) else {
        return namespace.is_empty() || is_imported();
    };
    patterns.split(|&byte| byte == b',').any(|pattern| {
        let prefix = pattern.strip_suffix(b"*");
        let compared = prefix.map_or(Some(name), |prefix| name.get(..prefix.len()));
        compared.is_some_and(|name| Name::is_like(name, prefix.unwrap_or(pattern)))
    })
}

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
        ensure!(
            !(export.is_gpl_only && self.is_proprietary),
            GPL_ONLY,
            "the module counts as proprietary, and {name} is GPL-only"
        );
        ensure!(
            !(export.is_proprietary() && (self.uses_gpl_only || export.is_gpl_only)),
            PROPRIETARY_CLASH,
            "the module uses GPL-only symbols, and {name} is from the proprietary {}",
            Escaped(export.owner())
        );
        let lines = self.namespaces.split(|&byte| byte == b'\n');
        let is_imported = || lines.clone().any(|line| line == export.namespace);
        if may_enter(self.name, export.namespace, is_imported) {
            return Ok(());
        }
        Err(super::explain::namespace(export.namespace, &name))
    }
}
