// SPDX-License-Identifier: GPL-2.0

//! `rsloader load`.

use crate::device::Device;
use crate::output::{Format, shown};
use crate::plan::{self, Action, Outcome, Role, Status, Step};
use crate::running::{self, Sameness};
use crate::verdict::{Timing, Verdict, fault};
use crate::{file, params};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Load modules with their dependencies
///
/// Names and aliases are resolved, and modules start, in the order that modprobe gives. The
/// dependencies of a file may be among the other files, in its folder, or installed.
#[derive(clap::Args)]
pub struct Load {
    /// Modules, each followed by its parameters
    #[arg(required = true, value_name = "NAME|ALIAS|FILE|key=value")]
    words: Vec<OsString>,
    /// Print the modules in their order, and load nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Plan for the modules in this ROOT/lib/modules/RELEASE
    #[arg(short, long, value_name = "DIR", requires = "dry_run")]
    kernel: Option<PathBuf>,
    /// Mark what is loaded, so that `rsloader autoclean` unloads it once it is idle
    #[arg(short, long)]
    autoclean: bool,
    /// The most modules to unpack and verify at once [default: four for each CPU]
    #[arg(short, long)]
    jobs: Option<NonZero<u8>>,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    format: Format,
}

impl Load {
    pub fn run(self) -> Result<bool> {
        // While it is open, autoclean leaves alone what is found to be loaded.
        let device = (!self.dry_run).then(|| Device::open_marking(self.autoclean));
        let folder = match &self.kernel {
            Some(folder) => folder.canonicalize().with_context(|| shown(folder))?,
            None => running::modules_folder(),
        };
        let requests: Vec<_> = self
            .words
            .chunk_by(|_, word| params::is_param(word))
            .collect();
        let steps = plan::plan(&requests, false, &folder)?;
        ensure!(
            !steps.is_empty(),
            "modprobe.d blacklists every module of that alias"
        );
        let refusals = plan::refusals(&steps)?;
        if !refusals.is_empty() {
            print(refusals, self.timing, self.format)?;
            return Ok(false);
        }
        let Some(device) = device.transpose()? else {
            self.print_plan(&steps)?;
            return Ok(true);
        };
        let mut outcomes = plan::run(&device, &steps, self.jobs.map(|jobs| jobs.get().into()));
        steps
            .iter()
            .zip(&mut outcomes)
            .for_each(judge_if_loaded_before);
        plan::undo_needless(&steps, &mut outcomes);
        let mut results = steps.iter().zip(&outcomes);
        let is_ok = results.all(|(step, outcome)| {
            outcome.verdict.is_ok() || !(step.role == Role::Wanted || outcome.verdict.has_crashed)
        });
        print(outcomes, self.timing, self.format)?;
        Ok(is_ok)
    }

    fn print_plan(&self, plan: &[Step]) -> Result<()> {
        let (mut steps, mut text) = (Vec::new(), String::new());
        for step in plan {
            let name = &step.name;
            let (action, object) = match &step.action {
                Action::Insert(path) => ("load", shown(path)),
                Action::Install(command) => ("install", shown(command)),
                Action::Builtin => ("builtin", name.clone()),
                Action::Missing => ("missing", name.clone()),
            };
            let params = shown(OsStr::from_bytes(&step.params));
            text.extend([format!("{action} {object} {params}").trim_end(), "\n"]);
            steps.push(
                json!({"module": name, "action": action, "object": object, "params": params}),
            );
        }
        let json = json!({"steps": steps});
        Ok(self.format.print(&json, |out| write!(out, "{text}"))?)
    }
}

pub fn print(mut outcomes: Vec<Outcome>, timing: Timing, format: Format) -> Result<()> {
    for outcome in &mut outcomes {
        timing.apply(&mut outcome.verdict);
    }
    let json = HashMap::from([("modules", &outcomes)]);
    Ok(format.print(&json, |out| {
        outcomes.iter().try_for_each(|it| it.write(out))
    })?)
}

/// A module that is loaded already will do, unless it may be another build or has new parameters.
fn judge_if_loaded_before((step, outcome): (&Step, &mut Outcome)) {
    let (Status::AlreadyLoaded, Action::Insert(path), Role::Wanted) =
        (outcome.status, &step.action, step.role)
    else {
        return;
    };
    let fault = match file::with_tables(path, |file| Sameness::of(&step.name, file)) {
        Ok(build) if step.words.is_empty() && (!step.is_given || build.same == Some(true)) => {
            return outcome.verdict.notes.push(build.explanation);
        }
        Ok(Sameness { explanation, .. }) => {
            fault!(ALREADY_LOADED, "{} is loaded, and {explanation}", step.name)
        }
        Err(fault) => fault,
    };
    *outcome = Outcome::of(&step.name, Verdict::refusal(path, &fault));
}
