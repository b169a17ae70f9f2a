// SPDX-License-Identifier: GPL-2.0

//! Reading a module from a descriptor, under the eyes of the security modules.

use super::pages::{Charge, Contents};
use crate::base::prelude::*;
use crate::kernel::bindings;
use crate::unpack::Format;
use core::ptr::{self, NonNull};
use kernel::error::from_err_ptr;
use kernel::fs::LocalFile;
use kernel::prelude::{c_void, CStr, Error, EACCES, EBADF, EFBIG, EINVAL, ENOMEM, EPERM};
use kernel::str::CStrExt;
use kernel::sync::aref::ARef;

/// A regular file that is open for reading.
pub(crate) struct ModuleFile {
    file: ARef<LocalFile>,
    size: usize,
}

impl ModuleFile {
    /// The file behind the current task's descriptor `fd`.
    pub(crate) fn open(fd: i32) -> Result<Self> {
        let file = u32::try_from(fd)
            .ok()
            .and_then(|fd| LocalFile::fget(fd).ok());
        Self::new(file)
    }

    /// The file at `path`, from the root of the first process.
    pub(crate) fn at(path: &CStr) -> Result<Self> {
        // SAFETY: The path is a string.
        let file = from_err_ptr(unsafe { bindings::rsloader_open_path(path.as_char_ptr()) });
        let file = file
            .map_err(|error| fault!(UNREADABLE, "opening it gives {error:?}").with_errno(error))?;
        // SAFETY: The new file's one reference is ours, and `LocalFile` is transparent.
        Self::new(NonNull::new(file).map(|file| unsafe { ARef::from_raw(file.cast()) }))
    }

    fn new(file: Option<ARef<LocalFile>>) -> Result<Self> {
        // SAFETY: The reference keeps the file valid.
        let file = file.filter(|file| unsafe { bindings::rsloader_may_read(file.as_ptr()) });
        let file = file.ok_or_else(|| unreadable(EBADF))?;
        // SAFETY: The reference keeps the file and its inode valid.
        let size = unsafe { bindings::rsloader_regular_size(file.as_ptr()) };
        let size = size.try_into().map_err(|_| unreadable(EINVAL))?;
        Ok(Self { file, size })
    }

    /// Whether it looks compressed. It may change before it is read, so this decides no check.
    pub(crate) fn looks_packed(&self) -> bool {
        let (mut prefix, mut position) = ([0; Format::PREFIX_LEN], 0);
        let (file, buffer) = (self.file.as_ptr(), prefix.as_mut_ptr().cast());
        // SAFETY: The file is valid and open for reading, and the buffer has that many bytes.
        // After an error, which the whole read will meet too, the prefix has no format.
        unsafe { bindings::kernel_read(file, buffer, prefix.len(), &raw mut position) };
        matches!(Format::of(&prefix), Some(Format::Packed(_)))
    }

    /// Reads it all. IMA skips a file that `is_packed`, so [`Self::permit_unpacked`] must follow.
    pub(crate) fn read(&self, is_packed: bool) -> Result<Contents> {
        let mut charge = Charge::default();
        charge.add(self.size)?;
        let purpose = match is_packed {
            true => bindings::kernel_read_file_id_READING_MODULE_COMPRESSED,
            false => bindings::kernel_read_file_id_READING_MODULE,
        };
        let (file, mut start) = (self.file.as_ptr(), ptr::null_mut::<c_void>());
        // SAFETY: The file is valid, and a null `start` asks for a new buffer.
        let len = unsafe {
            bindings::kernel_read_file(file, 0, &raw mut start, self.size, ptr::null_mut(), purpose)
        };
        match (NonNull::new(start.cast()), usize::try_from(len)) {
            // SAFETY: It has read `len` bytes into a buffer from `vmalloc` that is now ours.
            (Some(start), Ok(len)) => Ok(unsafe { Contents::from_vmalloc(start, len, charge) }),
            _ => Err(unreadable(Error::from_errno(len as i32))),
        }
    }

    /// Shows the security modules the `image` that the file unpacked to.
    pub(crate) fn permit_unpacked(&self, image: &[u8]) -> Result {
        #[cfg(CONFIG_SECURITY)]
        // SAFETY: The file is valid, and the hooks only read the image.
        kernel::error::to_result(unsafe {
            bindings::security_kernel_post_read_file(
                self.file.as_ptr(),
                image.as_ptr().cast_mut(),
                image.len() as i64,
                bindings::kernel_read_file_id_READING_MODULE,
            )
        })
        .map_err(unreadable)?;
        Ok(())
    }
}

fn unreadable(error: Error) -> Fault {
    match error {
        EPERM | EACCES => fault!(POLICY_REFUSES_FILE, "a security module refuses the file"),
        EFBIG => fault!(TOO_LARGE, "the file grew while it was being read"),
        ENOMEM => Fault::out_of_memory(),
        _ => fault!(UNREADABLE, "reading the descriptor gives {error:?}"),
    }
    .with_errno(error)
}
