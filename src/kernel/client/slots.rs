// SPDX-License-Identifier: GPL-2.0

//! The exit functions of clients.
//!
//! `delete_module` calls a module's exit function with no argument, so each slot has a function of
//! its own. A module notifier would be told the module, but it runs after the exit function, and
//! under a lock that the exit function may need.

use super::{Client, Main, Services};
use crate::base::prelude::*;
use crate::kernel::bindings;
use crate::kernel::module::{Entry, ModuleMutex};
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
/// Whoever has set `module` owns the slot. `client` is null, or from `Arc::into_raw` for that
/// module. It is cleared only under `module_mutex`.
struct Slot {
    module: AtomicPtr<bindings::module>,
    client: AtomicPtr<Client>,
}

static SLOTS: [Slot; SIDE * SIDE] = [const {
    Slot {
        module: AtomicPtr::new(null_mut()),
        client: AtomicPtr::new(null_mut()),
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
    // SAFETY: The caller is `delete_module`, for the module in this slot.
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
    let owner = ExitHook(slot);
    let client = owner.client();
    if let Some(status) = client.stop() {
        client.report_end(status);
    }
    if let Some(exit) = client.exit {
        // SAFETY: The module is being unloaded, and its thread has ended.
        unsafe { exit() };
    }
}

/// The client whose module is `module`, if that is one. It is counted because a module's code may
/// outlast its exit function: the kernel drains parameters' setters and asynchronous work later.
///
/// # Safety
///
/// The caller must be code of that module's, and the result be dropped before it is returned to.
pub(super) unsafe fn client_of(module: *mut bindings::module) -> Option<Arc<Client>> {
    // SAFETY: The caller's own code keeps the module.
    unsafe { find(module, &ModuleMutex::lock()) }
}

/// # Safety
///
/// The result must be dropped before `module` is freed.
unsafe fn find(module: *mut bindings::module, _locked: &ModuleMutex) -> Option<Arc<Client>> {
    let is_its = |slot: &&Slot| !module.is_null() && slot.module.load(Ordering::Relaxed) == module;
    let client = SLOTS.iter().find(is_its)?.client.load(Ordering::Acquire);
    // SAFETY: It is from `Arc::into_raw`, and that count stays while the list is locked.
    (!client.is_null()).then(|| unsafe { ArcBorrow::from_raw(client) }.into())
}

/// Ends the thread of a program that has not become live, and so has not woken it.
pub(in crate::kernel) fn stop_program(entry: Entry<'_>, locked: &ModuleMutex) {
    // SAFETY: The locked list keeps the module.
    unsafe { find(entry.as_ptr(), locked) }.and_then(|client| client.stop());
}

/// The ownership of a slot. Dropping it releases what the client owns, without the module's exit function.
///
/// # Invariants
///
/// The slot has a client.
pub(in crate::kernel) struct ExitHook(&'static Slot);

impl ExitHook {
    /// Makes `module` a client.
    ///
    /// # Safety
    ///
    /// `module` must be formed and hold rsloader, `main` must be its own, and its init must not have
    /// begun. The owner must be dropped or kept before the module is freed or made live.
    pub(in crate::kernel) unsafe fn new(
        module: *mut bindings::module,
        name: Name,
        main: Option<Main>,
        services: Arc<dyn Services>,
    ) -> Result<Self> {
        // SAFETY: The module is formed, `main` is its own, and the slot is released before it goes.
        let client = unsafe { Client::new(module, name, main, services) };
        let client = client.map_err(|_| Fault::out_of_memory())?;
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
        let client = Arc::into_raw(client).cast_mut();
        slot.client.store(client, Ordering::Release);
        let owner = Self(slot);
        // SAFETY: The client stays where it is, and `drop` stops its thread. Nothing calls the exit
        // function of a module that is not live.
        let made = unsafe {
            (*module).exit = Some(hook);
            owner.client().make_thread()
        };
        made.map(|()| owner)
    }

    fn client(&self) -> &Client {
        // SAFETY: The slot has a client until `drop` takes it out.
        unsafe { &*self.0.client.load(Ordering::Acquire) }
    }

    /// Leaves the slot to the module's exit function. Returns the thread of a program, which is to
    /// be woken once the module is live.
    pub(in crate::kernel) fn keep(self) -> Option<ARef<Task>> {
        let client = self.client();
        if !client.can_be_unloaded() {
            // The kernel would refuse for want of an exit function, but it sees the hook.
            let name = client.name.as_c_str();
            pr_warn!("{name}: note: it has an init and no exit function, so it stays loaded\n");
            // SAFETY: The load still has its own reference.
            unsafe { bindings::__module_get(client.module) };
        }
        let thread = client.thread.lock().clone();
        core::mem::forget(self);
        thread
    }
}

impl Drop for ExitHook {
    fn drop(&mut self) {
        self.client().stop();
        self.client().release();
        let _locked = ModuleMutex::lock();
        let client = self.0.client.swap(null_mut(), Ordering::Relaxed);
        // SAFETY: This is the slot's count. It does not hold the last one of the services, since
        // the module still holds rsloader.
        drop(unsafe { Arc::from_raw(client) });
        self.0.module.store(null_mut(), Ordering::Release);
    }
}
