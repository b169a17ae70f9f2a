// SPDX-License-Identifier: GPL-2.0

//! A thread that the kernel may kill. std's `join` panics if a thread ends without a result.

use std::ffi::{c_int, c_void};
use std::os::unix::thread::{JoinHandleExt, RawPthread};
use std::sync::mpsc::{self, Receiver};
use std::{io, ptr, thread};

/// It does little but one system call.
const STACK_SIZE: usize = 256 << 10;

unsafe extern "C" {
    fn pthread_join(thread: RawPthread, result: *mut *mut c_void) -> c_int;
}

/// Dropping it waits for its end.
pub struct Thread<T> {
    running: Running,
    result: Receiver<T>,
}

/// A thread that has been neither joined nor detached.
struct Running(RawPthread);

impl<T: Send + 'static> Thread<T> {
    pub fn spawn(work: impl FnOnce() -> T + Send + 'static) -> io::Result<Self> {
        let (sender, result) = mpsc::channel();
        let builder = thread::Builder::new().stack_size(STACK_SIZE);
        let handle = builder.spawn(move || _ = sender.send(work()))?;
        let running = Running(handle.into_pthread_t());
        Ok(Self { running, result })
    }

    /// Its result, unless it was killed.
    pub fn join(self) -> Option<T> {
        drop(self.running);
        self.result.try_recv().ok()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // SAFETY: `into_pthread_t` has left the one join to us. The kernel wakes it however the
        // thread ends, and nothing points into the thread's stack.
        unsafe { pthread_join(self.0, ptr::null_mut()) };
    }
}
