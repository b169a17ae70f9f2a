// SPDX-License-Identifier: GPL-2.0

//! How much of the machine's memory a file can make rsloader take.

use crate::base::fault::{ensure, Result};
use crate::base::limits::MAX_IMAGE;
use core::marker::PhantomData;
use core::sync::atomic::{AtomicUsize, Ordering};

/// Growth by less than this is not worth a look at the machine's free memory.
const NOTICEABLE: usize = 1 << 20;

/// The sum of all [`Charge`]s.
static CHARGED: AtomicUsize = AtomicUsize::new(0);

/// A machine's memory, in bytes.
pub trait Machine {
    /// All of it.
    fn total() -> usize;
    /// What can be had without swapping.
    fn available() -> usize;
}

/// The bytes that something of this `size` may still take. Taking the last pages would make the next
/// allocation of any process call the OOM killer, so the larger it is, the more it leaves to others.
fn spare<M: Machine>(size: usize) -> usize {
    let reserve = size.saturating_mul(2).min(M::total() / 8).min(256 << 20);
    M::available().saturating_sub(reserve)
}

/// Succeeds if there is memory for a module of this `size`, in a module area of `area_size`.
pub fn check_module<M: Machine>(size: usize, area_size: usize) -> Result {
    ensure!(
        size < NOTICEABLE || size <= spare::<M>(size),
        MODULE_AREA_FULL,
        "the module needs {size} bytes, and the machine can spare {}; the module area has {} MiB",
        spare::<M>(size),
        area_size >> 20
    );
    Ok(())
}

/// One file's share of what all files may hold, which is half of the machine's memory.
#[derive(Default)]
pub struct Charge<M>(usize, PhantomData<M>);

impl<M: Machine> Charge<M> {
    /// Adds `more` bytes, which are about to be allocated.
    pub fn add(&mut self, more: usize) -> Result {
        let (before, size) = (self.0, self.0.saturating_add(more));
        ensure!(
            size <= MAX_IMAGE.next_power_of_two(),
            TOO_LARGE,
            "the file has more than the limit of {MAX_IMAGE} bytes"
        );
        self.0 = size;
        let cap = M::total() / 2;
        ensure!(
            CHARGED.fetch_add(more, Ordering::Relaxed) + more <= cap,
            OUT_OF_MEMORY,
            "with {size} bytes for this file, uploads and unpacked images would hold more than the \
             limit of {cap}, which is half of all memory"
        );
        ensure!(
            size / NOTICEABLE == before / NOTICEABLE || more <= spare::<M>(size),
            OUT_OF_MEMORY,
            "the file needs at least {size} bytes, and the machine can spare {}",
            before + spare::<M>(size)
        );
        Ok(())
    }
}

impl<M> Drop for Charge<M> {
    fn drop(&mut self) {
        CHARGED.fetch_sub(self.0, Ordering::Relaxed);
    }
}
