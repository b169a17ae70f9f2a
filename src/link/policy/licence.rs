// SPDX-License-Identifier: GPL-2.0

//! Which modules count as proprietary, and what they may import.

use crate::link::imports::Export;

/// Whether the module `name` with this `license` is barred from GPL-only symbols.
#[doc(alias = "license_is_gpl_compatible")]
pub fn is_proprietary(name: &[u8], license: Option<&[u8]>) -> bool {
    const COMPATIBLE: [&[u8]; 6] = [
        b"GPL",
        b"GPL v2",
        b"GPL and additional rights",
        b"Dual BSD/GPL",
        b"Dual MIT/GPL",
        b"Dual MPL/GPL",
    ];
    // The kernel does not believe these two.
    matches!(name, b"driverloader" | b"lve") || license.is_none_or(|it| !COMPATIBLE.contains(&it))
}

/// Why a licence bars an import.
pub(crate) enum Bar {
    /// The symbol is GPL-only, and the importer proprietary.
    GplOnly,
    /// The symbol's module is proprietary, and the importer uses GPL-only symbols.
    Proprietary,
}

/// GPL-only symbols and proprietary modules exclude each other, whichever comes first.
#[doc(alias = "inherit_taint")]
#[inline]
pub(crate) fn bar(export: &Export<'_>, is_proprietary: bool, uses_gpl_only: bool) -> Option<Bar> {
    if export.is_gpl_only && is_proprietary {
        return Some(Bar::GplOnly);
    }
    (export.is_proprietary() && (uses_gpl_only || export.is_gpl_only)).then_some(Bar::Proprietary)
}
