// SPDX-License-Identifier: GPL-2.0

//! `rsloader reload`.

use super::load;
use crate::device::Device;
use crate::device::history::Record;
use crate::file::Stamp;
use crate::kmod::{Action, Kmod};
use crate::output::{Format, complain, shown};
use crate::plan::{self, Outcome, Request, Status, Step};
use crate::running;
use crate::verdict::Timing;
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Files are polled, since inotify misses what a host writes to a folder that it shares.
const POLL: Duration = Duration::from_millis(250);

/// Replace loaded modules with new builds, and put the old ones back if that fails
///
/// A module keeps the parameters of its last load unless new ones follow its file.
#[derive(clap::Args)]
pub struct Reload {
    /// Files, in any order, each followed by its parameters
    #[arg(required = true, value_name = "FILE|key=value")]
    words: Vec<OsString>,
    /// Do not keep the parameters of the last load
    #[arg(long)]
    reset_params: bool,
    /// Stay, and reload each time that a file is built again
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    format: Format,
}

impl Reload {
    pub fn run(self) -> Result<bool> {
        // A first signal lets a reload come to its end. A second, or one between reloads, does not.
        let may_stop = Arc::new(AtomicBool::new(true));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register_conditional_default(signal, may_stop.clone())?;
            signal_hook::flag::register(signal, may_stop.clone())?;
        }
        let mut requests = Request::group_files(&self.words);
        let files: Vec<_> = requests.iter().map(|it| it.what.clone()).collect();
        loop {
            let tried = stamps(&files);
            may_stop.store(false, Ordering::SeqCst);
            let outcomes = self.once(&mut requests, || stamps(&files) == tried);
            let is_signalled = may_stop.swap(true, Ordering::SeqCst);
            let outcomes = outcomes?;
            let is_loaded = |name: &str| {
                let mut own = outcomes.iter().filter(|outcome| outcome.name() == name);
                own.any(|outcome| outcome.status == Status::Loaded)
            };
            let is_ok = requests.iter().all(|it| is_loaded(&it.modules[0]));
            let has_crashed = outcomes.iter().any(|it| it.status == Status::Crashed);
            load::print(outcomes, self.timing, self.format)?;
            if !self.watch || is_signalled || has_crashed {
                return Ok(is_ok);
            }
            let names: Vec<_> = files.iter().map(shown).collect();
            complain(format_args!("rsloader: watching {}", names.join(", ")));
            wait_for_others(&files, &tried);
        }
    }

    fn once(
        &self,
        requests: &mut [Request],
        is_unchanged: impl Fn() -> bool,
    ) -> Result<Vec<Outcome>> {
        let device = Device::open()?;
        let steps = plan::plan(requests, &Kmod::of_running_kernel()?)?;
        let instance = |request: &Request| running::instance(&request.modules[0]).ok();
        let before: Vec<_> = requests.iter().map(instance).collect();
        let mut outcomes = load::refusals(requests, &steps)?;
        if outcomes.is_empty() {
            let (mut steps, mut replaced) = split(steps);
            for step in &mut replaced {
                let mut own = requests.iter().filter(|it| it.modules[0] == step.name);
                if !self.reset_params
                    && own.all(|request| request.params.is_empty())
                    && let Some(last) = Record::of(&step.name)
                {
                    step.params = last.params;
                }
            }
            outcomes = plan::run(&device, &steps, None);
            if outcomes.iter().all(|it| it.status != Status::Crashed) {
                outcomes.extend(plan::replace(&device, &replaced, is_unchanged)?);
            }
            steps.extend(replaced);
            plan::undo_needless(&steps, &mut outcomes);
        }
        for (request, before) in requests.iter().zip(before) {
            if before.is_some()
                && before == instance(request)
                && let Some(own) = outcomes
                    .iter_mut()
                    .find(|it| it.name() == request.modules[0])
            {
                own.verdict.notes.push("the old build stays loaded".into());
            }
        }
        outcomes.retain(|outcome| outcome.status != Status::AlreadyLoaded);
        Ok(outcomes)
    }
}

/// Parts the dependencies that can be loaded beforehand from the wanted modules and their users.
fn split(mut steps: Vec<Step>) -> (Vec<Step>, Vec<Step>) {
    let mut names = HashSet::new();
    let is_replaced = |step: &mut Step| {
        let is_user = matches!(step.action, Action::Insert(_))
            && step.needs.iter().any(|name| names.contains(name))
            && !running::is_live(&step.name);
        (step.is_wanted || is_user) && names.insert(step.name.clone())
    };
    let replaced = steps.extract_if(.., is_replaced).collect();
    (steps, replaced)
}

fn stamps(files: &[OsString]) -> Vec<Stamp> {
    let stamp = |path| Stamp::of(Path::new(path).metadata());
    files.iter().map(stamp).collect()
}

/// Returns once the `files` differ from what was `tried`, and have been left alone for a while.
fn wait_for_others(files: &[OsString], tried: &[Stamp]) {
    let mut seen = tried.to_vec();
    loop {
        std::thread::sleep(POLL);
        let before = std::mem::replace(&mut seen, stamps(files));
        if seen.iter().all(|stamp| stamp.exists()) && seen != tried && seen == before {
            return;
        }
    }
}
