// SPDX-License-Identifier: GPL-2.0

//! What became of a step.

use super::{Action, Step};
use crate::verdict::Verdict;
use rsloader_link::base::fault::codes;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Loaded,
    AlreadyLoaded,
    Builtin,
    /// Its install command succeeded.
    Installed,
    /// The loader refused it, and its init did not run.
    Refused,
    /// It was linked, and its own init or install command failed.
    InitFailed,
    /// The kernel oopsed while it loaded it.
    Crashed,
    /// It was not tried, since another module did not load.
    Skipped,
    /// It was loaded for a module that then failed.
    UnloadedAgain,
    /// An old build was loaded again after a reload had failed.
    Restored,
}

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
            false if verdict.has_crashed => Status::Crashed,
            false if verdict.has(&codes::INIT_FAILED) => Status::InitFailed,
            false => Status::Refused,
        };
        Self { status, verdict }
    }

    /// That of a `step` that was not put to the loader.
    pub(super) fn plain(step: &Step, status: Status) -> Self {
        let mut verdict = match &step.action {
            Action::Insert(path) => Verdict::new(path),
            _ => Verdict::default(),
        };
        verdict.module = Some(step.name.clone());
        Self { status, verdict }
    }

    /// That of a `step` that is not tried because of the `failed` one.
    pub(super) fn skipped(step: &Step, failed: &Self) -> Self {
        let mut skipped = Self::plain(step, Status::Skipped);
        let name = failed.name();
        skipped.verdict.errno = failed.verdict.errno;
        skipped.verdict.notes.push(match failed.status {
            Status::Crashed => format!("nothing more is loaded, since {name} has crashed"),
            _ if step.needs.iter().any(|needed| needed == name) => {
                format!("it needs {name}, which did not load")
            }
            _ => format!("it was to be loaded together with {name}, which did not load"),
        });
        skipped
    }

    pub fn name(&self) -> &str {
        self.verdict.module.as_deref().unwrap_or("?")
    }

    pub fn write(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        let status = match self.status {
            Status::Loaded => "loaded",
            Status::AlreadyLoaded => "already loaded",
            Status::Builtin => "built into the kernel",
            Status::Installed => "its install command succeeded",
            Status::Refused => "refused",
            Status::InitFailed => "failed to start",
            Status::Crashed => "crashed",
            Status::Skipped => "not tried",
            Status::UnloadedAgain => "unloaded again",
            Status::Restored => "the old build is back, with its old parameters",
        };
        self.verdict.write(out, self.name(), status)
    }
}
