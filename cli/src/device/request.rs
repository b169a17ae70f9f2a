// SPDX-License-Identifier: GPL-2.0

//! The argument of `RSLOADER_IOC_LOAD`. The corpus's guest program uses this file too.

use std::ffi::CStr;
use std::os::fd::{AsRawFd, BorrowedFd};

/// `struct rsloader_load`.
#[repr(C, align(8))]
pub struct Request {
    fd: i32,
    flags: u32,
    params: u64,
    report: u64,
    report_size: u32,
    pub report_length: u32,
    pub phase_ns: [u64; 8],
}

impl Request {
    /// It points to `params` and `report`, which must outlive the call.
    pub fn new(file: BorrowedFd<'_>, params: &CStr, flags: u32, report: &mut [u8]) -> Self {
        Self {
            fd: file.as_raw_fd(),
            flags,
            params: params.as_ptr().expose_provenance() as u64,
            report: report.as_mut_ptr().expose_provenance() as u64,
            report_size: u32::try_from(report.len()).unwrap_or(u32::MAX),
            report_length: 0,
            phase_ns: Default::default(),
        }
    }
}
