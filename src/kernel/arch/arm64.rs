// SPDX-License-Identifier: GPL-2.0

//! What forming a module involves on arm64 alone.

use crate::kernel::bindings;
use crate::link::arch::Arm64;
use crate::link::LoadInfo;

/// The linker's part.
pub(in crate::kernel) type Linker = Arm64;

/// The sections that `module_finalize` acts on.
pub(in crate::kernel) const PATCH_SECTIONS: &[&[u8]] = &[
    b".altinstructions",
    Arm64::TRAMPOLINES[0],
    Arm64::TRAMPOLINES[1],
];

/// The section that lists the calls which ftrace turns on and off.
#[cfg(CONFIG_DYNAMIC_FTRACE)]
pub(in crate::kernel) const FTRACE_SITES: &[u8] = Arm64::TRACE_SITES;

/// How far into its function ftrace accepts a site, if it asks at all.
#[cfg(CONFIG_DYNAMIC_FTRACE)]
pub(in crate::kernel) const FTRACE_MAX_OFFSET: Option<usize> = None;

const _: () = assert!(size_of::<bindings::plt_entry>() == Arm64::VENEER_SIZE);

/// The options that only this machine has.
pub(in crate::kernel) fn config() -> Linker {
    Linker {
        ftrace_call_ops: cfg!(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS),
        // SAFETY: It only tests a capability of the CPU.
        adrp_erratum: unsafe { bindings::rsloader_has_adrp_erratum() },
        cpu_capabilities: bindings::RSLOADER_CPU_CAPABILITIES,
    }
}

/// `module_finalize` enters ftrace's trampolines in `module.arch`. The rest of that is for the
/// kernel's own maker of veneers, which never runs for this module.
pub(in crate::kernel) fn describe(_module: &mut bindings::module, _linked: &LoadInfo<'_>) {}
