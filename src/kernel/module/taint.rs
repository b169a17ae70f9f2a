// SPDX-License-Identifier: GPL-2.0

//! The marks that a module leaves on the kernel.

use super::Listed;
use crate::base::text::Escaped;
use crate::kernel::bindings::{self, *};
use crate::kernel::policy::Admitted;
use crate::link::{Imports, Object, Report};
use core::fmt::Arguments;

impl Listed<'_> {
    /// Taints the kernel and the module as the stock loader would, and notes each new taint.
    pub(crate) fn taint(
        &self,
        object: &Object<'_>,
        imports: &Imports,
        admitted: &Admitted<'_>,
        report: &mut Report,
    ) {
        let info = &object.info;
        let mut taint = |applies: bool, flag: u32, why: Arguments<'_>| {
            if applies && self.add_taint(flag, object) {
                report.note(format_args!("{why}, which taints the kernel"));
            }
        };
        let is_forced = object.is_unversioned() || imports.lacks_versions;
        let is_unsigned = cfg!(CONFIG_MODULE_SIG) && !admitted.is_verified();
        let license = Escaped(info.license.unwrap_or(b"unspecified"));
        taint(
            is_forced,
            TAINT_FORCED_MODULE,
            format_args!("the load is forced: versions are not checked"),
        );
        taint(
            imports.unexported(object).next().is_some(),
            TAINT_FORCED_MODULE,
            format_args!("the module is linked against symbols that are not exported"),
        );
        taint(
            !info.in_tree,
            TAINT_OOT_MODULE,
            format_args!("the module is out of tree"),
        );
        taint(
            info.staging,
            TAINT_CRAP,
            format_args!("the module is a staging driver"),
        );
        taint(
            info.livepatch,
            TAINT_LIVEPATCH,
            format_args!("the module is a live patch"),
        );
        taint(info.test, TAINT_TEST, format_args!("the module is a test"));
        taint(
            is_unsigned,
            TAINT_UNSIGNED_MODULE,
            format_args!("no trusted key has signed the module"),
        );
        taint(
            object.is_proprietary() || object.name.as_bytes() == NDISWRAPPER,
            TAINT_PROPRIETARY_MODULE,
            format_args!("the module, licensed \"{license}\", counts as proprietary"),
        );
        if imports.inherits_taint && !object.is_proprietary() {
            self.mark(TAINT_PROPRIETARY_MODULE);
            report.note(format_args!(
                "the module imports from a proprietary one, and inherits its taint"
            ));
        }
        // SAFETY: Only a loader uses this field, and the module is ours.
        unsafe { (*self.as_ptr()).using_gplonly_symbols = imports.uses_gpl_only };

        #[cfg(CONFIG_MITIGATION_RETPOLINE)]
        // SAFETY: It only records that the mitigation is incomplete.
        if !unsafe { crate::kernel::services::retpoline_module_ok(info.retpoline) } {
            report.note(format_args!(
                "the module does not say that it was built with retpolines"
            ));
        }
    }

    /// Returns whether the kernel did not have this taint yet.
    fn add_taint(&self, flag: u32, object: &Object<'_>) -> bool {
        let lockdep = match flag {
            TAINT_FORCED_MODULE | TAINT_PROPRIETARY_MODULE => lockdep_ok_LOCKDEP_NOW_UNRELIABLE,
            _ => lockdep_ok_LOCKDEP_STILL_OK,
        };
        if flag != TAINT_PROPRIETARY_MODULE || object.is_proprietary() {
            self.mark(flag);
        }
        // SAFETY: The flag is one of the kernel's.
        unsafe {
            let is_new = bindings::test_taint(flag) == 0;
            bindings::add_taint(flag, lockdep);
            is_new
        }
    }

    fn mark(&self, flag: u32) {
        // SAFETY: The module is valid, and the flag is a bit of this word.
        unsafe { bindings::set_bit(flag as usize, &raw mut (*self.as_ptr()).taints) };
    }
}

/// It is GPL itself and runs proprietary drivers, so it taints the kernel and is not marked.
const NDISWRAPPER: &[u8] = b"ndiswrapper";
