// SPDX-License-Identifier: GPL-2.0

//! `rsloader reload`.

use super::load;
use crate::device::Device;
use crate::device::history::Record;
use crate::file::{self, Stamp};
use crate::output::{Format, complain, shown};
use crate::plan::{self, Action, Outcome, Role, Status, Step};
use crate::verdict::Timing;
use crate::{params, running};
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::collections::{HashMap, HashSet};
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
        let is_param = |_: &_, word: &OsString| params::is_param(word) || !file::is_path(word);
        let requests: Vec<_> = self.words.chunk_by(is_param).collect();
        let files: Vec<_> = requests.iter().map(|it| Path::new(&it[0])).collect();
        loop {
            let tried = stamps(&files);
            may_stop.store(false, Ordering::SeqCst);
            let outcomes = self.once(&requests, || stamps(&files) == tried);
            let is_signalled = may_stop.swap(true, Ordering::SeqCst);
            let (outcomes, is_ok) = outcomes?;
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

    /// The outcomes, and whether all the new builds are loaded.
    fn once(
        &self,
        requests: &[&[OsString]],
        is_unchanged: impl Fn() -> bool,
    ) -> Result<(Vec<Outcome>, bool)> {
        let device = Device::open()?;
        let mut steps = plan::plan(requests, true, &running::modules_folder())?;
        let mut outcomes = plan::refusals(&steps)?;
        let mut replaced = take_replaced(&mut steps);
        let mut before = HashMap::new();
        for step in &mut replaced {
            before.extend(running::instance(&step.name).map(|it| (step.name.clone(), it)));
            if !self.reset_params
                && step.words.is_empty()
                && let Some(last) = Record::of(&step.name)
            {
                step.params = last.params;
            }
        }
        let mut is_ok = false;
        if outcomes.is_empty() {
            outcomes = plan::run(&device, &steps, None);
            if outcomes.iter().all(|it| it.status != Status::Crashed) {
                let own = plan::replace(&device, &replaced, is_unchanged)?;
                is_ok = own.iter().all(|it| it.status == Status::Loaded);
                outcomes.extend(own);
            }
            steps.extend(replaced);
            plan::undo_needless(&steps, &mut outcomes);
        }
        outcomes.retain(|outcome| outcome.status != Status::AlreadyLoaded);
        for outcome in &mut outcomes {
            let name = outcome.name();
            if running::instance(name).is_ok_and(|now| before.get(name) == Some(&now)) {
                outcome
                    .verdict
                    .notes
                    .push("the old build stays loaded".into());
            }
        }
        Ok((outcomes, is_ok))
    }
}

/// Takes out the wanted modules and their users. The other `steps` can be taken beforehand.
fn take_replaced(steps: &mut Vec<Step>) -> Vec<Step> {
    let mut names = HashSet::new();
    let is_replaced = |step: &mut Step| {
        let is_user = matches!(step.action, Action::Insert(_))
            && step.needs.iter().any(|name| names.contains(name))
            && !running::is_live(&step.name);
        (step.role == Role::Wanted || is_user) && names.insert(step.name.clone())
    };
    steps.extract_if(.., is_replaced).collect()
}

fn stamps(files: &[&Path]) -> Vec<Stamp> {
    files.iter().map(|it| Stamp::of(it.metadata())).collect()
}

/// Returns once the `files` differ from what was `tried`, and have been left alone for a while.
fn wait_for_others(files: &[&Path], tried: &[Stamp]) {
    let mut seen = tried.to_vec();
    loop {
        std::thread::sleep(POLL);
        let before = std::mem::replace(&mut seen, stamps(files));
        if seen.iter().all(|stamp| stamp.exists()) && seen != tried && seen == before {
            return;
        }
    }
}
