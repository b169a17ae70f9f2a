// SPDX-License-Identifier: GPL-2.0

//! One module's hold on another.

use super::list::links;
use super::{Entry, Module, ModuleMutex, State};
use crate::base::prelude::*;
use crate::kernel::{bindings, series};
use kernel::prelude::{KBox, GFP_KERNEL};

/// A count of references would not do: `rmmod --force` heeds only a module's list of users.
/// Dropping it leaves the use in place.
///
/// # Invariants
///
/// It is a leaked box that is in its target's `source_list`, and owns a reference to the target.
#[doc(alias = "module_use")]
pub(in crate::kernel) struct ModuleUse(*mut bindings::module_use);

// SAFETY: Any task that holds `module_mutex` may end a use.
unsafe impl Send for ModuleUse {}

impl ModuleUse {
    /// Holds `target` if it is live, and enters `source` in its list of users.
    ///
    /// # Safety
    ///
    /// `source` must stay valid until the use has ended, or has been given to another module.
    #[doc(alias = "ref_module")]
    pub(in crate::kernel) unsafe fn new(
        source: *mut bindings::module,
        target: Entry<'_>,
    ) -> Result<Option<Self>> {
        let link = bindings::module_use {
            source_list: pin_init::zeroed(),
            target_list: pin_init::zeroed(),
            source,
            target: target.as_ptr(),
        };
        let link = KBox::new(link, GFP_KERNEL)?;
        // SAFETY: An entry's module is valid.
        if target.state() != State::Live || !unsafe { bindings::try_module_get(link.target) } {
            return Ok(None);
        }
        let link = KBox::into_raw(link);
        // SAFETY: An entry shows that the list is locked, which guards the lists of users too.
        unsafe {
            bindings::INIT_LIST_HEAD(&raw mut (*link).target_list);
            let users = &raw mut (*(*link).target).source_list;
            bindings::rsloader_list_add_rcu(&raw mut (*link).source_list, users);
        }
        Ok(Some(Self(link)))
    }

    /// Lets go of the target.
    pub(in crate::kernel) fn end(self, _locked: &ModuleMutex) {
        // SAFETY: The lock guards both lists, and the box and its reference are ours.
        unsafe {
            bindings::rsloader_list_del_rcu(&raw mut (*self.0).source_list);
            bindings::rsloader_list_del_rcu(&raw mut (*self.0).target_list);
            bindings::module_put(KBox::from_raw(self.0).target);
        }
    }
}

/// The modules that a load will import from. Until the new module is listed, rsloader stands as
/// their user. Dropping it locks the list of modules.
#[derive(Default)]
pub(super) struct Providers(Buffer<Option<ModuleUse>>);

impl Providers {
    /// Holds `provider` if it is live, and returns whether it is.
    pub(super) fn add(&mut self, provider: Entry<'_>) -> Result<bool> {
        self.0.push(None)?;
        let Some(slot) = self.0.last_mut() else {
            return Ok(false);
        };
        // SAFETY: rsloader stays loaded while its own code holds the use.
        *slot = unsafe { ModuleUse::new(series::this_module(), provider) }?;
        Ok(slot.is_some())
    }

    /// Makes `module` the user of them all.
    ///
    /// # Safety
    ///
    /// [`release`] must be called for `module` before it is freed, by us or by the kernel.
    pub(super) unsafe fn hand_to(&mut self, module: Module<'_>, _locked: &ModuleMutex) {
        let module = module.as_ptr();
        for ModuleUse(link) in core::mem::take(&mut self.0)
            .iter_mut()
            .filter_map(Option::take)
        {
            // SAFETY: The lock guards the use and the list, and the module outlasts both.
            unsafe {
                (*link).source = module;
                let targets = &raw mut (*module).target_list;
                bindings::rsloader_list_add_rcu(&raw mut (*link).target_list, targets);
            }
        }
    }
}

impl Drop for Providers {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            let (locked, uses) = (ModuleMutex::lock(), self.0.iter_mut());
            uses.filter_map(Option::take)
                .for_each(|held| held.end(&locked));
        }
    }
}

/// Lets go of the providers that were handed to `module`.
///
/// # Safety
///
/// None of the module's code may run any more.
#[doc(alias = "module_unload_free")]
pub(super) unsafe fn release(module: Module<'_>, locked: &ModuleMutex) {
    // SAFETY: The lock guards the list, which holds only the uses that `hand_to` has given up.
    unsafe {
        while let Some(first) = links(&raw mut (*module.as_ptr()).target_list).next() {
            ModuleUse(kernel::container_of!(
                first,
                bindings::module_use,
                target_list
            ))
            .end(locked);
        }
    }
}
