// SPDX-License-Identifier: GPL-2.0

//! The task that calls the device.

use crate::kernel::{bindings, unexported, Kernel};
use kernel::task::Task;

pub(crate) use super::kthread::ids;

/// A table of file descriptors, which the threads of a process share. It is only ever compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileTable(pub(super) usize);

impl FileTable {
    /// That of the current task.
    pub(crate) fn current() -> Self {
        // SAFETY: The current task is valid, and only it changes this field.
        Self(unsafe { (*Task::current_raw()).files }.addr())
    }
}

/// Whether the current task runs a function of `async_schedule`.
pub(crate) fn is_asynchronous() -> bool {
    // SAFETY: It only looks at the current task.
    unsafe { bindings::current_is_async() }
}

fn flags() -> u32 {
    // SAFETY: The current task is valid, and only it changes this field while it runs.
    unsafe { (*Task::current_raw()).flags }
}

pub(super) fn is_exiting() -> bool {
    flags() & bindings::PF_EXITING != 0
}

/// Whether the current task is one that the kernel runs for a process, as those of io_uring are.
pub(crate) fn is_user_worker() -> bool {
    flags() & bindings::PF_USER_WORKER != 0
}

/// Why the current task is closing a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Closing {
    /// It asked to.
    Explicit,
    /// Its process is exiting with status 0, and it has given up its memory and its files.
    CleanExit,
    /// It was killed, or is exiting with another status.
    Failure,
    /// It is in `execve`.
    Exec,
}

impl Closing {
    /// The reason for the close that the current task is in.
    pub(super) fn current() -> Self {
        // SAFETY: Both only look at the current task.
        let (in_execve, exit_code) = unsafe {
            (
                bindings::rsloader_in_execve(),
                bindings::rsloader_exit_code(),
            )
        };
        match is_exiting() {
            _ if in_execve => Self::Exec,
            true if exit_code == 0 => Self::CleanExit,
            false if !should_stop() => Self::Explicit,
            _ => Self::Failure,
        }
    }
}

/// Yields the CPU if another task needs it, and returns whether this one has been killed.
pub(crate) fn should_stop() -> bool {
    // SAFETY: rsloader runs in process context, and takes no spinlock.
    unsafe { bindings::rsloader_should_stop() }
}

/// [`should_stop`] as a fault.
pub(crate) fn checkpoint() -> crate::link::Result {
    crate::link::Fault::if_killed(should_stop())
}

/// Whether a signal waits for the current task.
pub(crate) fn is_signalled() -> bool {
    kernel::current!().signal_pending()
}

/// Whether one more refusal of a caller without the capability may be logged just now.
pub(crate) fn may_log_unprivileged() -> bool {
    // SAFETY: The limit's state is static, and has a lock of its own.
    unsafe { bindings::rsloader_ratelimit() }
}

/// Whether the current task has `CAP_SYS_MODULE` in the initial user namespace.
pub(crate) fn may_load_modules() -> bool {
    // SAFETY: The capability is a valid one.
    unsafe { bindings::capable(bindings::CAP_SYS_MODULE as i32) }
}

/// The system call that a way of loading stands in for.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Syscall {
    /// For a module that comes as bytes.
    InitModule = bindings::__NR_init_module,
    /// For a module that comes as a file.
    FinitModule = bindings::__NR_finit_module,
}

/// Whether the current task's seccomp filters, if it has any, allow `call` whatever its arguments.
pub(crate) fn seccomp_allows(call: Syscall) -> bool {
    #[cfg(CONFIG_SECCOMP)]
    {
        // SAFETY: The current task is valid.
        let seccomp = unsafe { &raw const (*Task::current_raw()).seccomp };
        // SAFETY: It is a field of the current task. Another thread may be adding a filter, and it sets the mode last.
        let mode = unsafe { (&raw const (*seccomp).mode).read_volatile() };
        core::sync::atomic::fence(core::sync::atomic::Ordering::Acquire);

        #[cfg(CONFIG_SECCOMP_FILTER)]
        if mode == bindings::SECCOMP_MODE_FILTER as i32 {
            // SAFETY: It is a field of the current task, which was set before the mode.
            let filter = unsafe { (&raw const (*seccomp).filter).read_volatile() };
            let filter = filter.cast::<bindings::seccomp_filter>();
            // The kernel has worked out which calls all the filters allow whatever their arguments.
            // SAFETY: A task's filters live until it releases them as it exits, which leaves null,
            // and their caches are constant.
            let allowed = (!filter.is_null()).then(|| unsafe { &(*filter).cache.allow_native });
            let call = call as u32;
            let word = allowed.and_then(|words| words.get((call / usize::BITS) as usize));
            return word.is_some_and(|word| (word >> (call % usize::BITS)) & 1 != 0);
        }
        if mode != bindings::SECCOMP_MODE_DISABLED as i32 {
            return false;
        }
    }
    true
}

impl Kernel {
    /// Whether `kptr_restrict` lets the current task see the kernel's addresses.
    pub(crate) fn shows_addresses(&self) -> bool {
        // SAFETY: The current task's credentials are valid, and only it replaces them.
        unsafe { unexported::kallsyms_show_value((*Task::current_raw()).cred) }
    }
}
