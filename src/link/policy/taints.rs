// SPDX-License-Identifier: GPL-2.0

//! The marks that a module leaves on the kernel.

use crate::base::prelude::*;
use crate::link::LoadInfo;
use core::fmt::Arguments;

/// A `TAINT_*` flag.
#[allow(missing_docs, reason = "tainted-kernels.rst describes them")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taint {
    ProprietaryModule = 0,
    ForcedModule = 1,
    Crap = 10,
    OotModule = 12,
    UnsignedModule = 13,
    Livepatch = 15,
    Test = 18,
}

impl Taint {
    /// Whether each module that brings it is logged, and not only the first.
    pub fn is_always_logged(self) -> bool {
        self == Self::Crap
    }
}

/// What a taint is put on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bearer {
    /// The module and the kernel.
    Both,
    /// The kernel alone.
    Kernel,
    /// The module alone.
    Module,
}

/// Calls `apply` with each taint that loading the module brings, and the reason for it.
#[doc(alias = "module_augment_kernel_taints")]
pub fn for_each(
    module: &LoadInfo<'_>,
    is_unsigned: bool,
    mut apply: impl FnMut(Taint, Bearer, Arguments<'_>),
) {
    let (object, imports, info) = (&module.object, &module.imports, &module.object.info);
    if let Some(why) = module.types.why_forced(object, imports) {
        apply(Taint::ForcedModule, Bearer::Both, format_args!("{why}"));
    }
    let mut taint = |applies: bool, taint, why: &str| {
        if applies {
            apply(taint, Bearer::Both, format_args!("{why}"));
        }
    };
    let has_unexported = imports.unexported(object).next().is_some();
    let why = "the module is linked against symbols that are not exported";
    taint(has_unexported, Taint::ForcedModule, why);
    taint(!info.in_tree, Taint::OotModule, "the module is out of tree");
    taint(info.staging, Taint::Crap, "the module is a staging driver");
    let why = "the module is a live patch";
    taint(info.livepatch, Taint::Livepatch, why);
    taint(info.test, Taint::Test, "the module is a test");
    let why = "no trusted key has signed the module";
    taint(is_unsigned, Taint::UnsignedModule, why);

    let mut proprietary = |bearer, why: Arguments<'_>| apply(Taint::ProprietaryModule, bearer, why);
    if object.is_proprietary() {
        let license = Escaped(info.license.unwrap_or(b"unspecified"));
        return proprietary(
            Bearer::Both,
            format_args!("the module, licensed \"{license}\", counts as proprietary"),
        );
    }
    // It is GPL itself, and must stay free to use GPL-only symbols.
    if object.name.as_bytes() == b"ndiswrapper" {
        let why = format_args!("the module runs proprietary drivers");
        proprietary(Bearer::Kernel, why);
    }
    if imports.inherits_taint {
        let why = format_args!("the module imports from a proprietary one, and inherits its taint");
        proprietary(Bearer::Module, why);
    }
}
