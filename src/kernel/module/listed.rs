// SPDX-License-Identifier: GPL-2.0

//! A module that has its name in the kernel's list, and is otherwise still unformed.

use super::Unlisted;
use crate::kernel::module_list::{ModuleList, ModuleRef};
use crate::kernel::{bindings, services, Kernel};
use crate::link::buffer::Buffer;
use crate::link::fault::{Fault, Result};
use core::ptr::NonNull;
use kernel::prelude::{KBox, GFP_KERNEL};

/// # Invariants
///
/// The module is in the list and in the tree of addresses. Each entry of its `target_list` is a
/// leaked box that owns a reference to its target.
pub(crate) struct Listed<'k> {
    pub(super) kernel: &'k Kernel,
    pub(super) unlisted: Unlisted,
}

impl<'k> Listed<'k> {
    /// Lists the module as a user of its `providers`. If its name is taken, it is freed.
    pub(crate) fn new(
        kernel: &'k Kernel,
        unlisted: Unlisted,
        mut providers: Buffer<Option<ModuleRef>>,
    ) -> Result<Option<Self>> {
        let list = kernel.modules();
        if list.named(unlisted.name()).is_some() {
            return Ok(None);
        }
        let module = unlisted.as_ptr();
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
        }
        let listed = Self { kernel, unlisted };
        let mut providers = providers.iter_mut().filter_map(Option::take);
        let linked = providers.try_for_each(|provider| listed.record_use(provider, &list));
        // Dropping `listed` takes the lock.
        drop(list);
        linked.map(|()| Some(listed))
    }

    fn record_use(&self, provider: ModuleRef, _locked: &ModuleList<'_>) -> Result {
        let (source, target) = (self.as_ptr(), provider.0.as_ptr());
        let link = bindings::module_use {
            source_list: pin_init::zeroed(),
            target_list: pin_init::zeroed(),
            source,
            target,
        };
        let link = KBox::into_raw(KBox::new(link, GFP_KERNEL).map_err(|_| Fault::out_of_memory())?);
        core::mem::forget(provider);
        // SAFETY: The list is locked, which guards these two lists, and both modules are valid.
        unsafe {
            bindings::rsloader_list_add_rcu(
                &raw mut (*link).source_list,
                &raw mut (*target).source_list,
            );
            bindings::rsloader_list_add_rcu(
                &raw mut (*link).target_list,
                &raw mut (*source).target_list,
            );
        }
        Ok(())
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
            let head = &raw mut (*module).target_list;
            while let Some(first) = Some((*head).next).filter(|&first| first != head) {
                let link = kernel::container_of!(first, bindings::module_use, target_list);
                bindings::rsloader_list_del_rcu(&raw mut (*link).source_list);
                bindings::rsloader_list_del_rcu(&raw mut (*link).target_list);
                drop(NonNull::new(KBox::from_raw(link).target).map(ModuleRef));
            }
            bindings::rsloader_list_del_rcu(&raw mut (*module).list);
            #[cfg(CONFIG_MODULES_TREE_LOOKUP)]
            services::mod_tree_remove(module);
        }
        drop(list);
        // SAFETY: The queue is static.
        unsafe { bindings::rsloader_wake_up_all(services::module_wq()) };
        // Backtraces and kallsyms walk the lists without the lock.
        kernel::sync::rcu::synchronize_rcu();
    }
}
