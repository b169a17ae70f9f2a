// SPDX-License-Identifier: GPL-2.0

//! `rsloader run`.

use crate::device::{Device, Events};
use crate::file;
use crate::output::shown;
use crate::plan::{self, Status};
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
const WAIT: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 200_000_000,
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
        let has_main = file::with_tables(&self.file, |it| it.globals().any(|name| name == MAIN));
        // The load explains a file that cannot be read.
        ensure!(
            has_main.unwrap_or(true),
            "{} does not define rsloader_main; `rsloader load` loads an ordinary module",
            shown(&self.file)
        );
        let request = [vec![self.file.into()], self.params].concat();
        let device = Device::open()?;
        let steps = plan::plan(&[&request], true, &running::modules_folder())?;
        let name = &steps
            .iter()
            .find(|it| it.is_given)
            .context("it has no step")?
            .name;
        ensure!(running::module(name)?.is_none(), "{name} is loaded already");
        let mut program = Program::watch(name)?;
        let mut outcomes = plan::refusals(&steps)?;
        if outcomes.is_empty() {
            outcomes = plan::run(&device, &steps, None);
        }
        drop(device);
        let loaded = outcomes.iter().filter(|it| it.status == Status::Loaded);
        let (own, dependencies): (Vec<_>, _) = loaded.partition(|it| it.name() == name);
        let status = if own.is_empty() {
            for failure in outcomes.iter().filter(|it| !it.verdict.is_ok()) {
                let _ = failure.write(&mut anstream::stderr());
            }
            Ok(1)
        } else {
            program.follow()
        };
        for dependency in dependencies.iter().rev() {
            // The kernel keeps one that something else has come to use.
            let _ = running::unload(dependency.name());
        }
        let status = status?;
        let code = u8::try_from(status).ok().map(ExitCode::from);
        code.with_context(|| format!("{name} ended with status {status}"))
    }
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
        followed.and_then(|()| self.relay(Timespec::default()))?;
        if let Err(reasons) = removal
            && running::module(self.name)?.is_some()
        {
            bail!("{} stays loaded: {}", self.name, reasons.join("; "));
        }
        self.status
            .context("its status is among the events that were lost")
    }

    /// Waits for an event or a line of the log, takes all that there are, and prints the lines.
    fn relay(&mut self, mut wait: Timespec) -> io::Result<()> {
        loop {
            let mut sources = [
                PollFd::new(&self.events, PollFlags::IN),
                PollFd::new(&self.log, PollFlags::IN),
            ];
            match poll(&mut sources, Some(&wait)) {
                Ok(_) | Err(rustix::io::Errno::INTR) => wait = Timespec::default(),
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
