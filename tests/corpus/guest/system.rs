// SPDX-License-Identifier: GPL-2.0

//! The system calls that `std` lacks. This program is built by plain `rustc`, with no crates.

#[path = "../../../cli/src/device/request.rs"]
mod request;

use request::Request;
use std::ffi::{CStr, CString, c_long};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, IntoRawFd};

const fn by_machine(x86_64: c_long, arm64: c_long) -> c_long {
    match cfg!(target_arch = "aarch64") {
        true => arm64,
        false => x86_64,
    }
}

const SYS_CLOSE: c_long = by_machine(3, 57);
const SYS_IOCTL: c_long = by_machine(16, 29);
const SYS_MOUNT: c_long = by_machine(165, 40);
const SYS_DELETE_MODULE: c_long = by_machine(176, 106);
const SYS_FINIT_MODULE: c_long = by_machine(313, 273);
const MODULE_INIT_COMPRESSED_FILE: c_long = 4;
const RSLOADER_IOC_LOAD: usize = 0xC000_B940 | size_of::<Request>() << 16;
pub const O_NONBLOCK: i32 = 0o4000;

extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
}

fn checked(result: c_long) -> io::Result<()> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

pub fn mount(kind: &CStr, target: &CStr) -> io::Result<()> {
    let (kind, target) = (kind.as_ptr(), target.as_ptr());
    // SAFETY: The strings outlive the call.
    checked(unsafe { syscall(SYS_MOUNT, kind, target, kind, 0usize, 0usize) })
}

/// Unlike `drop`, returns the error.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: We own the descriptor.
    checked(unsafe { syscall(SYS_CLOSE, file.into_raw_fd()) })
}

pub fn finit_module(file: &File, params: &CStr, compressed: bool) -> io::Result<()> {
    let flags = c_long::from(compressed) * MODULE_INIT_COMPRESSED_FILE;
    // SAFETY: The string outlives the call.
    checked(unsafe { syscall(SYS_FINIT_MODULE, file.as_raw_fd(), params.as_ptr(), flags) })
}

pub fn delete_module(name: &str) -> io::Result<()> {
    let name = CString::new(name)?;
    // SAFETY: The string outlives the call.
    checked(unsafe { syscall(SYS_DELETE_MODULE, name.as_ptr(), O_NONBLOCK) })
}

/// Loads `file` through the ioctl, leaving its report in `report`.
pub fn rsloader_load(
    device: &File,
    file: &File,
    params: &CStr,
    report: &mut Vec<u8>,
) -> io::Result<()> {
    report.resize(8192, 0);
    let mut load = Request::new(file.as_fd(), params, 0, report);
    // SAFETY: `load` and the buffers that it describes outlive the call.
    let result = unsafe {
        syscall(
            SYS_IOCTL,
            device.as_raw_fd(),
            RSLOADER_IOC_LOAD,
            &raw mut load,
        )
    };
    report.truncate(load.report_length as usize);
    checked(result)
}
