// SPDX-License-Identifier: GPL-2.0

//! Telling the rest of the kernel that a module is coming.

use super::{step, Formed, Module, State};
use crate::base::prelude::*;
use crate::kernel::{bindings, unexported};
use crate::link::policy::notifiers;
use kernel::error::to_result;

/// # Invariants
///
/// Livepatch and all module notifiers have accepted the module as coming.
pub(super) struct Coming<'k, 'l>(pub(super) Formed<'k, 'l>);

impl<'k, 'l> Coming<'k, 'l> {
    /// Lets ftrace trace the module, and calls livepatch and the notifiers.
    #[doc(alias = "prepare_coming_module")]
    pub(super) fn new(formed: Formed<'k, 'l>) -> Result<Self> {
        let (module, elf) = (formed.module().as_ptr(), &formed.linked.object.elf);
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        crate::kernel::fastpath::ftrace_enable::enable(&formed);
        #[cfg(CONFIG_LIVEPATCH)]
        // SAFETY: The module is formed.
        step("applying live patches to it", unsafe {
            unexported::klp_module_coming(module)
        })?;

        // SAFETY: The module is formed, and the link has checked the tables that notifiers read.
        // The type data is in the file, so the pointers to it are cleared before that can go.
        let status = unsafe {
            #[cfg(CONFIG_DEBUG_INFO_BTF_MODULES)]
            {
                let in_file = |name| {
                    let data = elf.find(name).map(|section| section.data);
                    let start = data.map_or(core::ptr::null(), <[u8]>::as_ptr);
                    (start.cast_mut().cast(), data.map_or(0, <[u8]>::len) as u32)
                };
                ((*module).btf_data, (*module).btf_data_size) = in_file(b".BTF");
                ((*module).btf_base_data, (*module).btf_base_data_size) = in_file(b".BTF.base");
            }
            let verdict = bindings::blocking_notifier_call_chain_robust(
                unexported::module_notify_list(),
                State::Coming as usize,
                State::Going as usize,
                module.cast(),
            );
            #[cfg(CONFIG_DEBUG_INFO_BTF_MODULES)]
            {
                (*module).btf_data = core::ptr::null_mut();
                (*module).btf_base_data = core::ptr::null_mut();
            }
            bindings::rsloader_notifier_errno(verdict)
        };
        if let Err(error) = to_result(status) {
            #[cfg(CONFIG_LIVEPATCH)]
            // SAFETY: Livepatch has accepted the module above.
            unsafe {
                unexported::klp_module_going(module)
            };
            let checks_btf =
                cfg!(CONFIG_DEBUG_INFO_BTF_MODULES) && !cfg!(CONFIG_MODULE_ALLOW_BTF_MISMATCH);
            return Err(notifiers::refusal(elf, error.into(), &error, checks_btf));
        }
        Ok(Self(formed))
    }
}

/// Moves `module` on to `state`, and tells the notifiers.
///
/// # Safety
///
/// They must have accepted it as coming, and `state` be live or going.
pub(super) unsafe fn notify(module: Module<'_>, state: State) {
    // SAFETY: The notifiers expect either state of a module that they have accepted.
    unsafe {
        module.set_state(state);
        let (chain, module) = (unexported::module_notify_list(), module.as_ptr());
        bindings::blocking_notifier_call_chain(chain, state as usize, module.cast());
    }
}

impl Drop for Coming<'_, '_> {
    fn drop(&mut self) {
        let (module, raw) = (self.0.module(), self.0.module().as_ptr());
        // SAFETY: These undo what `new` and the setters have done. The link has checked the
        // parameters, and nothing uses them now.
        unsafe {
            module.set_state(State::Going);
            unexported::module_destroy_params((*raw).kp, (*raw).num_kp);
            notify(module, State::Going);
            #[cfg(CONFIG_LIVEPATCH)]
            unexported::klp_module_going(raw);
        }
    }
}
