// SPDX-License-Identifier: GPL-2.0

//! Which namespaces a module may import from.

use crate::base::prelude::*;
use crate::link::object::Name;
use core::fmt::Display;

/// The prefix of a namespace that lists the only modules that may import from it.
pub(crate) const PRIVATE: &[u8] = b"module:";

/// Whether the module `name` may take symbols from `namespace`, given which it has imported.
#[doc(alias = "verify_namespace_is_imported")]
pub(crate) fn may_enter(name: &[u8], namespace: &[u8], is_imported: impl Fn() -> bool) -> bool {
    let Some(patterns) = namespace.strip_prefix(PRIVATE) else {
        return namespace.is_empty() || is_imported();
    };
    patterns.split(|&byte| byte == b',').any(|pattern| {
        let prefix = pattern.strip_suffix(b"*");
        let compared = prefix.map_or(Some(name), |prefix| name.get(..prefix.len()));
        compared.is_some_and(|name| Name::is_like(name, prefix.unwrap_or(pattern)))
    })
}

/// The fault of taking `names` from a `namespace` that is closed to the module.
pub(crate) fn closed(namespace: &[u8], names: &dyn Display) -> Fault {
    match namespace.strip_prefix(PRIVATE) {
        Some(modules) => fault!(
            PRIVATE_SYMBOL,
            "only {} may import {names}",
            Escaped(modules)
        ),
        None => fault!(
            NAMESPACE,
            "the module lacks MODULE_IMPORT_NS(\"{}\"); which it needs for {names}",
            Escaped(namespace)
        ),
    }
}
