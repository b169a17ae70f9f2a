// SPDX-License-Identifier: GPL-2.0

//! Reading from a pipe of the current task's.

use crate::kernel::bindings;
use kernel::fs::LocalFile;
use kernel::prelude::{Error, Result};
use kernel::sync::aref::ARef;

/// A pipe that is open for reading.
pub(crate) struct Pipe(ARef<LocalFile>);

impl Pipe {
    /// The pipe behind the descriptor `fd`, if it is one.
    pub(crate) fn open(fd: i32) -> Option<Self> {
        let file = LocalFile::fget(fd.try_into().ok()?).ok()?;
        // SAFETY: The reference keeps the file valid.
        unsafe { bindings::rsloader_is_readable_pipe(file.as_ptr()) }.then_some(Self(file))
    }

    /// Waits for a byte. There is none once every writer has closed the pipe.
    pub(crate) fn read_byte(&self) -> Result<Option<u8>> {
        let (file, mut byte) = (self.0.as_ptr(), 0u8);
        // SAFETY: `open` found the file open for reading, `byte` has room for the one byte, and a
        // pipe has no position.
        let count = unsafe {
            bindings::kernel_read(file, (&raw mut byte).cast(), 1, core::ptr::null_mut())
        };
        match count {
            0.. => Ok((count > 0).then_some(byte)),
            _ => Err(Error::from_errno(count as i32)),
        }
    }
}
