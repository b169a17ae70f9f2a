// SPDX-License-Identifier: GPL-2.0

//! Cleaning up after a task that dies in a file operation, as one does whose module oopses.
//!
//! The task's stack is abandoned, and the system call's reference to the file with it. The file
//! would then never be released, and would pin rsloader.

use crate::kernel::{bindings, unexported};
use kernel::prelude::{KBox, GFP_KERNEL};
use kernel::task::Task;

/// A work that the task runs if it exits.
#[repr(C)]
struct Recovery {
    /// First, so that a pointer to it is one to the whole.
    work: bindings::callback_head,
    file: *mut bindings::file,
    /// How many references to the file the task would leave behind.
    references: usize,
    notify: unsafe fn(*mut bindings::file),
}

/// # Safety
///
/// Only for `task_work_run` to call, with a work that [`recovering`] has added.
unsafe extern "C" fn recover(work: *mut bindings::callback_head) {
    // Someone else may run the task's works early, and then the operation will return.
    if !super::task::is_exiting() {
        return;
    }
    // SAFETY: The task was not exiting when the operation began, so that will not go on: the box
    // and the references are ours. `fput` defers the release, so this code stays until it returns.
    unsafe {
        let recovery = KBox::from_raw(work.cast::<Recovery>());
        (recovery.notify)(recovery.file);
        (0..recovery.references).for_each(|_| bindings::fput(recovery.file));
    }
}

/// Calls `operation`. If the task dies in it, it calls `notify` as it exits, and lets go of `file`.
///
/// # Safety
///
/// There must have been a `Kernel`, and `file` be open, owned by rsloader, and fit for `notify`. If
/// `is_counted`, the current system call must own a reference that it drops when it returns.
pub(super) unsafe fn recovering<R>(
    file: *mut bindings::file,
    is_counted: bool,
    notify: unsafe fn(*mut bindings::file),
    operation: impl FnOnce() -> kernel::error::Result<R>,
) -> kernel::error::Result<R> {
    // A task that dies while it exits runs no works. It runs no code of a module's, either.
    if super::task::is_exiting() {
        return operation();
    }
    let recovery = Recovery {
        work: bindings::callback_head {
            next: core::ptr::null_mut(),
            func: Some(recover),
        },
        file,
        references: 1 + usize::from(is_counted),
        notify,
    };
    let work = KBox::into_raw(KBox::new(recovery, GFP_KERNEL)?);
    // SAFETY: The box and the reference stay until they are taken back below, or by `recover`.
    // Adding fails only for a task that has run its last works.
    unsafe {
        bindings::get_file(file);
        let quietly = bindings::task_work_notify_mode_TWA_NONE;
        unexported::task_work_add(Task::current_raw(), work.cast(), quietly);
    }
    let result = operation();
    // SAFETY: The task lives, so `recover` has taken nothing, and after this it cannot run.
    unsafe {
        unexported::task_work_cancel(Task::current_raw(), work.cast());
        drop(KBox::from_raw(work));
        bindings::fput(file);
    }
    result
}
