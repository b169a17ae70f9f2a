// SPDX-License-Identifier: GPL-2.0

//! Replacing loaded modules with new builds: all of them, or none.

use super::{Action, Outcome, Status, Step};
use crate::device::history::Record;
use crate::device::{Device, Job};
use crate::file;
use crate::output::complain;
use crate::running::{self, Loaded, holders};
use crate::verdict::{Verdict, fault};
use anyhow::Result;
use rsloader_link::base::fault::codes;
use rsloader_link::object::Force;
use std::collections::HashSet;

/// A loaded build that is to go.
struct Old {
    module: Loaded,
    /// How to put it back, if that can be done.
    job: Option<Job>,
}

/// Loads the files of `steps` in place of the modules of their names. `is_unchanged` says whether
/// the files are still those that were planned.
///
/// The result has an outcome for each step, and then one for each old build that had to be put back.
pub fn replace(
    device: &Device,
    steps: &[Step],
    is_unchanged: impl Fn() -> bool,
) -> Result<Vec<Outcome>> {
    let mut jobs = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        match check(device, step, steps, &is_unchanged)? {
            Ok(job) => jobs.push(job),
            Err(refusal) => return Ok(failure(steps, position, *refusal)),
        }
    }
    // The latest comes first, so each module comes before those that it imports from.
    let position = |name: &str| steps.iter().position(|step| step.name == name);
    let mut olds = Vec::new();
    for module in running::modules()? {
        let Some(at) = position(&module.name) else {
            continue;
        };
        let is_held = module.used_by.iter().any(|user| position(user).is_none())
            || module.references > Some(module.used_by.len() as i64);
        if is_held || module.permanent || module.state != "live" {
            let refusal = stays(&jobs[at], &module.name, holders::explain(&module)?);
            return Ok(failure(steps, at, refusal));
        }
        olds.push((at, Old::of(device, module)));
    }

    let (mut outcomes, mut unloaded) = (Vec::new(), Vec::new());
    for (at, old) in &olds {
        let name = &old.module.name;
        if let Err(reasons) = holders::unload(name)? {
            outcomes = failure(steps, *at, stays(&jobs[*at], name, reasons));
            break;
        }
        unloaded.push(old);
    }
    if outcomes.is_empty() {
        outcomes = load_all(device, steps, &jobs);
    }
    if outcomes.iter().all(|it| it.status == Status::Loaded) {
        for (at, _) in &olds {
            let note = "the old build was unloaded".to_owned();
            outcomes[*at].verdict.notes.push(note);
        }
    } else {
        roll_back(device, &mut outcomes, &unloaded)?;
    }
    Ok(outcomes)
}

/// Makes a private copy of the file of `step`, and has the kernel judge it.
fn check(
    device: &Device,
    step: &Step,
    steps: &[Step],
    is_unchanged: impl Fn() -> bool,
) -> Result<Result<Job, Box<Verdict>>> {
    let Action::Insert(path) = &step.action else {
        anyhow::bail!("{} has no file", step.name);
    };
    let refuse = |fault| Ok(Err(Box::new(Verdict::refusal(path, &fault))));
    let original = match Job::open(path, &step.params, Force::default()) {
        Ok(job) => job,
        Err(fault) => return refuse(fault),
    };
    // The kernel refuses a file that is too large or still open for writing, as it would no copy.
    let verdict = device.dry_run(&original);
    if !verdict.is_ok() && !is_mended_by(steps, &verdict)? {
        return Ok(Err(Box::new(verdict)));
    }
    let copy = match original.snapshot() {
        Ok(copy) => copy,
        Err(error) => return refuse(fault!(UNREADABLE, "cannot copy the file: {error}")),
    };
    let again = device.dry_run(&copy);
    if !is_unchanged() {
        let fault = fault!(UNREADABLE, "a file has changed during the check");
        let refusal = Verdict::refusal(path, &fault).with_fix("reload when the build has ended");
        return Ok(Err(Box::new(refusal)));
    }
    Ok(match again.errno == verdict.errno {
        true => Ok(copy),
        // LoadPin, IPE or IMA want the file itself, and then vouch for its bytes.
        false if again.has(&codes::POLICY_REFUSES_FILE) => Ok(original),
        false => Err(Box::new(again)),
    })
}

/// Whether a refusal may come only of judging a new build against the old builds of the others.
fn is_mended_by(steps: &[Step], refusal: &Verdict) -> Result<bool> {
    let among_modules = [
        &codes::UNKNOWN_SYMBOL,
        &codes::NOT_EXPORTED,
        &codes::SYMBOL_VERSION,
        &codes::DUPLICATE_EXPORT,
        &codes::GPL_ONLY,
        &codes::NAMESPACE,
    ];
    let is_such = |code: &str| among_modules.iter().any(|known| known.name == code);
    if steps.len() == 1 || !refusal.errors.iter().all(|reason| is_such(&reason.code)) {
        return Ok(false);
    }
    let (mut exports, mut imports) = (running::exports()?, HashSet::new());
    for step in steps {
        if let Action::Insert(path) = &step.action {
            // A file that is no module has a refusal of its own.
            let _ = file::with_tables(path, |file| {
                exports.extend(file.exports().into_iter().map(|export| export.name));
                imports.extend(
                    file.imports()
                        .filter(|_| *path == refusal.file)
                        .map(Vec::from),
                );
            });
        }
    }
    Ok(imports.is_subset(&exports))
}

impl Old {
    /// Says so at once if the `module` could not be put back.
    fn of(device: &Device, module: Loaded) -> Self {
        let record = Record::of(&module.name);
        let mut jobs = record.iter().flat_map(Record::jobs);
        let job = jobs.find(|job| device.dry_run(job).is_ok());
        let name = &module.name;
        match (&record, &job) {
            (None, _) => complain(format_args!(
                "rsloader: {name}: the command has no record of loading the old build, so it \
                 cannot keep its parameters, nor put it back if the new one fails"
            )),
            (_, None) => complain(format_args!(
                "rsloader: {name}: the old build's file has changed or is now refused, so it \
                 cannot be put back if the new one fails"
            )),
            _ => {}
        }
        Self { module, job }
    }
}

fn stays(job: &Job, name: &str, reasons: Vec<String>) -> Verdict {
    let fault = fault!(NAME_BUSY, "{name} will not unload: {}", reasons.join("; "));
    let fix = "free or unload what holds it, or give the files of the modules that use it too";
    Verdict::refusal(&job.path, &fault).with_fix(fix)
}

/// The outcomes if the step at `position` gets this `refusal`, and no other is tried.
fn failure(steps: &[Step], position: usize, refusal: Verdict) -> Vec<Outcome> {
    let failed = Outcome::of(&steps[position].name, refusal);
    let mut outcomes: Vec<_> = steps.iter().map(|s| Outcome::skipped(s, &failed)).collect();
    outcomes[position] = failed;
    outcomes
}

fn load_all(device: &Device, steps: &[Step], jobs: &[Job]) -> Vec<Outcome> {
    let mut outcomes = Vec::<Outcome>::new();
    for (step, job) in steps.iter().zip(jobs) {
        let outcome = match outcomes.iter().find(|it| !it.verdict.is_ok()) {
            Some(failed) => Outcome::skipped(step, failed),
            None => Outcome::of(&step.name, device.load(job)),
        };
        outcomes.push(outcome);
    }
    outcomes
}

/// Unloads the new builds among the `outcomes`, and loads the `unloaded` ones again.
fn roll_back(device: &Device, outcomes: &mut Vec<Outcome>, unloaded: &[&Old]) -> Result<()> {
    // After a crash its name stays taken, and it may hold locks.
    let has_crashed = outcomes.iter().any(|it| it.status == Status::Crashed);
    for outcome in outcomes.iter_mut().rev() {
        if outcome.status == Status::Loaded && !has_crashed {
            match holders::unload(outcome.name())? {
                Ok(()) => outcome.status = Status::UnloadedAgain,
                Err(reasons) => outcome.verdict.notes.extend(reasons),
            }
        }
    }
    for Old { module, job } in unloaded.iter().rev() {
        if let Some(job) = job.as_ref().filter(|_| !has_crashed) {
            let mut outcome = Outcome::of(&module.name, device.load(job));
            match outcome.status {
                Status::Loaded => outcome.status = Status::Restored,
                _ => outcome.verdict.notes.push("this is the old build".into()),
            }
            outcomes.push(outcome);
        } else if let Some(new) = outcomes.iter_mut().find(|it| it.name() == module.name) {
            let note = "the old build was unloaded, and cannot be put back";
            new.verdict.notes.push(note.to_owned());
        }
    }
    Ok(())
}
