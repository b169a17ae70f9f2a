// SPDX-License-Identifier: GPL-2.0

//! `RSLOADER_IOC_LOAD`: loading from a file descriptor.

use crate::kernel::contents::Contents;
use crate::kernel::file::ModuleFile;
use crate::kernel::uapi::{self, LoadArguments, Phase};
use crate::kernel::{errno_of, Kernel};
use crate::link::buffer::Buffer;
use crate::link::fault::{ensure, fault};
use crate::link::limits::MAX_PARAMS;
use crate::link::object::Force;
use crate::link::stream::{check_after_packed, Format};
use crate::load::{self, gates, unpack::unpack, Attempt, Request, Runner};
use core::fmt::{self, Write};
use kernel::prelude::*;
use kernel::uaccess::{UserSlice, UserSliceWriter};

const KNOWN_FLAGS: u32 =
    uapi::IGNORE_MODVERSIONS | uapi::IGNORE_VERMAGIC | uapi::COMPRESSED_FILE | uapi::DRY_RUN;

/// Carries out the request at `argument`, and writes the report.
pub(super) fn load(kernel: &Kernel, argument: UserPtr) -> Result {
    let (mut reader, mut writer) =
        UserSlice::new(argument, size_of::<LoadArguments>()).reader_writer();
    let mut arguments: LoadArguments = reader.read()?;
    let size = if arguments.report == 0 {
        0
    } else {
        arguments.report_size as usize
    };

    let mut attempt = Attempt::new(arguments.flags & uapi::DRY_RUN != 0)?;
    let result = try_load(kernel, &arguments, &mut attempt);
    let verdict = attempt.conclude(result, size > 0);

    let mut report = ReportWriter {
        buffer: UserSlice::new(UserPtr::from_addr(arguments.report as usize), size).writer(),
        length: 0,
    };
    let reported = write!(report, "{}", *attempt).map_err(|_| EFAULT);
    arguments.report_length = report.length.try_into().unwrap_or(u32::MAX);
    arguments.phase_ns = attempt.times();
    let answered = writer.write(&arguments).and(reported);
    // A module that is loaded must not seem refused, even to a caller whose buffers are bad.
    verdict.and(if arguments.flags & uapi::DRY_RUN != 0 {
        answered
    } else {
        Ok(())
    })
}

fn try_load(
    kernel: &Kernel,
    arguments: &LoadArguments,
    attempt: &mut Attempt,
) -> crate::link::Result {
    gates::caller(kernel)?;
    let unknown = arguments.flags & !KNOWN_FLAGS;
    ensure!(
        unknown == 0,
        BAD_REQUEST,
        "the flags {unknown:#x} are unknown"
    );
    let params = read_params(arguments.params as usize)?;
    let request = Request {
        params: &params,
        force: Force {
            vermagic: arguments.flags & uapi::IGNORE_VERMAGIC != 0,
            versions: arguments.flags & uapi::IGNORE_MODVERSIONS != 0,
        },
    };
    let image = read_image(kernel, arguments.fd, attempt)?;
    let module = load::prepare(kernel, &image, request, attempt)?;
    drop(image);
    module.map_or(Ok(()), |module| {
        load::start(module, Runner::Caller, attempt)
    })
}

/// The string at `address` in the caller's memory, which is read in ever larger pieces.
fn read_params(address: usize) -> crate::link::Result<Buffer<u8>> {
    if address == 0 {
        return Ok(Buffer::new());
    }
    let mut room = 1 << 8;
    loop {
        let mut text = Buffer::filled(0, room + 2)?;
        let reader = UserSlice::new(UserPtr::from_addr(address), text.len()).reader();
        let len = reader
            .strcpy_into_buf(&mut text)
            .map(CStr::count_bytes)
            .map_err(|error| {
                fault!(BAD_REQUEST, "the parameters cannot be read").with_errno(errno_of(error))
            })?;
        if len <= room {
            text.truncate(len);
            return Ok(text);
        }
        ensure!(
            room < MAX_PARAMS,
            BAD_REQUEST,
            "the parameters have more than the limit of {MAX_PARAMS} bytes"
        );
        room = MAX_PARAMS.min(room << 4);
    }
}

/// The unpacked contents of the file `fd`, once the security modules have accepted them.
fn read_image(kernel: &Kernel, fd: i32, attempt: &mut Attempt) -> crate::link::Result<Contents> {
    let file = ModuleFile::open(fd)?;
    let mut is_unseen = file.looks_packed();
    let mut image = file.read(is_unseen)?;
    if let Some(Format::Packed(compression)) = Format::of(&image) {
        attempt.enter(Phase::Unpack);
        let (unpacked, rest) = unpack(kernel, compression, &image)?;
        check_after_packed(rest, false)?;
        (image, is_unseen) = (unpacked, true);
    }
    if is_unseen {
        attempt.enter(Phase::Admit);
        file.permit_unpacked(&image)?;
    }
    Ok(image)
}

/// Fills the caller's buffer, and goes on counting when that is full.
struct ReportWriter {
    buffer: UserSliceWriter,
    length: usize,
}

impl Write for ReportWriter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.length += text.len();
        let fitting = text
            .as_bytes()
            .get(..self.buffer.len())
            .unwrap_or(text.as_bytes());
        self.buffer.write_slice(fitting).map_err(|_| fmt::Error)
    }
}
