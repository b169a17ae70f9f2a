// SPDX-License-Identifier: GPL-2.0

//! Telling the rest of the kernel that a module is coming.

use super::{set_state, step, Formed};
use crate::base::fault::{fault, Fault, Result};
use crate::kernel::{bindings, errno_of, services};
use crate::link::LoadInfo;
use kernel::prelude::{c_int, Error, ENOMEM};

/// # Invariants
///
/// Livepatch and all module notifiers have accepted the module as coming.
pub(crate) struct Announced<'k> {
    pub(super) formed: Formed<'k>,
    /// Whether the setters of its parameters may have run.
    pub(super) has_params: bool,
}

impl<'k> Announced<'k> {
    /// Lets ftrace trace the module, and calls livepatch and the notifiers.
    pub(super) fn notify(formed: Formed<'k>, linked: &LoadInfo<'_>) -> Result<Self> {
        let module = formed.as_ptr();
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        super::ftrace::enable(&formed);
        #[cfg(CONFIG_LIVEPATCH)]
        // SAFETY: The module is formed.
        step("applying live patches to it", unsafe {
            services::klp_module_coming(module)
        })?;

        // SAFETY: The module is formed, and the link has checked the tables that notifiers read.
        // The type data is in the file, so the pointers to it are cleared before that can go.
        let status = unsafe {
            #[cfg(CONFIG_DEBUG_INFO_BTF_MODULES)]
            {
                ((*module).btf_data, (*module).btf_data_size) = in_file(linked, b".BTF");
                ((*module).btf_base_data, (*module).btf_base_data_size) =
                    in_file(linked, b".BTF.base");
            }
            let verdict = bindings::blocking_notifier_call_chain_robust(
                services::module_notify_list(),
                bindings::module_state_MODULE_STATE_COMING as usize,
                bindings::module_state_MODULE_STATE_GOING as usize,
                module.cast(),
            );
            #[cfg(CONFIG_DEBUG_INFO_BTF_MODULES)]
            {
                (*module).btf_data = core::ptr::null_mut();
                (*module).btf_base_data = core::ptr::null_mut();
            }
            bindings::rsloader_notifier_errno(verdict)
        };
        if status != 0 {
            #[cfg(CONFIG_LIVEPATCH)]
            // SAFETY: Livepatch has accepted the module above.
            unsafe {
                services::klp_module_going(module)
            };
            return Err(refusal(status, linked));
        }
        Ok(Self {
            formed,
            has_params: false,
        })
    }

    pub(super) fn as_ptr(&self) -> *mut bindings::module {
        self.formed.as_ptr()
    }

    /// Moves the module on to `state`, and tells the notifiers.
    ///
    /// # Safety
    ///
    /// `state` must be live or going, and come later than the module's last.
    pub(super) unsafe fn announce(&self, state: bindings::module_state) {
        let module = self.as_ptr();
        // SAFETY: By this function's contract, and by the invariant.
        unsafe {
            set_state(module, state);
            bindings::blocking_notifier_call_chain(
                services::module_notify_list(),
                state as usize,
                module.cast(),
            );
        }
    }
}

#[cfg(CONFIG_DEBUG_INFO_BTF_MODULES)]
fn in_file(linked: &LoadInfo<'_>, name: &[u8]) -> (*mut kernel::ffi::c_void, u32) {
    let section = linked.object.elf.find(name);
    section.map_or((core::ptr::null_mut(), 0), |section| {
        (
            section.data.as_ptr().cast_mut().cast(),
            section.data.len() as u32,
        )
    })
}

/// The notifiers do not say which of them refused. Of the kernel's own, only that of BTF refuses a
/// checked module for another reason than a lack of memory.
fn refusal(status: c_int, linked: &LoadInfo<'_>) -> Fault {
    let (error, elf) = (Error::from_errno(status), &linked.object.elf);
    let checks_btf = cfg!(CONFIG_DEBUG_INFO_BTF_MODULES) && !cfg!(CONFIG_MODULE_ALLOW_BTF_MISMATCH);
    let fault =
        if checks_btf && error != ENOMEM && elf.find(b".BTF").is_some() {
            fault!(
            BAD_BTF,
            "a module notifier refuses with {error:?}; unless the kernel log names another cause, \
             the type data in .BTF, which has {} .BTF.base, is for another kernel build",
            if elf.find(b".BTF.base").is_some() { "a" } else { "no" }
        )
        } else {
            fault!(
                REGISTRATION_FAILED,
                "a module notifier refuses with {error:?}"
            )
        };
    fault.with_errno(errno_of(error))
}

impl Drop for Announced<'_> {
    fn drop(&mut self) {
        let module = self.as_ptr();
        // SAFETY: By the invariant. The link has checked the parameters, and nothing uses them now.
        unsafe {
            set_state(module, bindings::module_state_MODULE_STATE_GOING);
            if self.has_params {
                services::module_destroy_params((*module).kp, (*module).num_kp);
            }
            self.announce(bindings::module_state_MODULE_STATE_GOING);
            #[cfg(CONFIG_LIVEPATCH)]
            services::klp_module_going(module);
        }
    }
}
