// SPDX-License-Identifier: GPL-2.0

//! `rsloader load`.

use crate::device::Device;
use crate::file::ModuleFile;
use crate::kmod::{Action, Kmod};
use crate::output::{Format, Progress, shown};
use crate::plan::{Outcome, Plan, Request, Runner, Status, Step};
use crate::running::{self, Sameness};
use crate::verdict::{Timing, Verdict, fault};
use crate::{parallel, params};
use anyhow::{Result, bail, ensure};
use rsloader_link::object::Force;
use serde_json::json;
use std::ffi::{OsStr, OsString};
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Load modules with their dependencies, several at once
///
/// Names and aliases are resolved as modprobe resolves them. The dependencies of a file may be
/// among the other files, in its folder, or installed.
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
    /// The most modules to load at once [default: twice the number of CPUs]
    #[arg(short, long)]
    jobs: Option<NonZero<u8>>,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    format: Format,
}

impl Load {
    pub fn run(self) -> Result<bool> {
        let kmod = self
            .kernel
            .as_deref()
            .map_or_else(|| Ok(Kmod::default()), Kmod::of_folder)?;
        let mut requests = Request::group(&self.words);
        let plan = Plan::of(&mut requests, &kmod)?;
        ensure!(
            !plan.steps.is_empty(),
            "modprobe.d blacklists every module of that alias"
        );
        let refusals = refusals(&requests, &plan)?;
        if !refusals.is_empty() {
            print(refusals, self.timing, self.format)?;
            return Ok(false);
        }
        if self.dry_run {
            self.print_plan(&plan)?;
            return Ok(true);
        }
        let mut outcomes = load(&Device::open_marking(self.autoclean)?, &plan, self.jobs);
        judge_those_loaded_before(&requests, &plan, &mut outcomes);
        undo_needless(&plan, &mut outcomes);
        let mut results = plan.steps.iter().zip(&outcomes);
        let is_ok = results.all(|(step, outcome)| !step.is_wanted || outcome.verdict.is_ok());
        print(outcomes, self.timing, self.format)?;
        Ok(is_ok)
    }

    fn print_plan(&self, plan: &Plan) -> Result<()> {
        let describe = |step: &Step| {
            let (action, object) = match &step.action {
                Action::Insert(path) => ("load", shown(path)),
                Action::Install(command) => ("install", shown(command)),
                Action::Builtin => ("builtin", step.name.clone()),
            };
            (action, object, shown(OsStr::from_bytes(&step.params)))
        };
        let steps = plan.steps.iter().map(|step| {
            let (action, object, params) = describe(step);
            json!({"module": step.name, "action": action, "object": object, "params": params})
        });
        self.format
            .print(&json!({"steps": steps.collect::<Vec<_>>()}), |out| {
                plan.steps
                    .iter()
                    .map(describe)
                    .try_for_each(|(action, object, params)| {
                        writeln!(out, "{}", format!("{action} {object} {params}").trim_end())
                    })
            })?;
        Ok(())
    }
}

/// Takes the steps of `plan`, at most `jobs` at once.
pub fn load(device: &Device, plan: &Plan, jobs: Option<NonZero<u8>>) -> Vec<Outcome> {
    let runner = Runner {
        device,
        force: Force::default(),
        // A load also sleeps: for the disk, for RCU, and in its init function.
        jobs: jobs.map_or(2 * parallel::cpus(), |jobs| jobs.get().into()),
        announce: &|_| (),
        install_options: "".as_ref(),
    };
    runner.run(plan, Some(&Progress::new("loading", plan.steps.len())))
}

pub fn print(mut outcomes: Vec<Outcome>, timing: Timing, format: Format) -> Result<()> {
    #[derive(serde::Serialize)]
    struct Modules<'a> {
        modules: &'a [Outcome],
    }
    outcomes
        .iter_mut()
        .for_each(|outcome| timing.apply(&mut outcome.verdict));
    let modules = &outcomes;
    Ok(format.print(&Modules { modules }, |out| {
        modules.iter().try_for_each(|o| o.write(out))
    })?)
}

/// What is known to be wrong before anything is loaded: unreadable files and bad parameters.
pub fn refusals(requests: &[Request], plan: &Plan) -> Result<Vec<Outcome>> {
    let mut refusals = Vec::new();
    for request in requests {
        for name in &request.modules {
            let step = plan.position(name).map(|at| &plan.steps[at]);
            let path = match step.map(|step| &step.action) {
                Some(Action::Insert(path)) => path,
                Some(Action::Builtin) => {
                    bail!("{name} is built into the kernel, so its parameters are set at boot")
                }
                _ => continue,
            };
            let faults = match &request.params[..] {
                [] => crate::file::open(path).err().into_iter().collect(),
                words => ModuleFile::read(path)
                    .and_then(|file| Ok(params::check(words, &file.tables()?.params())))
                    .unwrap_or_else(|fault| vec![fault]),
            };
            let mut verdict = Verdict::new(path);
            faults.iter().for_each(|fault| verdict.refuse(fault));
            refusals.extend((!verdict.is_ok()).then(|| Outcome::of(name, verdict)));
        }
    }
    Ok(refusals)
}

/// A module that is loaded already will do, unless it may be another build or has new parameters.
fn judge_those_loaded_before(requests: &[Request], plan: &Plan, outcomes: &mut [Outcome]) {
    for (step, outcome) in plan.steps.iter().zip(outcomes) {
        let (Status::AlreadyLoaded, Action::Insert(path), true) =
            (outcome.status, &step.action, step.is_wanted)
        else {
            continue;
        };
        let file = ModuleFile::read(path);
        let sameness = file.and_then(|file| Ok(Sameness::of(&step.name, &file.tables()?)));
        let request = requests
            .iter()
            .find(|request| request.modules.contains(&step.name));
        let fault = match sameness {
            Err(fault) => fault,
            Ok(Sameness { same, explanation }) => match request {
                Some(request) if !request.params.is_empty() || same != Some(true) => {
                    fault!(ALREADY_LOADED, "{} is loaded, and {explanation}", step.name)
                }
                _ => {
                    outcome.verdict.notes.push(explanation);
                    continue;
                }
            },
        };
        *outcome = Outcome::of(&step.name, Verdict::refusal(path, &fault));
    }
}

/// Unloads the dependencies that were just loaded only for modules that then failed.
pub fn undo_needless(plan: &Plan, outcomes: &mut [Outcome]) {
    let mut is_suspect = vec![false; plan.steps.len()];
    for (position, step) in plan.steps.iter().enumerate().rev() {
        let outcome = &mut outcomes[position];
        let is_needless =
            is_suspect[position] && !step.is_wanted && outcome.status == Status::Loaded;
        // The kernel keeps one that something else has come to use.
        if is_needless && running::unload(&step.name).is_ok() {
            outcome.status = Status::UnloadedAgain;
        }
        if !outcome.verdict.is_ok() || outcome.status == Status::UnloadedAgain {
            step.needs
                .iter()
                .for_each(|&needed| is_suspect[needed] = true);
        }
    }
}
