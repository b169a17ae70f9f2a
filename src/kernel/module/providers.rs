// SPDX-License-Identifier: GPL-2.0

//! A module's hold on those that it imports from.

use crate::base::buffer::Buffer;
use crate::base::fault::{Fault, Result};
use crate::kernel::module_list::{own_id, Entry, ModuleList, State};
use crate::kernel::{bindings, Kernel};
use kernel::prelude::{KBox, GFP_KERNEL};

/// The modules that a load will import from. Dropping it locks the list of modules.
///
/// A count of references would not do: `rmmod --force` heeds only a module's list of users. Until
/// the new module is listed, rsloader stands there in its place.
///
/// # Invariants
///
/// Each of `uses` is a leaked box that is in its target's `source_list` and owns a reference to it.
pub(crate) struct Providers<'k> {
    kernel: &'k Kernel,
    uses: Buffer<*mut bindings::module_use>,
}

impl<'k> Providers<'k> {
    /// None so far.
    pub(crate) fn new(kernel: &'k Kernel) -> Self {
        Self {
            kernel,
            uses: Buffer::new(),
        }
    }

    /// Holds `provider` if it is live, and returns whether it is.
    pub(crate) fn add(&mut self, provider: Entry<'_>) -> Result<bool> {
        let rsloader = crate::kernel::series::this_module();
        // SAFETY: rsloader stays loaded while its own code holds the link.
        let Some(link) = (unsafe { begin_use(rsloader, provider) })? else {
            return Ok(false);
        };
        // SAFETY: An entry shows that the list is locked, and nothing else has the link.
        let undo = |_: &Fault| unsafe { end_use(link) };
        self.uses.push(link).inspect_err(undo).map(|()| true)
    }

    /// Whether rsloader itself is one of them.
    pub(super) fn include_rsloader(&self) -> bool {
        // SAFETY: By the invariant, and nothing changes a link's target.
        let mut targets = self.uses.iter().map(|&link| unsafe { (*link).target });
        targets.any(|target| target.addr() == own_id())
    }

    /// Makes `module` the user of them all.
    ///
    /// # Safety
    ///
    /// `module` must be listed, and [`release`] be called for it before it is freed.
    pub(super) unsafe fn hand_to(
        &mut self,
        module: *mut bindings::module,
        _locked: &ModuleList<'_>,
    ) {
        for &link in core::mem::take(&mut self.uses).iter() {
            // SAFETY: By this function's contract, and by the invariant.
            unsafe {
                (*link).source = module;
                let targets = &raw mut (*module).target_list;
                bindings::rsloader_list_add_rcu(&raw mut (*link).target_list, targets);
            }
        }
    }
}

impl Drop for Providers<'_> {
    fn drop(&mut self) {
        if self.uses.is_empty() {
            return;
        }
        let _list = self.kernel.modules();
        for &link in self.uses.iter() {
            // SAFETY: By the invariant, and the list is locked.
            unsafe { end_use(link) };
        }
    }
}

/// Lets go of the providers that were handed to `module`.
///
/// # Safety
///
/// `module` must be valid, and none of its code may run any more.
pub(super) unsafe fn release(module: *mut bindings::module, _locked: &ModuleList<'_>) {
    // SAFETY: By this function's contract. Its `target_list` holds what `hand_to` put there.
    unsafe {
        let head = &raw mut (*module).target_list;
        while let Some(first) = Some((*head).next).filter(|&first| first != head) {
            end_use(kernel::container_of!(
                first,
                bindings::module_use,
                target_list
            ));
        }
    }
}

/// Holds `provider` if it is live, and enters `user` in its list of users.
///
/// # Safety
///
/// `user` must stay valid until the link has another user, or [`end_use`] is called.
pub(super) unsafe fn begin_use(
    user: *mut bindings::module,
    provider: Entry<'_>,
) -> Result<Option<*mut bindings::module_use>> {
    let link = bindings::module_use {
        source_list: pin_init::zeroed(),
        target_list: pin_init::zeroed(),
        source: user,
        target: provider.as_ptr(),
    };
    let link = KBox::new(link, GFP_KERNEL).map_err(|_| Fault::out_of_memory())?;
    // SAFETY: An entry's module is valid.
    if provider.state() != State::Live || !unsafe { bindings::try_module_get(link.target) } {
        return Ok(None);
    }
    let link = KBox::into_raw(link);
    // SAFETY: An entry shows that the list is locked, which guards the lists of users too.
    unsafe {
        bindings::INIT_LIST_HEAD(&raw mut (*link).target_list);
        let users = &raw mut (*(*link).target).source_list;
        bindings::rsloader_list_add_rcu(&raw mut (*link).source_list, users);
    }
    Ok(Some(link))
}

/// # Safety
///
/// The list must be locked, and `link` be one that [`begin_use`] made and that is not used again.
pub(super) unsafe fn end_use(link: *mut bindings::module_use) {
    // SAFETY: By this function's contract.
    unsafe {
        bindings::rsloader_list_del_rcu(&raw mut (*link).source_list);
        bindings::rsloader_list_del_rcu(&raw mut (*link).target_list);
        bindings::module_put(KBox::from_raw(link).target);
    }
}
