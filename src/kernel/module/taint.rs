// SPDX-License-Identifier: GPL-2.0

//! Tainting the kernel and the module.

use super::Unformed;
use crate::kernel::bindings::{self, *};
use crate::link::policy::taints::{self, Bearer, Taint};
use crate::link::Report;

const _: () = assert!(
    Taint::ProprietaryModule as u32 == TAINT_PROPRIETARY_MODULE
        && Taint::ForcedModule as u32 == TAINT_FORCED_MODULE
        && Taint::Crap as u32 == TAINT_CRAP
        && Taint::OotModule as u32 == TAINT_OOT_MODULE
        && Taint::UnsignedModule as u32 == TAINT_UNSIGNED_MODULE
        && Taint::Livepatch as u32 == TAINT_LIVEPATCH
        && Taint::Test as u32 == TAINT_TEST
);

impl Unformed<'_, '_> {
    /// Applies the module's taints, and notes each that is new.
    #[doc(alias = "add_taint_module")]
    pub(super) fn taint(&self, is_verified: bool, report: &mut Report) {
        let (linked, module) = (self.linked, self.module());
        let is_unsigned = cfg!(CONFIG_MODULE_SIG) && !is_verified;
        taints::for_each(linked, is_unsigned, |taint, bearer, why| {
            if bearer != Bearer::Kernel {
                module.add_taint(taint as u32);
            }
            if bearer == Bearer::Module {
                report.note(why);
            } else if taint_kernel(taint) || taint.is_always_logged() {
                report.note(format_args!("{why}, which taints the kernel"));
            }
        });
        // SAFETY: Only a loader uses this field, and the module is ours.
        unsafe { (*module.as_ptr()).using_gplonly_symbols = linked.imports.uses_gpl_only };

        #[cfg(CONFIG_MITIGATION_RETPOLINE)]
        // SAFETY: It only records that the mitigation is incomplete.
        if !unsafe { crate::kernel::unexported::retpoline_module_ok(linked.has_retpolines) } {
            report.note(format_args!("the module was not built with retpolines"));
        }
    }
}

/// Returns whether the kernel did not have this taint yet.
fn taint_kernel(taint: Taint) -> bool {
    let lockdep = match taint {
        Taint::ForcedModule | Taint::ProprietaryModule => lockdep_ok_LOCKDEP_NOW_UNRELIABLE,
        _ => lockdep_ok_LOCKDEP_STILL_OK,
    };
    // SAFETY: Each taint is one of the kernel's flags, as is asserted above.
    unsafe {
        let is_new = bindings::test_taint(taint as u32) == 0;
        bindings::add_taint(taint as u32, lockdep);
        is_new
    }
}
