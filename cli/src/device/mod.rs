// SPDX-License-Identifier: GPL-2.0

//! `/dev/rsloader`, the only door through which the command loads.

mod events;
#[expect(unsafe_code, reason = "Rust has no safe way to make an ioctl")]
mod ioctl;
mod request;

pub use events::{Event, Events};

use crate::running::log::Log;
use crate::verdict::{Times, Verdict, fault, strerror};
use anyhow::{Context, Result, anyhow, ensure};
use rsloader_link::base::fault::{Code, Errno, codes};
use rsloader_link::object::Force;
use std::ffi::CString;
use std::fs::{File, OpenOptions};
use std::io::ErrorKind;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

const PATH: &str = "/dev/rsloader";
/// Room for the most faults and notes that a report holds, each at its longest.
const REPORT_SIZE: usize = 1 << 18;
/// Room for a line on each of many more modules than fit in the kernel.
const SWEEP_SIZE: usize = 1 << 24;
/// Only the kernel's log explains these.
static LOGGED: [&Code; 4] = [
    &codes::INIT_FAILED,
    &codes::BAD_PARAMETER,
    &codes::REGISTRATION_FAILED,
    &codes::BAD_BTF,
];

fn open(options: &OpenOptions) -> Result<File> {
    options.open(PATH).map_err(|error| {
        let advice = match error.kind() {
            ErrorKind::NotFound => "; load rsloader.ko first, with kmod's `modprobe rsloader`",
            ErrorKind::PermissionDenied => "; it takes root, with CAP_SYS_MODULE",
            _ => "",
        };
        anyhow!("cannot open {PATH}: {error}{advice}")
    })
}

/// The open device. Threads may share it.
pub struct Device {
    file: File,
    /// Whether what it loads is marked for autoclean.
    marks: bool,
}

impl Device {
    pub fn open() -> Result<Self> {
        Self::open_marking(false)
    }

    pub fn open_marking(marks: bool) -> Result<Self> {
        let file = open(File::options().write(true))?;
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

    /// Loads the file at `path`.
    pub fn load(&self, path: &Path, params: &[u8], force: Force) -> Verdict {
        match crate::file::open(path) {
            Ok(file) => self.load_open(path, &file, params, force),
            Err(fault) => Verdict::refusal(path, &fault),
        }
    }

    /// Loads `file`, which was opened as `path`.
    pub fn load_open(&self, path: &Path, file: &File, params: &[u8], force: Force) -> Verdict {
        let log = Log::from_now();
        let mut verdict = self.call(
            path,
            file,
            params,
            flags(force) | flag(self.marks, ioctl::AUTOCLEAN),
        );
        if LOGGED.iter().any(|code| verdict.has(code)) {
            match log {
                Ok(log) => verdict.log = log.lines(),
                Err(error) => verdict
                    .notes
                    .push(format!("cannot read /dev/kmsg: {error}")),
            }
        }
        verdict
    }

    /// Has the kernel judge `file` and load nothing.
    pub fn dry_run(&self, path: &Path, file: &File, force: Force) -> Verdict {
        self.call(path, file, b"", flags(force) | ioctl::DRY_RUN)
    }

    fn call(&self, path: &Path, file: &File, params: &[u8], flags: u32) -> Verdict {
        let Ok(params) = CString::new(params) else {
            return Verdict::refusal(path, &fault!(BAD_PARAMETER, "a parameter holds a NUL"));
        };
        let mut report = vec![0; REPORT_SIZE];
        let reply = ioctl::load(self.file.as_fd(), file.as_fd(), &params, flags, &mut report);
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

fn flag(is_set: bool, flag: u32) -> u32 {
    u32::from(is_set) * flag
}

fn flags(force: Force) -> u32 {
    flag(force.versions, ioctl::IGNORE_MODVERSIONS) | flag(force.vermagic, ioctl::IGNORE_VERMAGIC)
}
