// SPDX-License-Identifier: GPL-2.0

//! What forming a module involves on x86-64 alone.

use crate::kernel::bindings;
use crate::link::Linked;

/// The sections that `module_finalize` acts on. It would also sort the ORC tables, slowly, so it is
/// not shown those: the linker has sorted them.
pub(super) const PATCH_SECTIONS: &[&[u8]] = &[
    b".altinstructions",
    b".retpoline_sites",
    b".return_sites",
    b".call_sites",
    b".ibt_endbr_seal",
];

/// Fills `module.arch`.
pub(super) fn describe(module: &mut bindings::module, linked: &Linked<'_, '_>) {
    #[cfg(CONFIG_UNWINDER_ORC)]
    if let Some(entries) = linked.layout.span(b".orc_unwind") {
        (module.arch.orc_unwind_ip, module.arch.num_orcs) =
            super::describe::table(linked, b".orc_unwind_ip");
        module.arch.orc_unwind = super::describe::pointer(linked, entries);
    }
}

/// The section that lists the calls which ftrace turns on and off.
#[cfg(CONFIG_DYNAMIC_FTRACE)]
pub(super) const FTRACE_SITES: &[u8] = b"__mcount_loc";
