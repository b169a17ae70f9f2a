// SPDX-License-Identifier: GPL-2.0

//! References to modules: seeing each new one, by a probe on its tracepoint, and taking one.

use crate::base::prelude::*;
use crate::kernel::bindings;
use crate::kernel::module::{Entry, State};
use core::sync::atomic::{AtomicBool, Ordering};
use kernel::prelude::{c_ulong, c_void, KBox, GFP_KERNEL};

/// The ids of some modules in order, each with whether it was used.
type Uses = Buffer<(usize, AtomicBool)>;

fn flag_of(uses: &Uses, id: usize) -> Option<&AtomicBool> {
    let position = uses.binary_search_by_key(&id, |&(id, _)| id).ok()?;
    uses.get(position).map(|(_, is_used)| is_used)
}

/// # Safety
///
/// Only for the tracepoint to call, with the data of a [`Watch`]. That may be in any context.
unsafe extern "C" fn probe(uses: *mut c_void, module: *mut bindings::module, _caller: c_ulong) {
    // SAFETY: The data is the box of a `Watch`, which frees it only once no probe runs.
    let is_used = flag_of(unsafe { &*uses.cast::<Uses>() }, module.addr());
    is_used.inspect(|is_used| is_used.store(true, Ordering::Relaxed));
}

/// # Invariants
///
/// The pointer is a leaked box, and the data with which [`probe`] is registered.
pub(crate) struct Watch(*mut Uses);

// SAFETY: Any task may unregister a probe, and the data is shared through atomics alone.
unsafe impl Send for Watch {}

impl Watch {
    /// Watches the modules with these `ids` from now on.
    pub(crate) fn new(ids: impl Iterator<Item = usize>) -> Result<Self> {
        let mut ids = Buffer::collect(ids)?;
        sort(&mut ids)?;
        let uses = Buffer::collect(ids.iter().map(|&id| (id, AtomicBool::new(false))))?;
        let uses = KBox::into_raw(KBox::new(uses, GFP_KERNEL)?);
        // SAFETY: The data stays until `drop` has unregistered the probe.
        let status = unsafe { bindings::rsloader_watch_gets(Some(probe), uses.cast()) };
        if status != 0 {
            // SAFETY: It is the box from above, which the kernel has not taken.
            drop(unsafe { KBox::from_raw(uses) });
        }
        ensure!(status == 0, OUT_OF_MEMORY, "a probe on module_get fails");
        Ok(Self(uses))
    }

    /// Whether a reference to the module with this `id` was taken since.
    pub(crate) fn has_seen(&self, id: usize) -> bool {
        // SAFETY: The box stays until `drop`.
        flag_of(unsafe { &*self.0 }, id).is_some_and(|is_used| is_used.load(Ordering::Relaxed))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // SAFETY: The probe is registered with this box, and the helper waits for the calls that are under way.
        unsafe {
            bindings::rsloader_unwatch_gets(Some(probe), self.0.cast());
            drop(KBox::from_raw(self.0));
        }
    }
}

/// A reference to a module, for which `delete_module(2)` refuses to unload it.
///
/// Like any in the kernel, it is void after a forced unload. Drop it when the notifier tells of one.
///
/// # Invariants
///
/// It owns one count of the module's references.
pub(crate) struct Reference(*mut bindings::module);

// SAFETY: Any task may put a reference.
unsafe impl Send for Reference {}

impl Reference {
    /// Holds the module of `entry` if that is live. One in its init may be freed even so.
    pub(crate) fn to(entry: Entry<'_>) -> Option<Self> {
        let module = entry.as_ptr();
        // SAFETY: An entry shows that the list is locked, so its module is valid.
        let is_held = entry.state() == State::Live && unsafe { bindings::try_module_get(module) };
        is_held.then(|| Self(module))
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        // SAFETY: The count that it owns has kept the module loaded.
        unsafe { bindings::module_put(self.0) };
    }
}
