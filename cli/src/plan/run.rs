// SPDX-License-Identifier: GPL-2.0

//! Taking the steps of a plan.
//!
//! Modules are linked and started one by one, so that a plan always has the same result. Most of
//! the time goes into unpacking and signatures, which is done for the next few modules meanwhile.

use super::{Action, Outcome, Role, Status, Step};
use crate::device::{Device, Job, Load};
use crate::output::{Progress, shown};
use crate::running;
use crate::verdict::{Verdict, fault};
use rsloader_link::base::fault::codes;
use rsloader_link::object::Force;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

/// Takes all `steps`, with at most `jobs` of them under way, and gives the outcome of each.
pub fn run(device: &Device, steps: &[Step], jobs: Option<usize>) -> Vec<Outcome> {
    // More than there are CPUs, so that they have work while a large module has its turn.
    let jobs = jobs.unwrap_or_else(|| 4 * crate::parallel::cpus());
    let progress = Progress::new("loading", steps.len());
    let mut runner = Runner {
        device,
        waiting: HashMap::new(),
        outcomes: Vec::new(),
        failures: HashMap::new(),
    };
    let mut last_begun = 0;
    for (position, step) in steps.iter().enumerate() {
        // An install command may change the files that come after it.
        let ahead = steps.iter().enumerate().skip(position).take(jobs);
        let ahead = ahead.take_while(|(_, step)| !matches!(step.action, Action::Install(_)));
        for (later, step) in ahead.skip(1) {
            if later > last_begun {
                runner.begin(step);
                last_begun = later;
            }
        }
        let outcome = runner.take(step);
        if !outcome.verdict.is_ok() {
            runner.failures.insert(&step.name, position);
        }
        runner.outcomes.push(outcome);
        progress.advance();
    }
    runner.outcomes
}

struct Runner<'a> {
    device: &'a Device,
    /// The loads that have begun and wait for their turn.
    waiting: HashMap<&'a str, Load>,
    outcomes: Vec<Outcome>,
    /// The position of each module that did not load.
    failures: HashMap<&'a str, usize>,
}

impl<'a> Runner<'a> {
    fn begin(&mut self, step: &'a Step) {
        if let Action::Insert(path) = &step.action
            && self.obstacle(step).is_none()
            && !running::is_live(&step.name)
            && let Ok(job) = Job::open(path, &step.params, Force::default())
            && let Ok(load) = self.device.begin(job)
        {
            self.waiting.insert(&step.name, load);
        }
    }

    /// The failure that keeps `step` from being tried.
    fn obstacle(&self, step: &Step) -> Option<&Outcome> {
        let first_failure = |names: &[String]| {
            let position = names.iter().find_map(|name| self.failures.get(&**name))?;
            self.outcomes.get(*position)
        };
        // A module that has crashed may hold locks that the next one would wait for.
        let mut failures = self.failures.values().map(|&at| &self.outcomes[at]);
        let crash = failures.find(|outcome| outcome.status == Status::Crashed);
        crash.or_else(|| first_failure(&step.needs)).or_else(|| {
            let ends = step.requests.iter().map(|required| first_failure(required));
            ends.collect::<Option<Vec<_>>>()?.pop()
        })
    }

    fn take(&mut self, step: &Step) -> Outcome {
        let begun = self.waiting.remove(&*step.name);
        let verdict = match (&step.action, self.obstacle(step)) {
            (Action::Builtin, _) => return Outcome::plain(step, Status::Builtin),
            _ if running::is_live(&step.name) => return self.already_loaded(step),
            (_, Some(failed)) => return Outcome::skipped(step, failed),
            (Action::Insert(path), None) => self.insert(path, &step.params, begun),
            (Action::Install(command), None) => {
                match install(&step.name, command, &step.params, "".as_ref()) {
                    verdict if verdict.is_ok() => return Outcome::plain(step, Status::Installed),
                    verdict => verdict,
                }
            }
            (Action::Missing, None) => {
                let name = &step.name;
                let fault = fault!(
                    NO_SUCH_MODULE,
                    "an alias stands for {name}, which is no module"
                );
                Verdict::refusal("".as_ref(), &fault).with_fix("see the alias lines in modprobe.d")
            }
        };
        // Another process was faster. Any other EEXIST is a failure.
        match verdict.has(&codes::ALREADY_LOADED) {
            true => self.already_loaded(step),
            false => Outcome::of(&step.name, verdict),
        }
    }

    fn insert(&mut self, path: &Path, params: &[u8], begun: Option<Load>) -> Verdict {
        if let Some(verdict) = begun.map(Load::finish) {
            // It may yet load alone: the others hold memory, a signal may have cost it its turn,
            // and an older rsloader.ko knows no turns.
            let passing = [
                &codes::OUT_OF_MEMORY,
                &codes::INTERRUPTED,
                &codes::BAD_REQUEST,
            ];
            if !passing.iter().any(|code| verdict.has(code)) {
                return verdict;
            }
            self.waiting.clear();
        }
        self.device.load_path(path, params, Force::default())
    }

    fn already_loaded(&self, step: &Step) -> Outcome {
        let mut outcome = Outcome::plain(step, Status::AlreadyLoaded);
        if step.role == Role::Wanted
            && let Err(error) = self.device.keep(&step.name)
        {
            let note = format!("a mark for autoclean cannot be taken off it: {error}");
            outcome.verdict.notes.push(note);
        }
        outcome
    }
}

/// Runs the install `command` of the module `name` as modprobe.d(5) says, with `options` for any
/// modprobe that it runs.
pub fn install(name: &str, command: &OsStr, params: &[u8], options: &OsStr) -> Verdict {
    const VARIABLE: &[u8] = b"$CMDLINE_OPTS";
    let (mut script, mut rest) = (Vec::new(), command.as_bytes());
    while let Some(at) = rest.windows(VARIABLE.len()).position(|it| it == VARIABLE) {
        script.extend([&rest[..at], params].concat());
        rest = &rest[at + VARIABLE.len()..];
    }
    script.extend(rest);
    let script = OsStr::from_bytes(&script);
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(script).env("MODPROBE_MODULE", name);
    if !options.is_empty() {
        shell.env("MODPROBE_OPTIONS", options);
    }
    let failure = match shell.status() {
        Ok(status) if status.success() => return Verdict::default(),
        status => status.map_or_else(|error| error.to_string(), |status| status.to_string()),
    };
    let script = shown(script);
    let fault = fault!(
        INIT_FAILED,
        "its install command `{script}` failed: {failure}"
    );
    Verdict::refusal("".as_ref(), &fault).with_fix("see the module's install line in modprobe.d")
}

/// Unloads the dependencies that were just loaded only for modules that then failed.
pub fn undo_needless(steps: &[Step], outcomes: &mut [Outcome]) {
    if outcomes.iter().any(|it| it.status == Status::Crashed) {
        return;
    }
    let mut suspects = HashSet::new();
    for (step, outcome) in steps.iter().zip(outcomes).rev() {
        // The kernel keeps one that something else has come to use.
        if suspects.contains(&step.name)
            && step.role != Role::Wanted
            && outcome.status == Status::Loaded
            && running::unload(&step.name).is_ok()
        {
            outcome.status = Status::UnloadedAgain;
        }
        if !outcome.verdict.is_ok() || outcome.status == Status::UnloadedAgain {
            suspects.extend(&step.needs);
        }
    }
}
