// SPDX-License-Identifier: GPL-2.0

//! Taking the steps of a plan, as many at once as their order allows.

use super::queue::Queue;
use super::{Plan, Step};
use crate::device::Device;
use crate::kmod::Action;
use crate::output::{Progress, shown};
use crate::running;
use crate::verdict::{Verdict, fault};
use rsloader_link::base::fault::codes;
use rsloader_link::object::Force;
use serde::Serialize;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::OnceLock;

/// What became of a step.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Loaded,
    AlreadyLoaded,
    Builtin,
    /// Its install command succeeded.
    Installed,
    /// The loader refused it, and none of its code ran.
    Refused,
    /// It was linked, and its own init or install command failed.
    InitFailed,
    /// A module that it needs did not load.
    Skipped,
    /// It was loaded for a module that then failed.
    UnloadedAgain,
}

impl Status {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Loaded => "loaded",
            Self::AlreadyLoaded => "already loaded",
            Self::Builtin => "built into the kernel",
            Self::Installed => "its install command succeeded",
            Self::Refused => "refused",
            Self::InitFailed => "failed to start",
            Self::Skipped => "not tried",
            Self::UnloadedAgain => "unloaded again, since nothing needs it",
        }
    }
}

/// The result of a step.
#[derive(Serialize)]
pub struct Outcome {
    pub status: Status,
    #[serde(flatten)]
    pub verdict: Verdict,
}

impl Outcome {
    /// The outcome of the load of `name` that got this `verdict`.
    pub fn of(name: &str, mut verdict: Verdict) -> Self {
        verdict.module.get_or_insert_with(|| name.to_owned());
        let status = match verdict.is_ok() {
            true => Status::Loaded,
            false if verdict.has(&codes::INIT_FAILED) => Status::InitFailed,
            false => Status::Refused,
        };
        Self { status, verdict }
    }

    fn with_status(step: &Step, status: Status, mut verdict: Verdict) -> Self {
        if let Action::Insert(path) = &step.action {
            verdict.file.clone_from(path);
        }
        verdict.module = Some(step.name.clone());
        Self { status, verdict }
    }

    pub fn write(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        let name = self.verdict.module.as_deref().unwrap_or_default();
        self.verdict.write(out, name, self.status.describe())
    }
}

/// How to take steps.
pub struct Runner<'a> {
    pub device: &'a Device,
    pub force: Force,
    /// The most steps at once. With one, they are taken in the plan's order.
    pub jobs: usize,
    /// Called just before a module is loaded or a command is run.
    pub announce: &'a (dyn Fn(&Step) + Sync),
    /// `MODPROBE_OPTIONS` for install commands.
    pub install_options: &'a OsStr,
}

impl Runner<'_> {
    /// Takes all steps, and gives their outcomes in the plan's order.
    pub fn run(&self, plan: &Plan, progress: Option<&Progress>) -> Vec<Outcome> {
        let queue = Queue::new(plan, self.jobs > 1);
        let outcomes: Vec<_> = plan.steps.iter().map(|_| OnceLock::new()).collect();
        crate::parallel::on_threads(self.jobs.min(plan.steps.len()), || {
            while let Some(position) = queue.take() {
                let step = &plan.steps[position];
                let mut needed = step.needs.iter().filter_map(|&at| outcomes[at].get());
                let obstacle = needed.find(|outcome: &&Outcome| !outcome.verdict.is_ok());
                outcomes[position].get_or_init(|| self.take(step, obstacle));
                queue.finish(position);
                progress.inspect(|progress| progress.advance());
            }
        });
        outcomes
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect()
    }

    fn take(&self, step: &Step, obstacle: Option<&Outcome>) -> Outcome {
        let plain = |status| Outcome::with_status(step, status, Verdict::default());
        let already_loaded = || {
            let mut outcome = plain(Status::AlreadyLoaded);
            if let Some(Err(error)) = step.is_wanted.then(|| self.device.keep(&step.name)) {
                let note = format!("a mark for autoclean cannot be taken off it: {error}");
                outcome.verdict.notes.push(note);
            }
            outcome
        };
        match (&step.action, obstacle) {
            (Action::Builtin, _) => plain(Status::Builtin),
            _ if running::is_live(&step.name) => already_loaded(),
            (_, Some(Outcome { verdict, .. })) => {
                let needed = verdict.module.as_deref().unwrap_or_default();
                let mut skipped = plain(Status::Skipped);
                skipped.verdict.errno = verdict.errno;
                skipped
                    .verdict
                    .notes
                    .push(format!("it needs {needed}, which did not load"));
                skipped
            }
            (Action::Insert(path), None) => {
                (self.announce)(step);
                match self.device.load(path, &step.params, self.force) {
                    // Another process was faster. Any other EEXIST is a failure.
                    verdict if verdict.has(&codes::ALREADY_LOADED) => already_loaded(),
                    verdict => Outcome::of(&step.name, verdict),
                }
            }
            (Action::Install(command), None) => {
                (self.announce)(step);
                self.install(step, command)
            }
        }
    }

    /// Runs an install command as modprobe.d(5) says.
    fn install(&self, step: &Step, command: &OsStr) -> Outcome {
        let params = String::from_utf8_lossy(&step.params);
        let command = match command.to_str() {
            Some(text) => text.replace("$CMDLINE_OPTS", &params).into_bytes(),
            None => command.as_bytes().to_vec(),
        };
        let command = OsStr::from_bytes(&command);
        let mut shell = Command::new("/bin/sh");
        shell
            .arg("-c")
            .arg(command)
            .env("MODPROBE_MODULE", &step.name);
        let status = shell.env("MODPROBE_OPTIONS", self.install_options).status();
        let failure = match status {
            Ok(status) if status.success() => {
                return Outcome::with_status(step, Status::Installed, Verdict::default());
            }
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        let mut verdict = Verdict::default();
        let command = shown(command);
        verdict.refuse(&fault!(
            INIT_FAILED,
            "its install command `{command}` failed: {failure}"
        ));
        verdict.errors[0].fix = "see the module's install line in modprobe.d".to_owned();
        Outcome::with_status(step, Status::InitFailed, verdict)
    }
}
