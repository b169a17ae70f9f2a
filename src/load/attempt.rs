// SPDX-License-Identifier: GPL-2.0

//! The record of one load: what was found, how long it took, and telling the logs.

use crate::kernel::uapi::{Phase, PhaseTimes};
use crate::kernel::{audit, error_of, Shown, MAX_ERRNO};
use crate::link::buffer::Buffer;
use crate::link::fault::{Errno, Report};
use crate::link::object::Name;
use crate::link::text::written;
use core::fmt::{self, Display, Write};
use kernel::prelude::*;
use kernel::time::{Instant, Monotonic};

/// A line of the kernel log has 1,024 bytes, with its prefix.
const LOG_LINE: usize = 800;

/// One try at loading one object.
pub(crate) struct Attempt {
    /// The module's name, once that is known.
    pub(super) name: Option<Name>,
    pub(super) report: Report,
    /// A dry run's load map, as lines of the report.
    pub(super) map: Buffer<u8>,
    is_dry_run: bool,
    times: PhaseTimes,
    phase: (Phase, Instant<Monotonic>),
}

impl Attempt {
    /// Begins a load, in [`Phase::Read`]. It is boxed because a report is large for a kernel stack.
    pub(crate) fn new(is_dry_run: bool) -> Result<KBox<Self>> {
        let attempt = Self {
            name: None,
            report: Report::default(),
            map: Buffer::new(),
            is_dry_run,
            times: PhaseTimes::default(),
            phase: (Phase::Read, Instant::now()),
        };
        Ok(KBox::new(attempt, GFP_KERNEL)?)
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.is_dry_run
    }

    /// Counts the time from now on toward `phase`.
    pub(crate) fn enter(&mut self, phase: Phase) {
        let now = Instant::now();
        let (ended, since) = core::mem::replace(&mut self.phase, (phase, now));
        if let Some(time) = self.times.get_mut(ended as usize) {
            *time += (now - since).as_nanos().unsigned_abs();
        }
    }

    /// The time that each phase has taken.
    pub(crate) fn times(&self) -> PhaseTimes {
        self.times
    }

    /// Ends it with this `result`, writes the audit record and the log, and returns the caller's
    /// error. If the caller `takes_report`, the log has no need of more than the first fault.
    pub(crate) fn conclude(&mut self, result: crate::link::Result, takes_report: bool) -> Result {
        self.enter(self.phase.0);
        self.report.record(result);
        let errno = self.report.errno();
        let operation = if self.is_dry_run {
            c"rsloader-dry-run"
        } else {
            c"rsloader-load"
        };
        audit::record(operation, self.name, errno);

        let mut log = Log {
            name: self.name,
            is_refusal: errno.is_some(),
            line: [0; LOG_LINE],
            len: 0,
        };
        let run = if self.is_dry_run { "dry run " } else { "" };
        // Writing to the log cannot fail.
        let _ = match errno {
            Some(errno) => writeln!(log, "{run}refused with {}", errno_name(errno)),
            None if self.is_dry_run => writeln!(log, "{run}passed"),
            None => writeln!(log, "loaded"),
        };
        let _ = match self.report.faults().next() {
            Some(first) if takes_report => writeln!(log, "{first}"),
            _ => write!(log, "{}", self.report),
        };
        errno.map_or(Ok(()), |errno| Err(error_of(errno)))
    }
}

/// The report that the ioctl returns.
impl Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.name {
            writeln!(f, "module {name}")?;
        }
        self.report.fmt(f)?;
        f.write_str(core::str::from_utf8(&self.map).unwrap_or_default())
    }
}

/// `ENOENT`, or the number where it has no name.
pub(super) fn errno_name(errno: Errno) -> impl Display {
    written(move |f| {
        let error = (1..=MAX_ERRNO).contains(&errno.0).then(|| error_of(errno));
        match error.and_then(|error| error.name()?.to_str().ok()) {
            Some(name) => f.write_str(name),
            None => write!(f, "error {}", errno.0),
        }
    })
}

/// Writes text to the kernel log, with the module's name before each line.
struct Log {
    name: Option<Name>,
    is_refusal: bool,
    line: [u8; LOG_LINE],
    len: usize,
}

impl Log {
    /// Writes the first `len` bytes as a line, and keeps the rest.
    fn emit(&mut self, len: usize) {
        let line = self
            .line
            .get(..len)
            .and_then(|line| core::str::from_utf8(line).ok());
        let line = line.unwrap_or_default();
        let name = Shown(written(|f| self.name.map_or(Ok(()), |name| name.fmt(f))));
        let unknown = if self.name.is_none() { "?" } else { "" };
        match self.is_refusal {
            true => pr_err!("{unknown}{name}: {line}\n"),
            false => pr_info!("{unknown}{name}: {line}\n"),
        }
        self.line.copy_within(len..self.len, 0);
        self.len -= len;
    }
}

impl Write for Log {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if byte == b'\n' {
                self.emit(self.len);
                continue;
            }
            if self.len == LOG_LINE {
                // Break before a space, so that names stay whole and the rest is seen to go on.
                let space = self.line.iter().rposition(|&byte| byte == b' ');
                self.emit(space.filter(|&at| at > 0).unwrap_or(LOG_LINE));
            }
            if let Some(slot) = self.line.get_mut(self.len) {
                *slot = byte;
                self.len += 1;
            }
        }
        Ok(())
    }
}
