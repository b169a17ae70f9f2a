// SPDX-License-Identifier: GPL-2.0

//! Running borrowed work on the kernel's worker threads, and waiting for it.

use crate::base::prelude::*;
use crate::kernel::bindings;
use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicUsize, Ordering};

#[repr(C)]
struct Job<'a> {
    /// First, so that a pointer to it is one to the job.
    work: UnsafeCell<MaybeUninit<bindings::rsloader_work>>,
    task: &'a (dyn Fn() + Sync),
}

/// # Safety
///
/// `work` must be that of a live [`Job`].
unsafe extern "C" fn perform(work: *mut bindings::rsloader_work) {
    // SAFETY: The work is the first field of a job, which stays until it is finished.
    (unsafe { (*work.cast::<Job<'_>>()).task })();
}

/// Calls `each` once for each of the `items`, on as many CPUs as there is use for.
pub(crate) fn on_all_cpus<T: Send>(items: &mut [T], each: impl Fn(&mut T) + Sync) -> Result {
    // SAFETY: It only reads a counter.
    let cpus = unsafe { bindings::rsloader_online_cpus() } as usize;
    let workers = cpus.min(items.len()).saturating_sub(1);
    let (first, count) = (items.as_mut_ptr().expose_provenance(), items.len());
    let next = AtomicUsize::new(0);
    let task = || loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        if index >= count {
            break;
        }
        // SAFETY: The counter gives each index to one thread, and `items` stays borrowed until all
        // threads are done.
        each(unsafe { &mut *core::ptr::with_exposed_provenance_mut::<T>(first).add(index) });
    };
    let jobs = Buffer::collect((0..workers).map(|_| Job {
        work: UnsafeCell::new(MaybeUninit::zeroed()),
        task: &task,
    }))?;
    let works = jobs
        .iter()
        .map(|job| core::ptr::from_ref(job).cast_mut().cast());
    for work in works.clone() {
        // SAFETY: The job stays where it is until it is finished below, and nothing unwinds.
        unsafe { bindings::rsloader_start_work(work, Some(perform)) };
    }
    task();
    for work in works {
        // SAFETY: It was started above.
        unsafe { bindings::rsloader_finish_work(work) };
    }
    Ok(())
}
