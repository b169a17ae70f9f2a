// SPDX-License-Identifier: GPL-2.0

//! A module that has its name in the kernel's list, and is otherwise still unformed.

use super::providers::{self, Providers};
use super::{Claim, Unlisted};
use crate::kernel::module_list::ModuleList;
use crate::kernel::{bindings, services, Kernel};

/// # Invariants
///
/// The module is in the list and in the tree of addresses, and holds its providers.
pub(crate) struct Listed<'k> {
    pub(super) kernel: &'k Kernel,
    pub(super) unlisted: Unlisted,
    pub(super) holds_rsloader: bool,
}

impl<'k> Listed<'k> {
    /// Lists the module as a user of its `providers`. If its name is taken, other than by
    /// its own `claim`, it is freed.
    pub(super) fn new(
        kernel: &'k Kernel,
        unlisted: Unlisted,
        mut providers: Providers<'_>,
        claim: Option<&Claim<'_>>,
    ) -> Option<Self> {
        let list = kernel.modules();
        let namesake = list.named(unlisted.name());
        if namesake.is_some_and(|other| Some(other.id()) != claim.map(Claim::id)) {
            return None;
        }
        let (module, holds_rsloader) = (unlisted.as_ptr(), providers.include_rsloader());
        // SAFETY: The list is locked, and the module is valid until `drop` has taken it out again.
        unsafe {
            let tree = services::mod_tree();
            for region in (*module).mem.iter().filter(|region| region.size > 0) {
                (*tree).addr_min = (*tree).addr_min.min(region.base.addr());
                (*tree).addr_max = (*tree)
                    .addr_max
                    .max(region.base.addr() + region.size as usize);
            }
            bindings::rsloader_list_add_rcu(&raw mut (*module).list, services::modules());
            #[cfg(CONFIG_MODULES_TREE_LOOKUP)]
            services::mod_tree_insert(module);
            providers.hand_to(module, &list);
        }
        Some(Self {
            kernel,
            unlisted,
            holds_rsloader,
        })
    }

    /// Takes the module out of the list and the tree, where readers under RCU may still be.
    ///
    /// # Safety
    ///
    /// It may be called only once, and then in place of `drop`.
    pub(super) unsafe fn unlink(&self, _locked: &ModuleList<'_>) {
        // SAFETY: The module is in both until this call, and the lock guards both.
        unsafe {
            bindings::rsloader_list_del_rcu(&raw mut (*self.as_ptr()).list);
            #[cfg(CONFIG_MODULES_TREE_LOOKUP)]
            services::mod_tree_remove(self.as_ptr());
        }
    }

    pub(super) fn as_ptr(&self) -> *mut bindings::module {
        self.unlisted.as_ptr()
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        let module = self.as_ptr();
        let list = self.kernel.modules();
        // SAFETY: By the invariant, and the list is locked.
        unsafe {
            providers::release(module, &list);
            self.unlink(&list);
        }
        drop(list);
        // SAFETY: The queue is static.
        unsafe { bindings::rsloader_wake_up_all(services::module_wq()) };
        // Backtraces and kallsyms walk the lists without the lock.
        crate::kernel::series::synchronize_rcu();
    }
}
