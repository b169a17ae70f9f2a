// SPDX-License-Identifier: GPL-2.0

//! Claiming a module's name before it is linked.

use super::placeholder;
use crate::base::prelude::*;
use crate::kernel::{bindings, unexported, Kernel};
use crate::link::object::Name;
use kernel::prelude::KBox;

/// An unformed module without memory, which makes every other load of its name wait.
///
/// The kernel's reserve for per-CPU data is so small that two loads of one module may not both fit.
/// So a module that has such data claims its name first, as it does with the stock loader.
///
/// # Invariants
///
/// `module` is a leaked box, and is in the list of modules.
pub(crate) struct Claim<'k> {
    kernel: &'k Kernel,
    module: *mut bindings::module,
}

impl<'k> Claim<'k> {
    /// Claims `name`, unless it is taken, for a module with `percpu_size` bytes of per-CPU data.
    pub(crate) fn new(kernel: &'k Kernel, name: Name, percpu_size: usize) -> Result<Option<Self>> {
        let mut module = placeholder(name.as_bytes())?;
        module.percpu_size = percpu_size as u32;
        let list = kernel.modules();
        if list.named(name.as_bytes()).is_some() {
            return Ok(None);
        }
        let module = KBox::into_raw(module);
        // SAFETY: The list is locked, and the kernel reads no more of an unformed module than its
        // name and state.
        unsafe {
            bindings::INIT_LIST_HEAD(&raw mut (*module).source_list);
            bindings::rsloader_list_add_rcu(&raw mut (*module).list, unexported::modules());
        }
        Ok(Some(Self { kernel, module }))
    }

    /// The id that it has in the list.
    pub(super) fn id(&self) -> usize {
        self.module.addr()
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let list = self.kernel.modules();
        // SAFETY: The module is in the list, which is locked.
        unsafe { bindings::rsloader_list_del_rcu(&raw mut (*self.module).list) };
        drop(list);
        self.kernel.wake_waiters();
        // SAFETY: The box is from `kmalloc`, and only those who walk the list under RCU can see it.
        unsafe { bindings::kvfree_call_rcu(core::ptr::null_mut(), self.module.cast()) };
    }
}
