// SPDX-License-Identifier: GPL-2.0

//! The bound on how much of `.debug_info` is read, however its references lead to and fro.

use crate::base::fault::{fault, Fault};
use crate::base::limits::MAX_DEBUG_PASSES;
use core::cell::Cell;

/// The bytes between two chances for other work to run.
const STRIDE: usize = 1 << 18;

pub(super) struct Allowance {
    bytes_left: Cell<usize>,
    is_stopped: Cell<bool>,
    should_stop: fn() -> bool,
}

impl Allowance {
    /// For a section of `size` bytes.
    pub(super) fn new(size: usize, should_stop: fn() -> bool) -> Self {
        Self {
            bytes_left: Cell::new(MAX_DEBUG_PASSES * size + 1),
            is_stopped: Cell::new(false),
            should_stop,
        }
    }

    /// Counts `bytes` as read, and gives nothing if reading is to end.
    #[inline]
    pub(super) fn spend(&self, bytes: usize) -> Option<()> {
        let before = self.bytes_left.get();
        let mut after = before.saturating_sub(bytes);
        if before ^ after >= STRIDE && (self.should_stop)() {
            self.is_stopped.set(true);
            after = 0;
        }
        self.bytes_left.set(after);
        (after != 0).then_some(())
    }

    /// Why reading has ended, if it has.
    pub(super) fn fault(&self) -> Option<Fault> {
        (self.bytes_left.get() == 0).then(|| match self.is_stopped.get() {
            true => fault!(INTERRUPTED, "the loading process was killed"),
            false => fault!(
                BAD_DEBUG_DATA,
                "the types in .debug_info form a loop, or take more than the limit of \
                 {MAX_DEBUG_PASSES} passes to read"
            ),
        })
    }
}
