// SPDX-License-Identifier: GPL-2.0

//! `/dev/rsloader`: who may call, whose upload it is, and when that ends. See docs/device.md.

mod descriptor;
mod stream;

use crate::kernel::caller::{Closing, FileTable};
use crate::kernel::contents::Pages;
use crate::kernel::misc::OpenFile;
use crate::kernel::{uapi, Kernel};
use crate::link::fault::{fault, Errno, Fault};
use crate::link::stream::Format;
use crate::load::{gates, Attempt, Runner};
use kernel::iov::IovIterSource;
use kernel::prelude::*;
use kernel::sync::{new_mutex, Arc, Mutex};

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
    kernel: Arc<Kernel>,
    #[pin]
    upload: Mutex<Option<Upload>>,
}

/// Logs a refusal that comes before any object is looked at, and returns its error.
fn refuse(fault: Fault) -> Error {
    let errno = fault.errno();
    let concluded = Attempt::new(false).and_then(|mut attempt| attempt.conclude(Err(fault), false));
    concluded.err().unwrap_or(crate::kernel::error_of(errno))
}

impl OpenFile for Session {
    type Shared = Kernel;
    const NAME: &'static CStr = c"rsloader";

    fn open(kernel: Arc<Kernel>) -> Result<Pin<KBox<Self>>> {
        gates::capability().map_err(refuse)?;
        KBox::pin_init(
            try_pin_init!(Self { kernel, upload <- new_mutex!(None) }),
            GFP_KERNEL,
        )
    }

    fn write(&self, source: &mut IovIterSource<'_>) -> Result<usize> {
        let writer = FileTable::current();
        let permitted = gates::caller(&self.kernel).map_err(refuse);
        let mut slot = self.upload.lock();
        let upload = match &mut *slot {
            Some(upload) if upload.writer == writer => upload,
            Some(_) => return permitted.and(Err(EBUSY)),
            None if source.is_empty() => return permitted.map(|()| 0),
            None => {
                permitted?;
                gates::stream(&self.kernel).map_err(refuse)?;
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
        let pages = upload.pages?;
        let (permitted, runner) = match why {
            Closing::Explicit => (gates::caller(&self.kernel), Runner::Caller),
            Closing::CleanExit => (gates::exiting_caller(&self.kernel), Runner::Worker),
            Closing::Failure => return Err(discard(&pages, "its writer was killed or failed")),
            Closing::Exec => return Err(discard(&pages, "its writer ran another program")),
        };
        let contents = permitted
            .and_then(|()| pages.into_contents())
            .map_err(refuse)?;
        stream::load(&self.kernel, contents, runner)
    }

    fn ioctl(&self, command: u32, argument: UserPtr) -> Result {
        match command {
            uapi::LOAD => descriptor::load(&self.kernel, argument),
            _ => Err(ENOTTY),
        }
    }

    fn release(&self) {
        if let Some(Upload {
            pages: Ok(pages), ..
        }) = self.upload.lock().take()
        {
            discard(&pages, "its writer never closed it");
        }
    }
}

fn discard(pages: &Pages, why: &str) -> Error {
    refuse(fault!(
        INTERRUPTED,
        "an upload of {} bytes is discarded: {why}",
        pages.len()
    ))
}

/// Takes all of `source`, and fails early if the stream cannot be anything that loads.
fn append(pages: &mut Pages, source: &mut IovIterSource<'_>) -> crate::link::Result<usize> {
    let before = pages.len();
    while !source.is_empty() {
        if pages.append(|room| Ok(source.copy_from_iter(room)))? == 0 {
            let fault = fault!(BAD_REQUEST, "the data of a write cannot be read");
            return Err(fault.with_errno(Errno(-EFAULT.to_errno())));
        }
        crate::load::checkpoint()?;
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
