// SPDX-License-Identifier: GPL-2.0

//! The record of one load: what was found, how long it took, and telling the logs.

use super::log::{log, Level, Log};
use crate::base::buffer::Buffer;
use crate::base::fault::{codes, Errno, Fault, Report};
use crate::base::text::written;
use crate::kernel::sys::uapi::{Phase, PhaseTimes};
use crate::kernel::{sys::audit, sys::task, Kernel, MAX_ERRNO};
use crate::link::object::Name;
use core::fmt::{self, Display};
use kernel::prelude::*;
use kernel::time::{Instant, Monotonic};

/// One try at loading one object.
pub(crate) struct Attempt {
    /// The module's name, once that is known.
    pub(crate) name: Option<Name>,
    pub(super) report: Report,
    /// A dry run's load map, as lines of the report.
    pub(super) map: Buffer<u8>,
    pub(crate) is_dry_run: bool,
    /// Whether the module was listed, and so has an audit record.
    is_announced: bool,
    /// How many notes are in the log.
    logged_notes: usize,
    pub(crate) clock: Clock,
}

/// The time that each phase takes.
pub(crate) struct Clock {
    pub(crate) times: PhaseTimes,
    phase: (Phase, Instant<Monotonic>),
}

impl Clock {
    /// Counts the time from now on toward `phase`.
    pub(super) fn enter(&mut self, phase: Phase) {
        let now = Instant::now();
        let (ended, since) = core::mem::replace(&mut self.phase, (phase, now));
        if let Some(time) = self.times.get_mut(ended as usize) {
            *time += (now - since).as_nanos().unsigned_abs();
        }
    }

    /// Does a `wait` that counts toward no phase.
    pub(super) fn pause<T>(&mut self, wait: impl FnOnce() -> T) -> T {
        self.enter(self.phase.0);
        let value = wait();
        self.phase.1 = Instant::now();
        value
    }
}

impl Attempt {
    /// Begins a load, in [`Phase::Read`]. It is boxed because a report is large for a kernel stack.
    pub(crate) fn new(is_dry_run: bool) -> crate::link::Result<KBox<Self>> {
        let attempt = Self {
            name: None,
            report: Report::default(),
            map: Buffer::new(),
            is_dry_run,
            is_announced: false,
            logged_notes: 0,
            clock: Clock {
                times: PhaseTimes::default(),
                phase: (Phase::Read, Instant::now()),
            },
        };
        Ok(KBox::new(attempt, GFP_KERNEL)?)
    }

    /// Counts the time from now on toward `phase`.
    pub(crate) fn enter(&mut self, phase: Phase) {
        self.clock.enter(phase);
    }

    /// Writes the audit record and the remarks so far, taints among them, before any code of the
    /// module's runs: that may never return. Each `unexported` import gets a record of its own.
    pub(super) fn announce<'n>(
        &mut self,
        kernel: &Kernel,
        unexported: impl Iterator<Item = &'n [u8]>,
    ) {
        audit::record(self.operation(), self.name, None, None);
        for symbol in unexported {
            let symbol = Some((kernel, symbol));
            audit::record(c"rsloader-import-kallsyms", self.name, None, symbol);
        }
        self.is_announced = true;
        self.log_notes();
    }

    /// Logs the notes that are not in the log yet.
    pub(super) fn log_notes(&mut self) {
        for note in self.report.notes().skip(self.logged_notes) {
            log(self.name, Level::Warning, format_args!("note: {note}"));
            self.logged_notes += 1;
        }
    }

    /// Whether `fault` only says that a signal came before anything was done. Then the attempt
    /// ends with an audit record alone, and the system call may be restarted.
    pub(crate) fn ends_for_restart(&self, fault: &Fault) -> bool {
        let restarts = is_restart(fault.errno())
            && !self.is_announced
            && task::is_signalled()
            && !task::should_stop();
        if restarts {
            audit::record(self.operation(), self.name, Some(Errno::EINTR), None);
        }
        restarts
    }

    /// Ends it with this `result`, writes the audit record and the log, and returns the caller's
    /// error. If the caller `takes_report`, the log has no need of more than the first fault.
    pub(crate) fn conclude(&mut self, result: crate::link::Result, takes_report: bool) -> Result {
        self.enter(self.clock.phase.0);
        self.report
            .record(result.map_err(|fault| match is_restart(fault.errno()) {
                true => fault.with_errno(Errno::EINTR),
                false => fault,
            }));
        let errno = self.report.errno();
        if !self.is_unprivileged() || task::may_log_unprivileged() {
            self.log_verdict(errno, takes_report);
        }
        // Without auditd the record goes to the log too, where it must not split the lines above.
        if errno.is_some() || !self.is_announced {
            audit::record(self.operation(), self.name, errno, None);
        }
        errno.map_or(Ok(()), |errno| Err(errno.into()))
    }

    /// Whether it was refused for want of the capability, which anyone may bring about at will.
    pub(crate) fn is_unprivileged(&self) -> bool {
        let first = self.report.faults().next();
        first.is_some_and(|fault| *fault.code() == codes::NOT_CAPABLE)
    }

    #[inline(never)]
    fn log_verdict(&mut self, errno: Option<Errno>, takes_report: bool) {
        let mut log = Log::new(self.name, errno.map_or(Level::Info, |_| Level::Error));
        let run = if self.is_dry_run { "dry run " } else { "" };
        match errno {
            Some(errno) => log.line(format_args!("{run}refused with {}", errno_name(errno))),
            None if self.is_dry_run => log.line("dry run passed"),
            None => log.line("loaded"),
        }
        match self.report.faults().next() {
            Some(first) if takes_report => log.line(first),
            _ => log.lines(self.report.errors()),
        }
        if self.is_announced || errno.is_none() || !takes_report {
            self.log_notes();
        }
    }

    fn operation(&self) -> &'static CStr {
        match self.is_dry_run {
            true => c"rsloader-dry-run",
            false => c"rsloader-load",
        }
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

/// Whether it is one of the errors by which the kernel restarts a call, and that no program may see.
fn is_restart(errno: Errno) -> bool {
    let error = Error::from(errno);
    matches!(
        error,
        ERESTARTSYS | ERESTARTNOINTR | ERESTARTNOHAND | ERESTART_RESTARTBLOCK
    )
}

/// `ENOENT`, or the number where it has no name.
pub(super) fn errno_name(errno: Errno) -> impl Display {
    written(move |f| {
        let error = (1..=MAX_ERRNO)
            .contains(&errno.0)
            .then(|| Error::from(errno));
        match error.and_then(|error| error.name()?.to_str().ok()) {
            Some(name) => f.write_str(name),
            None => write!(f, "error {}", errno.0),
        }
    })
}
