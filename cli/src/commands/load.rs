// SPDX-License-Identifier: GPL-2.0

//! `rsloader load`.

use crate::device::Device;
use crate::file::ModuleFile;
use crate::kmod::{Action, Kmod};
use crate::output::{Format, shown};
use crate::params;
use crate::plan::{self, Outcome, Request, Status, Step};
use crate::running::{self, Sameness};
use crate::verdict::{Timing, Verdict, fault};
use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use std::ffi::{OsStr, OsString};
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Load modules with their dependencies
///
/// Names and aliases are resolved, and modules start, in the order that modprobe gives. The dependencies of a file may be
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
        let mut requests = Request::group(&self.words);
        let steps = plan::plan(&mut requests, &Kmod::open(&folder, &[])?)?;
        ensure!(
            !steps.is_empty(),
            "modprobe.d blacklists every module of that alias"
        );
        let refusals = refusals(&requests, &steps)?;
        if !refusals.is_empty() {
            print(refusals, self.timing, self.format)?;
            return Ok(false);
        }
        let Some(device) = device.transpose()? else {
            self.print_plan(&steps)?;
            return Ok(true);
        };
        let mut outcomes = plan::run(&device, &steps, self.jobs.map(|jobs| jobs.get().into()));
        judge_those_loaded_before(&requests, &steps, &mut outcomes);
        plan::undo_needless(&steps, &mut outcomes);
        let mut results = steps.iter().zip(&outcomes);
        let is_ok = results.all(|(step, outcome)| {
            outcome.verdict.is_ok() || !(step.is_wanted || outcome.verdict.has_crashed)
        });
        print(outcomes, self.timing, self.format)?;
        Ok(is_ok)
    }

    fn print_plan(&self, plan: &[Step]) -> Result<()> {
        let describe = |step: &Step| {
            let (action, object) = match &step.action {
                Action::Insert(path) => ("load", shown(path)),
                Action::Install(command) => ("install", shown(command)),
                Action::Builtin => ("builtin", step.name.clone()),
                Action::Missing => ("missing", step.name.clone()),
            };
            (action, object, shown(OsStr::from_bytes(&step.params)))
        };
        let steps = plan.iter().map(|step| {
            let (action, object, params) = describe(step);
            json!({"module": step.name, "action": action, "object": object, "params": params})
        });
        let json = json!({"steps": steps.collect::<Vec<_>>()});
        self.format.print(&json, |out| {
            for (action, object, params) in plan.iter().map(describe) {
                writeln!(out, "{}", format!("{action} {object} {params}").trim_end())?;
            }
            Ok(())
        })?;
        Ok(())
    }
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
pub fn refusals(requests: &[Request], steps: &[Step]) -> Result<Vec<Outcome>> {
    let mut refusals = Vec::new();
    for request in requests.iter().filter(|it| it.is_particular()) {
        for name in &request.modules {
            let step = steps.iter().find(|step| step.name == *name);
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
fn judge_those_loaded_before(requests: &[Request], steps: &[Step], outcomes: &mut [Outcome]) {
    for (step, outcome) in steps.iter().zip(outcomes) {
        let (Status::AlreadyLoaded, Action::Insert(path), true) =
            (outcome.status, &step.action, step.is_wanted)
        else {
            continue;
        };
        let file = ModuleFile::read(path);
        let sameness = file.and_then(|file| Ok(Sameness::of(&step.name, &file.tables()?)));
        let request = requests
            .iter()
            .find(|request| request.is_particular() && request.modules.contains(&step.name));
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
