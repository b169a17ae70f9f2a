// SPDX-License-Identifier: GPL-2.0

//! What forming a module involves on x86-64 alone.

use crate::kernel::bindings;
#[cfg(CONFIG_UNWINDER_ORC)]
use crate::kernel::module::sections;
use crate::link::arch::X86_64;
use crate::link::LoadInfo;

/// The linker's part.
pub(in crate::kernel) type Linker = X86_64;

/// The sections that `module_finalize` acts on. It would also sort the ORC tables, slowly, so it is
/// not shown those: the linker has sorted them.
pub(in crate::kernel) const PATCH_SECTIONS: &[&[u8]] = &[
    b".altinstructions",
    b".retpoline_sites",
    b".return_sites",
    b".call_sites",
    b".ibt_endbr_seal",
];

/// The options that only this machine has.
pub(in crate::kernel) fn config() -> Linker {
    Linker {
        ftrace_nops: cfg!(CONFIG_FTRACE_MCOUNT_USE_OBJTOOL),
        orc: cfg!(CONFIG_UNWINDER_ORC),
        // SAFETY: It only tests a feature of the CPU.
        ibt: unsafe { bindings::rsloader_enforces_ibt() },
    }
}

/// Fills `module.arch`.
pub(in crate::kernel) fn describe(module: &mut bindings::module, linked: &LoadInfo<'_>) {
    #[cfg(CONFIG_UNWINDER_ORC)]
    if let Some(entries) = linked.layout.span(b".orc_unwind") {
        (module.arch.orc_unwind_ip, module.arch.num_orcs) =
            sections::table(linked, b".orc_unwind_ip");
        module.arch.orc_unwind = sections::pointer(linked, entries);
    }
}

/// The section that lists the calls which ftrace turns on and off.
#[cfg(CONFIG_DYNAMIC_FTRACE)]
pub(in crate::kernel) const FTRACE_SITES: &[u8] = b"__mcount_loc";

/// How far into its function ftrace accepts a site, if it asks at all.
#[cfg(CONFIG_DYNAMIC_FTRACE)]
pub(in crate::kernel) const FTRACE_MAX_OFFSET: Option<usize> =
    Some(bindings::RSLOADER_MCOUNT_MAX_OFFSET);
