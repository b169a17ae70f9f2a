// SPDX-License-Identifier: GPL-2.0

//! Hearing of every module that comes or goes, whichever loader it is from.

use crate::kernel::bindings;
use crate::kernel::module::Module;
use kernel::error::to_result;
use kernel::prelude::*;
use kernel::sync::Arc;
use kernel::types::Opaque;

/// What has happened to a module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    /// It is formed, and its code is about to run.
    Coming,
    /// Its init has succeeded.
    Loaded,
    /// Its load has failed, in its parameters or its init.
    Failed,
    /// Its exit function has returned.
    Unloaded,
}

/// Whoever is told. It runs in the task that loads or unloads, which holds no lock of ours.
pub(crate) trait Observer: Send + Sync + 'static {
    /// The module with this `id` and `name` has had a `change`.
    fn observe(&self, id: usize, name: &[u8], change: Change);
}

/// # Invariants
///
/// `block` is registered.
#[pin_data(PinnedDrop)]
#[repr(C)]
pub(crate) struct Notifier<O: Observer> {
    /// First, so that a pointer to it is one to the notifier.
    #[pin]
    block: Opaque<bindings::notifier_block>,
    observer: Arc<O>,
}

// SAFETY: Any task may unregister a notifier.
unsafe impl<O: Observer> Send for Notifier<O> {}
// SAFETY: A shared reference gives access to nothing.
unsafe impl<O: Observer> Sync for Notifier<O> {}

impl<O: Observer> Notifier<O> {
    /// Tells `observer` from now on.
    pub(crate) fn new(observer: Arc<O>) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            // It can be called as soon as it is registered, so this comes first.
            observer,
            block <- Opaque::try_ffi_init(|block: *mut bindings::notifier_block| {
                // SAFETY: `block` is valid for writing and pinned, and `drop` unregisters it.
                to_result(unsafe {
                    block.write(bindings::notifier_block {
                        notifier_call: Some(Self::call),
                        ..pin_init::zeroed()
                    });
                    bindings::register_module_notifier(block)
                })
            }),
        })
    }

    /// # Safety
    ///
    /// Only for the chain of module notifiers to call.
    unsafe extern "C" fn call(
        block: *mut bindings::notifier_block,
        state: c_ulong,
        module: *mut c_void,
    ) -> c_int {
        let module = module.cast::<bindings::module>();
        // SAFETY: The block is ours, and the module is valid during the call.
        let (observer, name, was_live) = unsafe {
            (
                &(*block.cast::<Self>()).observer,
                Module::<()>::from_raw(module).name(),
                bindings::rsloader_was_live(module),
            )
        };
        let change = match state as bindings::module_state {
            bindings::module_state_MODULE_STATE_COMING => Some(Change::Coming),
            bindings::module_state_MODULE_STATE_LIVE => Some(Change::Loaded),
            bindings::module_state_MODULE_STATE_GOING if was_live => Some(Change::Unloaded),
            bindings::module_state_MODULE_STATE_GOING => Some(Change::Failed),
            _ => None,
        };
        change.inspect(|&change| observer.observe(module.addr(), name, change));
        bindings::NOTIFY_DONE as c_int
    }
}

#[pinned_drop]
impl<O: Observer> PinnedDrop for Notifier<O> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: The block is registered. This waits for the calls that are under way.
        unsafe { bindings::unregister_module_notifier(self.block.get()) };
    }
}
