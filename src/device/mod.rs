// SPDX-License-Identifier: GPL-2.0

//! `/dev/rsloader`: who may call, whose upload it is, and when that ends. See docs/device.md.

#![forbid(unsafe_code)]

mod descriptor;
mod marks;
mod stream;
mod user;
mod watcher;

use crate::base::fault::fault;
use crate::kernel::sys::miscdevice::OpenFile;
use crate::kernel::sys::pages::Pages;
use crate::kernel::sys::task::{self, Closing, FileTable, Syscall};
use crate::kernel::sys::uapi;
use crate::load::{gates, Runner};
use crate::runtime::autoclean::Opener;
use crate::runtime::Runtime;
use crate::unpack::Format;
use kernel::fs::file::flags::{O_ACCMODE, O_RDONLY, O_WRONLY};
use kernel::fs::File;
use kernel::iov::{IovIterDest, IovIterSource};
use kernel::prelude::*;
use kernel::sync::poll::PollTable;
use kernel::sync::{new_mutex, Arc, Mutex};
use watcher::Watcher;

/// A stream that is being written.
///
/// Shells hand one open file to many processes, and each of their exits flushes it. So an upload
/// belongs to the file table that began it, and only a close from that table ends it.
struct Upload {
    writer: FileTable,
    /// The bytes so far, or the error of the write that spoilt them.
    pages: Result<Pages>,
}

/// One open file of the device.
#[pin_data]
pub(crate) struct Session {
    runtime: Arc<Runtime>,
    opener: Opener,
    watcher: Option<Pin<KBox<Watcher>>>,
    #[pin]
    upload: Mutex<Option<Upload>>,
}

impl OpenFile for Session {
    type Shared = Runtime;
    const NAME: &'static CStr = c"rsloader";

    fn open(runtime: Arc<Runtime>, file: &File) -> Result<Pin<KBox<Self>>> {
        gates::capability().map_err(|fault| runtime.refuse(fault))?;
        let reads = file.flags() & O_ACCMODE != O_WRONLY;
        let watcher = reads.then(|| Watcher::new(&runtime)).transpose()?;
        let writes = file.flags() & O_ACCMODE != O_RDONLY;
        let opener = Opener::new(runtime.clone(), writes)?;
        let session = try_pin_init!(Self { runtime, opener, watcher, upload <- new_mutex!(None) });
        KBox::pin_init(session, GFP_KERNEL)
    }

    fn read(&self, file: &File, destination: &mut IovIterDest<'_>) -> Result<usize> {
        gates::capability().map_err(|_| EPERM)?;
        self.watcher.as_ref().ok_or(EBADF)?.read(file, destination)
    }

    fn is_readable(&self, file: &File, table: &PollTable<'_>) -> bool {
        let watcher = self.watcher.as_ref();
        watcher.is_some_and(|watcher| watcher.is_readable(file, table))
    }

    fn write(&self, source: &mut IovIterSource<'_>) -> Result<usize> {
        let (kernel, refuse) = (&self.runtime.kernel, |fault| self.runtime.refuse(fault));
        let writer = FileTable::current();
        let permitted = gates::caller(kernel, Syscall::InitModule).map_err(refuse);
        let mut slot = self.upload.lock();
        let upload = match &mut *slot {
            Some(upload) if upload.writer == writer => upload,
            Some(_) => return permitted.and(Err(EBUSY)),
            None if source.is_empty() => return permitted.map(|()| 0),
            None => {
                permitted?;
                gates::stream(kernel).map_err(refuse)?;
                slot.insert(Upload {
                    writer,
                    pages: Ok(Pages::default()),
                })
            }
        };
        let pages = upload.pages.as_mut().map_err(|error| *error)?;
        let written = permitted.and_then(|()| append(pages, source).map_err(refuse));
        written.inspect_err(|&error| upload.pages = Err(error))
    }

    fn flush(&self, table: FileTable, why: Closing) -> Result {
        // The lock is not held during the load: init may use this very file.
        let Some(upload) = self.upload.lock().take_if(|upload| upload.writer == table) else {
            return Ok(());
        };
        let (kernel, pages) = (&self.runtime.kernel, upload.pages?);
        let (permitted, runner) = match why {
            Closing::Explicit => (gates::caller(kernel, Syscall::InitModule), Runner::Caller),
            Closing::CleanExit => (gates::exiting_caller(kernel), Runner::Kthread),
            Closing::Failure => return Err(self.discard(&pages, "its writer was killed or failed")),
            Closing::Exec => return Err(self.discard(&pages, "its writer ran another program")),
        };
        let contents = permitted
            .and_then(|()| pages.into_contents())
            .map_err(|fault| self.runtime.refuse(fault))?;
        stream::load(&self.runtime, contents, runner)
    }

    fn ioctl(&self, command: u32, argument: UserPtr) -> Result {
        match command {
            uapi::LOAD => descriptor::load(&self.runtime, argument, None),
            uapi::LOAD_IN_TURN => descriptor::load_in_turn(&self.runtime, argument),
            uapi::SWEEP => marks::sweep(&self.runtime, &self.opener, argument),
            uapi::KEEP => marks::keep(&self.runtime, argument),
            _ => Err(ENOTTY),
        }
    }

    fn crashed(&self) {
        self.runtime.recover();
    }

    fn release(&self) {
        if let Some(Upload {
            pages: Ok(pages), ..
        }) = self.upload.lock().take()
        {
            self.discard(&pages, "its writer never closed it");
        }
    }
}

impl Session {
    fn discard(&self, pages: &Pages, why: &str) -> Error {
        let len = pages.len();
        self.runtime.refuse(fault!(
            INTERRUPTED,
            "an upload of {len} bytes is discarded: {why}"
        ))
    }
}

/// Takes all of `source`, and fails early if the stream cannot be anything that loads.
fn append(pages: &mut Pages, source: &mut IovIterSource<'_>) -> crate::link::Result<usize> {
    let before = pages.len();
    while !source.is_empty() {
        if pages.append(|room| Ok(source.copy_from_iter(room)))? == 0 {
            let fault = fault!(BAD_REQUEST, "the data of a write cannot be read");
            return Err(fault.with_errno(EFAULT));
        }
        task::checkpoint()?;
    }
    let beginning = pages.beginning();
    if before < Format::PREFIX_LEN
        && beginning.len() >= Format::PREFIX_LEN
        && Format::of(beginning).is_none()
    {
        return Err(Format::unknown(beginning));
    }
    Ok(pages.len() - before)
}
