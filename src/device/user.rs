// SPDX-License-Identifier: GPL-2.0

//! The text that an ioctl takes from its caller, and gives back.

use crate::base::buffer::Buffer;
use crate::base::fault::{ensure, fault};
use crate::base::limits::MAX_PARAMS;
use core::fmt::{self, Display, Write};
use kernel::prelude::*;
use kernel::uaccess::{UserSlice, UserSliceWriter};

/// The string at `address`, which is read in ever larger pieces. It holds `what`.
pub(super) fn read_text(address: u64, what: &str) -> crate::link::Result<Buffer<u8>> {
    if address == 0 {
        return Ok(Buffer::new());
    }
    let mut room = 1 << 8;
    loop {
        let mut text = Buffer::filled(0, room + 2)?;
        let reader = UserSlice::new(UserPtr::from_addr(address as usize), text.len()).reader();
        let len = reader.strcpy_into_buf(&mut text).map(CStr::count_bytes);
        let len =
            len.map_err(|error| fault!(BAD_REQUEST, "{what} cannot be read").with_errno(error))?;
        if len <= room {
            text.truncate(len);
            return Ok(text);
        }
        ensure!(
            room < MAX_PARAMS,
            BAD_REQUEST,
            "{what} have more than the limit of {MAX_PARAMS} bytes"
        );
        room = MAX_PARAMS.min(room << 4);
    }
}

/// Writes what fits of `report` to the `size` bytes at `address`, and sets its whole `length`.
pub(super) fn write_report(
    report: impl Display,
    (address, size): (u64, u32),
    length: &mut u32,
) -> Result {
    let size = if address == 0 { 0 } else { size as usize };
    let mut writer = ReportWriter {
        buffer: UserSlice::new(UserPtr::from_addr(address as usize), size).writer(),
        length: 0,
    };
    let written = write!(writer, "{report}").map_err(|_| EFAULT);
    *length = writer.length.try_into().unwrap_or(u32::MAX);
    written
}

/// Fills the caller's buffer, and goes on counting when that is full.
struct ReportWriter {
    buffer: UserSliceWriter,
    length: usize,
}

impl Write for ReportWriter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.length += text.len();
        let fitting = text.as_bytes().get(..self.buffer.len());
        let fitting = fitting.unwrap_or(text.as_bytes());
        self.buffer.write_slice(fitting).map_err(|_| fmt::Error)
    }
}
