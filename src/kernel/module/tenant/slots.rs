// SPDX-License-Identifier: GPL-2.0

//! The tenants that there are.
//!
//! `delete_module` calls a module's exit function with no argument, so each slot has a function of
//! its own. A module notifier would be told the module, but it runs after the exit function, and
//! under a lock that the exit function may need.

use super::{Host, Main, Tenant};
use crate::base::fault::{fault, Fault, Result};
use crate::kernel::bindings;
use crate::kernel::module_list::{lock_modules, Entry};
use crate::link::object::Name;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering};
use kernel::prelude::pr_warn;
use kernel::sync::aref::ARef;
use kernel::sync::{Arc, ArcBorrow};
use kernel::task::Task;

const SIDE: usize = 16;

/// # Invariants
///
/// Whoever has set `module` owns the slot. `tenant` is null, or from `Arc::into_raw` for that
/// module. It is cleared only under `module_mutex`.
struct Slot {
    module: AtomicPtr<bindings::module>,
    tenant: AtomicPtr<Tenant>,
}

static SLOTS: [Slot; SIDE * SIDE] = [const {
    Slot {
        module: AtomicPtr::new(null_mut()),
        tenant: AtomicPtr::new(null_mut()),
    }
}; SIDE * SIDE];

macro_rules! hooks {
    ($($row:literal)+) => { hooks!([$($row)+] $($row)+) };
    ($columns:tt $($row:literal)+) => { [$(hooks!(@ $row $columns)),+] };
    (@ $row:literal [$($column:literal)+]) => { [$(hook::<{ $row * SIDE + $column }>),+] };
}

static HOOKS: [[unsafe extern "C" fn(); SIDE]; SIDE] =
    hooks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

/// # Safety
///
/// Only for `delete_module` to call, as the exit function of the module in this slot.
unsafe extern "C" fn hook<const SLOT: usize>() {
    // SAFETY: By this function's contract.
    unsafe { unload(SLOT) };
}

/// # Safety
///
/// As for [`hook`].
#[inline(never)]
unsafe fn unload(slot: usize) {
    let Some(slot) = SLOTS.get(slot) else {
        return;
    };
    // The kernel calls an exit function once, so the slot is ours again.
    let lease = Lease(slot);
    let tenant = lease.tenant();
    if let Some(status) = tenant.stop() {
        tenant.report_end(status);
    }
    if let Some(exit) = tenant.exit {
        // SAFETY: The module is being unloaded, and its thread has ended.
        unsafe { exit() };
    }
}

/// The tenant whose module is `module`, if that is one. It is counted because a module's code may
/// outlast its exit function: the kernel drains parameters' setters and asynchronous work later.
///
/// # Safety
///
/// The caller must be code of that module's, and the result be dropped before it is returned to.
pub(super) unsafe fn tenant_of(module: *mut bindings::module) -> Option<Arc<Tenant>> {
    let _list = lock_modules();
    // SAFETY: The list is locked, and the caller's own code keeps the module.
    unsafe { tenant_in_list(module) }
}

/// # Safety
///
/// The list must be locked, and the result be dropped before `module` is freed.
unsafe fn tenant_in_list(module: *mut bindings::module) -> Option<Arc<Tenant>> {
    let is_its = |slot: &&Slot| !module.is_null() && slot.module.load(Ordering::Relaxed) == module;
    let tenant = SLOTS.iter().find(is_its)?.tenant.load(Ordering::Acquire);
    // SAFETY: By the invariant of the slot, whose count stays while the list is locked.
    (!tenant.is_null()).then(|| unsafe { ArcBorrow::from_raw(tenant) }.into())
}

/// Ends the thread of a program that has not become live, and so has not woken it.
pub(in crate::kernel::module) fn stop_program(entry: Entry<'_>) {
    // SAFETY: An entry shows that the list is locked, which keeps its module too.
    unsafe { tenant_in_list(entry.as_ptr()) }.and_then(|tenant| tenant.stop());
}

/// The ownership of a slot. Dropping it ends the tenancy, without the module's exit function.
///
/// # Invariants
///
/// The slot has a tenant.
pub(in crate::kernel::module) struct Lease(&'static Slot);

impl Lease {
    /// Makes `module` a tenant.
    ///
    /// # Safety
    ///
    /// `module` must be formed and hold rsloader, `main` must be its own, and its init must not have
    /// begun. The lease must be dropped or kept before the module is freed or made live.
    pub(in crate::kernel::module) unsafe fn new(
        module: *mut bindings::module,
        name: Name,
        main: Option<Main>,
        host: Arc<dyn Host>,
    ) -> Result<Self> {
        // SAFETY: By this function's contract.
        let tenant = unsafe { Tenant::new(module, name, main, host) };
        let tenant = tenant.map_err(|_| Fault::out_of_memory())?;
        let claim = |(slot, _): &(&Slot, _)| {
            let (success, failure) = (Ordering::Acquire, Ordering::Relaxed);
            let claimed = slot
                .module
                .compare_exchange(null_mut(), module, success, failure);
            claimed.is_ok()
        };
        let free = SLOTS.iter().zip(HOOKS.as_flattened()).find(claim);
        let (slot, &hook) = free.ok_or_else(|| {
            let limit = SLOTS.len();
            fault!(
                TOO_MANY_TENANTS,
                "the limit of {limit} such modules is reached"
            )
        })?;
        let tenant = Arc::into_raw(tenant).cast_mut();
        slot.tenant.store(tenant, Ordering::Release);
        let lease = Self(slot);
        // SAFETY: The tenant stays where it is, and `drop` stops its thread. Nothing calls the exit
        // function of a module that is not live.
        let made = unsafe {
            (*module).exit = Some(hook);
            lease.tenant().make_thread()
        };
        made.map(|()| lease)
    }

    fn tenant(&self) -> &Tenant {
        // SAFETY: By the invariant.
        unsafe { &*self.0.tenant.load(Ordering::Acquire) }
    }

    /// Leaves the slot to the module's exit function. Returns the thread of a program, which is to
    /// be woken once the module is live.
    pub(in crate::kernel::module) fn keep(self) -> Option<ARef<Task>> {
        let tenant = self.tenant();
        if !tenant.can_be_unloaded() {
            // The kernel would refuse for want of an exit function, but it sees the hook.
            let name = tenant.name.as_c_str();
            pr_warn!("{name}: note: it has an init and no exit function, so it stays loaded\n");
            // SAFETY: The load still has its own reference.
            unsafe { bindings::__module_get(tenant.module) };
        }
        let thread = tenant.thread.lock().clone();
        core::mem::forget(self);
        thread
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.tenant().stop();
        self.tenant().release();
        let _list = lock_modules();
        let tenant = self.0.tenant.swap(null_mut(), Ordering::Relaxed);
        // SAFETY: By the invariant, this is the slot's count. It is not the host's last one, since
        // the module still holds rsloader.
        drop(unsafe { Arc::from_raw(tenant) });
        self.0.module.store(null_mut(), Ordering::Release);
    }
}
