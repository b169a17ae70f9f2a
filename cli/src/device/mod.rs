// SPDX-License-Identifier: GPL-2.0

//! `/dev/rsloader`, the only door through which the command loads.

mod events;
pub mod history;
#[expect(unsafe_code, reason = "Rust has no safe way to make an ioctl")]
mod ioctl;
mod load;
mod request;
#[expect(
    unsafe_code,
    reason = "std cannot join a thread that the kernel has killed"
)]
mod thread;

pub use events::{Event, Events};
pub use load::{Job, Load};

use crate::verdict::{Times, Verdict, fault, strerror};
use anyhow::{Context, Result, ensure};
use rsloader_link::base::fault::Errno;
use rustix::io::Errno as OsError;
use std::ffi::CString;
use std::fs::{File, OpenOptions};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

const PATH: &str = "/dev/rsloader";
/// Room for the most faults and notes that a report holds, each at its longest.
const REPORT_SIZE: usize = 1 << 18;
/// Room for a line on each of many more modules than fit in the kernel.
const SWEEP_SIZE: usize = 1 << 24;

/// Why the device cannot be opened.
#[derive(Debug)]
pub struct Unopened(io::Error);

impl Unopened {
    /// Whether it is for want of rsloader.ko, and no refusal.
    pub fn is_absent(&self) -> bool {
        let errno = OsError::from_io_error(&self.0);
        matches!(errno, Some(OsError::NOENT | OsError::NODEV | OsError::NXIO))
    }
}

impl fmt::Display for Unopened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = match self.0.kind() {
            _ if self.is_absent() => "; load rsloader.ko first, with `modprobe rsloader`",
            io::ErrorKind::PermissionDenied => "; it takes root, with CAP_SYS_MODULE",
            _ => "",
        };
        write!(f, "cannot open {PATH}: {}{advice}", self.0)
    }
}

impl std::error::Error for Unopened {}

fn open(options: &OpenOptions) -> Result<File, Unopened> {
    let file = options.open(PATH).map_err(Unopened)?;
    // Without rsloader.ko, `cat x.ko > /dev/rsloader` leaves a plain file there.
    match file
        .metadata()
        .map_err(Unopened)?
        .file_type()
        .is_char_device()
    {
        true => Ok(file),
        false => Err(Unopened(OsError::NODEV.into())),
    }
}

/// The open device. Threads may share it.
#[derive(Clone)]
pub struct Device {
    file: Arc<File>,
    /// Whether what it loads is marked for autoclean.
    marks: bool,
}

impl Device {
    pub fn open() -> Result<Self, Unopened> {
        Self::open_marking(false)
    }

    pub fn open_marking(marks: bool) -> Result<Self, Unopened> {
        let file = Arc::new(open(File::options().write(true))?);
        Ok(Self { file, marks })
    }

    /// The module `name` is asked for, and is loaded already. Unless this load would have marked
    /// it, it is to stay.
    pub fn keep(&self, name: &str) -> std::io::Result<()> {
        match self.marks {
            true => Ok(()),
            false => Ok(ioctl::keep(self.file.as_fd(), name.as_bytes())?),
        }
    }

    /// The report of a sweep.
    pub fn sweep(&self) -> Result<String> {
        let mut report = vec![0; SWEEP_SIZE];
        let length = ioctl::sweep(self.file.as_fd(), &mut report);
        let length = length.with_context(|| format!("{PATH} refuses the sweep"))?;
        ensure!(
            length <= report.len(),
            "the sweep's report has {length} bytes"
        );
        Ok(String::from_utf8_lossy(&report[..length]).into_owned())
    }

    /// Has the kernel judge the file of `job`, but not its parameters, and load nothing.
    pub fn dry_run(&self, job: &Job) -> Verdict {
        self.call(job, ioctl::DRY_RUN, None)
    }

    fn call(&self, job: &Job, flags: u32, turn: Option<BorrowedFd<'_>>) -> Verdict {
        let Job {
            path, file, force, ..
        } = job;
        let Ok(params) = CString::new(&*job.params) else {
            return Verdict::refusal(path, &fault!(BAD_PARAMETER, "a parameter holds a NUL"));
        };
        let flags = flags
            | (u32::from(force.versions) * ioctl::IGNORE_MODVERSIONS)
            | (u32::from(force.vermagic) * ioctl::IGNORE_VERMAGIC);
        let mut report = vec![0; REPORT_SIZE];
        let (device, file) = (self.file.as_fd(), file.as_fd());
        let reply = ioctl::load(device, file, &params, flags, turn, &mut report);
        report.truncate(reply.report_length);

        let mut verdict = Verdict::new(path);
        verdict.add_lines(&String::from_utf8_lossy(&report));
        if let Err(errno) = reply.result {
            verdict.errno = errno.raw_os_error();
            if verdict.errors.is_empty() {
                let fault = fault!(BAD_REQUEST, "{PATH} says: {}", strerror(verdict.errno));
                verdict.refuse(&fault.with_errno(Errno(verdict.errno)));
            }
        }
        let times = reply.phase_ns.map(Duration::from_nanos);
        verdict.times = Times(ioctl::PHASES.into_iter().zip(times).collect());
        verdict
    }
}
