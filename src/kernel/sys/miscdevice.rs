// SPDX-License-Identifier: GPL-2.0

//! A misc device that can fail a `close`. The kernel crate's `MiscDevice` has no `flush`.

use super::task::{Closing, FileTable};
use super::task_work::recovering;
use crate::kernel::{bindings, Kernel};
use kernel::error::{from_result, to_result};
use kernel::fs::File;
use kernel::iov::{IovIterDest, IovIterSource};
use kernel::prelude::*;
use kernel::sync::poll::PollTable;
use kernel::sync::Arc;
use kernel::types::{ForeignOwnable, Opaque};

/// One open file of a device.
pub(crate) trait OpenFile: Send + Sync + Sized + 'static {
    /// What all the device's files share. Its kernel shows that what is unexported is bound.
    type Shared: Send + Sync + AsRef<Kernel>;

    /// The device's name in `/dev`.
    const NAME: &'static CStr;

    /// `open`.
    fn open(shared: Arc<Self::Shared>, file: &File) -> Result<Pin<KBox<Self>>>;

    /// `read` and its kin.
    fn read(&self, file: &File, destination: &mut IovIterDest<'_>) -> Result<usize>;

    /// `poll`: whether a read would not wait. A write never does.
    fn is_readable(&self, file: &File, table: &PollTable<'_>) -> bool;

    /// `write` and its kin, `splice` and `sendfile`.
    fn write(&self, source: &mut IovIterSource<'_>) -> Result<usize>;

    /// Each close of a descriptor, which was in `table`.
    fn flush(&self, table: FileTable, why: Closing) -> Result;

    /// `ioctl`.
    fn ioctl(&self, command: u32, argument: UserPtr) -> Result;

    /// The current task has died in `flush` or `ioctl`, and is exiting.
    fn crashed(&self);

    /// The end of the last use of the file, which is dropped next.
    fn release(&self);
}

/// A registered device, which only root may open.
///
/// # Invariants
///
/// `device` is registered, with the operations of `F`.
#[pin_data(PinnedDrop)]
#[repr(C)]
pub(crate) struct Registration<F: OpenFile> {
    /// First, so that a pointer to it is one to the registration.
    #[pin]
    device: Opaque<bindings::miscdevice>,
    shared: Arc<F::Shared>,
}

// SAFETY: Any task may deregister a misc device.
unsafe impl<F: OpenFile> Send for Registration<F> {}
// SAFETY: A shared reference gives access to nothing.
unsafe impl<F: OpenFile> Sync for Registration<F> {}

impl<F: OpenFile> Registration<F> {
    const OPERATIONS: &'static bindings::file_operations = &bindings::file_operations {
        owner: crate::kernel::series::this_module(),
        open: Some(Self::open),
        read_iter: Some(Self::read),
        poll: Some(Self::poll),
        write_iter: Some(Self::write),
        splice_write: Some(bindings::iter_file_splice_write),
        llseek: Some(bindings::noop_llseek),
        flush: Some(Self::flush),
        unlocked_ioctl: Some(Self::ioctl),
        compat_ioctl: bindings::compat_ptr_ioctl,
        release: Some(Self::release),
        ..pin_init::zeroed()
    };

    /// Registers the device.
    pub(crate) fn new(shared: Arc<F::Shared>) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            // The device can be opened as soon as it is registered, so this comes first.
            shared,
            device <- Opaque::try_ffi_init(|device: *mut bindings::miscdevice| {
                // SAFETY: `device` is valid for writing and pinned, and `drop` deregisters it.
                to_result(unsafe {
                    device.write(bindings::miscdevice {
                        minor: bindings::MISC_DYNAMIC_MINOR as c_int,
                        name: F::NAME.as_char_ptr(),
                        fops: Self::OPERATIONS,
                        mode: 0o600,
                        ..pin_init::zeroed()
                    });
                    bindings::misc_register(device)
                })
            }),
        })
    }

    /// # Safety
    ///
    /// `file` must be one that [`Self::open`] has opened, and stay open for `'a`.
    unsafe fn state<'a>(file: *mut bindings::file) -> &'a F {
        // SAFETY: `open` has put the box there, and only `release` takes it out.
        unsafe { Pin::<KBox<F>>::borrow((*file).private_data) }.get_ref()
    }

    /// # Safety
    ///
    /// Only for the misc core to call, as this device's `open`.
    unsafe extern "C" fn open(_inode: *mut bindings::inode, file: *mut bindings::file) -> c_int {
        // SAFETY: The misc core has pointed `private_data` at the device, and holds the lock that
        // deregistering it takes.
        let shared = unsafe { &(*(*file).private_data.cast::<Self>()).shared };
        from_result(|| {
            // SAFETY: The file is valid for this call, and in no table of descriptors yet.
            let state = F::open(shared.clone(), unsafe { File::from_raw_file(file) })?;
            // SAFETY: Nobody else has the file yet.
            unsafe { (*file).private_data = state.into_foreign() };
            Ok(0)
        })
    }

    /// # Safety
    ///
    /// Only for the VFS to call, as this device's `read_iter`.
    unsafe extern "C" fn read(call: *mut bindings::kiocb, to: *mut bindings::iov_iter) -> isize {
        // SAFETY: The VFS keeps the file open, and lends the destination, for this call. It takes
        // no lock on the position of a device.
        let (state, file, to) = unsafe {
            let file = (*call).ki_filp;
            (
                Self::state(file),
                File::from_raw_file(file),
                IovIterDest::from_raw(to),
            )
        };
        from_result(|| Ok(state.read(file, to)?.try_into()?))
    }

    /// # Safety
    ///
    /// Only for the VFS to call, as this device's `poll`.
    unsafe extern "C" fn poll(file: *mut bindings::file, table: *mut bindings::poll_table) -> u32 {
        // SAFETY: The VFS keeps the file open for this call, and the table is valid or null.
        let (state, file, table) = unsafe {
            (
                Self::state(file),
                File::from_raw_file(file),
                PollTable::from_raw(table),
            )
        };
        let readable = bindings::POLLIN * u32::from(state.is_readable(file, &table));
        readable | bindings::POLLOUT
    }

    /// # Safety
    ///
    /// Only for the VFS to call, as this device's `write_iter`.
    unsafe extern "C" fn write(
        call: *mut bindings::kiocb,
        source: *mut bindings::iov_iter,
    ) -> isize {
        // SAFETY: The VFS keeps the file open, and lends the source, for this call.
        let (state, source) = unsafe {
            (
                Self::state((*call).ki_filp),
                IovIterSource::from_raw(source),
            )
        };
        from_result(|| Ok(state.write(source)?.try_into()?))
    }

    /// # Safety
    ///
    /// Only for the VFS to call, as this device's `flush`.
    unsafe extern "C" fn flush(file: *mut bindings::file, table: bindings::fl_owner_t) -> c_int {
        // SAFETY: The VFS keeps the file open for this call.
        let state = unsafe { Self::state(file) };
        let flush = || state.flush(FileTable(table.addr()), Closing::current());
        // SAFETY: The file is ours. Whoever closes a descriptor drops its reference after this.
        from_result(|| unsafe { recovering(file, true, Self::crashed, flush) }.map(|()| 0))
    }

    /// # Safety
    ///
    /// Only for the VFS to call, as this device's `unlocked_ioctl`.
    unsafe extern "C" fn ioctl(
        file: *mut bindings::file,
        command: c_uint,
        argument: c_ulong,
    ) -> c_long {
        // SAFETY: The VFS keeps the file open for this call.
        let state = unsafe { Self::state(file) };
        let ioctl = || state.ioctl(command, UserPtr::from_addr(argument));
        // SAFETY: The file is ours. `fdget` takes a reference if the table of descriptors is shared,
        // and one that is shared now was so then, since only this task can have shared it.
        let result = unsafe {
            let is_counted = bindings::rsloader_shares_files();
            recovering(file, is_counted, Self::crashed, ioctl)
        };
        from_result(|| result.map(|()| 0))
    }

    /// # Safety
    ///
    /// `file` must be one that [`Self::open`] has opened, and still be open.
    unsafe fn crashed(file: *mut bindings::file) {
        // SAFETY: The caller keeps the file open.
        unsafe { Self::state(file) }.crashed();
    }

    /// # Safety
    ///
    /// Only for the VFS to call, as this device's `release`.
    unsafe extern "C" fn release(_inode: *mut bindings::inode, file: *mut bindings::file) -> c_int {
        // SAFETY: `open` has put the box there, and no other operation is running or will run.
        unsafe { Pin::<KBox<F>>::from_foreign((*file).private_data) }.release();
        0
    }
}

#[pinned_drop]
impl<F: OpenFile> PinnedDrop for Registration<F> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: `new` has registered it.
        unsafe { bindings::misc_deregister(self.device.get()) };
    }
}
