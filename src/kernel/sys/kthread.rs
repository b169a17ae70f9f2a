// SPDX-License-Identifier: GPL-2.0

//! Kernel threads that run a module's code.
//!
//! A workqueue would not do: an oops in a work leaves whoever flushes it waiting for ever.

use crate::base::prelude::*;
use crate::kernel::{bindings, unexported, Kernel};
use kernel::error::{from_err_ptr, to_result};
use kernel::prelude::{c_int, c_void, CStr, EINTR};
use kernel::str::CStrExt;
use kernel::sync::aref::ARef;
use kernel::task::{Pid, Task};

/// Makes a thread that sleeps until it is woken, and then calls `function`, or is stopped.
///
/// # Safety
///
/// It must be sound to call `function` with `data` on another thread, until that has ended.
pub(in crate::kernel) unsafe fn create(
    name: &CStr,
    function: unsafe extern "C" fn(*mut c_void) -> c_int,
    data: *mut c_void,
) -> Result<ARef<Task>> {
    let (node, format) = (bindings::NUMA_NO_NODE, c"%s".as_char_ptr());
    // SAFETY: The caller vouches for `function` and `data`, and the name matches the format.
    let task = from_err_ptr(unsafe {
        bindings::kthread_create_on_node(Some(function), data, node, format, name.as_char_ptr())
    });
    match task {
        // SAFETY: A new thread does not end before it is woken, and `Task` is transparent.
        Ok(task) => Ok(unsafe { &*task.cast::<Task>() }.into()),
        Err(error) => {
            Fault::if_killed(error == EINTR)?;
            Err(Fault::out_of_memory().with_errno(error))
        }
    }
}

/// What a thread of [`Kernel::in_kthread`] is to do, and for whom.
struct Call<'e> {
    ids: (Pid, Pid),
    body: *mut (dyn FnMut() + 'e),
}

/// # Safety
///
/// `call` must be a [`Call`] whose body nothing else uses until this thread has ended.
unsafe extern "C" fn run(call: *mut c_void) -> c_int {
    // SAFETY: The caller lends both to this thread.
    (unsafe { &mut *(*call.cast::<Call<'_>>()).body })();
    0
}

/// The ids of the current task and of its process, in the first namespace. A thread of
/// [`Kernel::in_kthread`] has those of the task that it stands in for.
pub(crate) fn ids() -> (Pid, Pid) {
    let task = Task::current_raw();
    // SAFETY: Only the current task changes its ids. The data of a thread that was made to call
    // `run` is a `Call`, which outlasts it.
    unsafe {
        match bindings::kthread_func(task) == run as *mut c_void {
            true => (*bindings::kthread_data(task).cast::<Call<'_>>()).ids,
            false => ((*task).pid, (*task).tgid),
        }
    }
}

impl Kernel {
    /// Calls `function` on a new thread that has the current task's credentials, namespaces, root
    /// and working directory. There is no result if the thread dies in an oops, and then nothing
    /// that `function` owns is dropped.
    pub(crate) fn in_kthread<R: Send>(
        &self,
        function: impl FnOnce() -> Result<R> + Send,
    ) -> Option<Result<R>> {
        let (caller, mut function, mut result) = (Task::current_raw(), Some(function), None);
        let mut body = || {
            // SAFETY: This runs on the new thread, for whose end the caller is waiting.
            let adopted = to_result(unsafe { self.adopt_context(caller) });
            let adopted = adopted.map_err(|_| Fault::out_of_memory());
            result = function.take().map(|call| adopted.and_then(|()| call()));
        };
        let mut call = Call {
            ids: ids(),
            body: &raw mut body,
        };
        // SAFETY: The function and its result are `Send`, and `body` is left alone until the thread
        // has ended.
        match unsafe { create(c"rsloader", run, (&raw mut call).cast()) } {
            // SAFETY: The thread has not been woken, and we hold a reference to it.
            Ok(thread) => unsafe { bindings::rsloader_run_kthread(thread.as_ptr()) },
            Err(fault) => return Some(Err(fault)),
        }
        result
    }

    /// Returns 0, or `-ENOMEM`. The thread's exit releases what it has taken.
    ///
    /// # Safety
    ///
    /// The current task must be a new kernel thread, and `caller` wait for it.
    unsafe fn adopt_context(&self, caller: *mut bindings::task_struct) -> c_int {
        // SAFETY: Only a task itself replaces its credentials, namespaces and `fs`, so those of the
        // waiting caller stay. Each is counted anew for this thread, which shares its own with none.
        unsafe {
            let (current, namespaces) = (Task::current_raw(), (*caller).nsproxy);
            let status = bindings::unshare_fs_struct();
            if status != 0 {
                return status;
            }
            let (mut root, mut pwd) = (pin_init::zeroed(), pin_init::zeroed());
            bindings::rsloader_get_fs_paths(caller, &raw mut root, &raw mut pwd);
            unexported::set_fs_root((*current).fs, &raw const root);
            unexported::set_fs_pwd((*current).fs, &raw const pwd);
            bindings::path_put(&raw const root);
            bindings::path_put(&raw const pwd);
            if !namespaces.is_null() {
                bindings::rsloader_get_nsproxy(namespaces);
                unexported::switch_task_namespaces(current, namespaces);
            }
            bindings::rsloader_adopt_cred((*caller).cred);
        }
        0
    }
}
