// SPDX-License-Identifier: GPL-2.0

//! Holding one of the kernel's own mutexes.

use super::bindings;

/// # Invariants
///
/// The current task holds the mutex. The pointer keeps the guard in that task.
pub(super) struct Held(*mut bindings::mutex);

impl Held {
    /// # Safety
    ///
    /// `mutex` must be a static mutex of the kernel's.
    pub(super) unsafe fn lock(mutex: *mut bindings::mutex) -> Self {
        // SAFETY: By this function's contract.
        unsafe { bindings::mutex_lock(mutex) };
        Self(mutex)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // SAFETY: By the invariant.
        unsafe { bindings::mutex_unlock(self.0) };
    }
}
