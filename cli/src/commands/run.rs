// SPDX-License-Identifier: GPL-2.0

//! `rsloader run`.

use super::load;
use crate::device::{Device, Events};
use crate::file::ModuleFile;
use crate::kmod::Kmod;
use crate::output::shown;
use crate::plan::{self, Outcome, Request, Status};
use crate::running::{self, holders, log::Log};
use anyhow::{Context, Result, bail, ensure};
use rsloader_link::object::MAIN;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A signal that comes just before a wait is noticed after this long.
const WAIT: &Timespec = &Timespec {
    tv_sec: 0,
    tv_nsec: 200_000_000,
};

const NO_WAIT: &Timespec = &Timespec {
    tv_nsec: 0,
    ..*WAIT
};

/// Run a module that has rsloader_main, show its log, and unload it
///
/// Ctrl-C asks it to stop. The exit status is the program's, or 1 if that is not from 0 to 255.
#[derive(clap::Args)]
pub struct Run {
    file: PathBuf,
    #[arg(value_name = "key=value")]
    params: Vec<OsString>,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        self.check_is_program()?;
        let mut requests = [Request::of_file(&self.file, &self.params)];
        let device = Device::open()?;
        let steps = plan::plan(&mut requests, &Kmod::of_running_kernel()?)?;
        let name = &requests[0].modules[0];
        ensure!(running::module(name)?.is_none(), "{name} is loaded already");
        let mut program = Program::watch(name)?;
        let mut outcomes = load::refusals(&requests, &steps)?;
        if outcomes.is_empty() {
            outcomes = plan::run(&device, &steps, None);
        }
        drop(device);
        let is_own = |outcome: &Outcome| outcome.name() == name;
        let is_loaded = outcomes
            .iter()
            .any(|o| is_own(o) && o.status == Status::Loaded);
        let status = match is_loaded {
            true => program.follow(),
            false => explain(&outcomes),
        };
        for outcome in outcomes.iter().rev() {
            if !is_own(outcome) && outcome.status == Status::Loaded {
                // The kernel keeps one that something else has come to use.
                let _ = running::unload(outcome.name());
            }
        }
        let status = status?;
        let code = u8::try_from(status).ok().map(ExitCode::from);
        code.with_context(|| format!("{name} ended with status {status}"))
    }

    fn check_is_program(&self) -> Result<()> {
        let file = ModuleFile::read(&self.file);
        let has_main = file.and_then(|file| Ok(file.tables()?.globals().any(|name| name == MAIN)));
        // The load explains a file that cannot be read.
        ensure!(
            has_main.unwrap_or(true),
            "{} does not define rsloader_main; `rsloader load` loads an ordinary module",
            shown(&self.file)
        );
        Ok(())
    }
}

/// Says why the program was not loaded.
fn explain(outcomes: &[Outcome]) -> Result<i32> {
    let mut failures = outcomes.iter().filter(|outcome| !outcome.verdict.is_ok());
    failures.try_for_each(|outcome| outcome.write(&mut anstream::stderr()))?;
    Ok(1)
}

/// A program, watched from before it is loaded.
struct Program<'n> {
    name: &'n str,
    events: Events,
    log: Log,
    should_stop: Arc<AtomicBool>,
    status: Option<i32>,
}

impl<'n> Program<'n> {
    fn watch(name: &'n str) -> Result<Self> {
        let should_stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, should_stop.clone())?;
        }
        Ok(Self {
            name,
            events: Events::open()?,
            log: Log::from_now().context("cannot read /dev/kmsg")?,
            should_stop,
            status: None,
        })
    }

    /// Shows its log until it ends or is to stop, unloads it, and returns its status.
    fn follow(&mut self) -> Result<i32> {
        let mut followed = Ok(());
        while followed.is_ok() && self.status.is_none() && !self.should_stop.load(Ordering::Relaxed)
        {
            followed = self.relay(WAIT);
        }
        let removal = holders::unload(self.name)?;
        followed.and_then(|()| self.relay(NO_WAIT))?;
        if let Err(reasons) = removal
            && running::module(self.name)?.is_some()
        {
            bail!("{} stays loaded: {}", self.name, reasons.join("; "));
        }
        self.status
            .context("its status is among the events that were lost")
    }

    /// Waits for an event or a line of the log, takes all that there are, and prints the lines.
    fn relay(&mut self, mut wait: &Timespec) -> io::Result<()> {
        loop {
            let mut sources = [
                PollFd::new(&self.events, PollFlags::IN),
                PollFd::new(&self.log, PollFlags::IN),
            ];
            match poll(&mut sources, Some(wait)) {
                Ok(_) | Err(rustix::io::Errno::INTR) => wait = NO_WAIT,
                Err(errno) => return Err(errno.into()),
            }
            if sources[0].revents().is_empty() && !self.events.has_buffered() {
                break;
            }
            let event = self.events.next()?;
            if event.module.as_deref() == Some(self.name) {
                self.status = self.status.or(event.status);
            }
        }
        let mut lines = self.log.new_lines().filter(|line| !is_routine(line));
        lines.try_for_each(|line| writeln!(io::stdout(), "{line}"))
    }
}

/// Whether the loader logs this `line` when all goes well.
fn is_routine(line: &str) -> bool {
    let own = line
        .strip_prefix("rsloader: ")
        .and_then(|rest| rest.split_once(": "));
    let routine = ["loaded", "note: ", "ended "];
    own.is_some_and(|(_, text)| routine.iter().any(|word| text.starts_with(word)))
}
