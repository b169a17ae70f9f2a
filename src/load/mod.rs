// SPDX-License-Identifier: GPL-2.0

//! The order of a load. Each step's value undoes that step when it is dropped.

#![forbid(unsafe_code)]

mod attempt;
pub(crate) mod gates;
mod init;
mod log;
mod map;
mod mark;
mod neighbours;
mod read;
mod turn;
pub(crate) mod unpack;

pub(crate) use attempt::Attempt;
pub(crate) use init::{crashed, initialise, Runner};
pub(crate) use log::{log, Level};
pub(crate) use mark::Mark;
pub(crate) use read::read;
pub(crate) use turn::Turn;

use crate::base::prelude::*;
use crate::kernel::module::{Admitted, Claim, Linked, Ready, Unformed, Wait};
use crate::kernel::sys::task::checkpoint;
use crate::kernel::sys::uapi::Phase;
use crate::kernel::Kernel;
use crate::link::imports::check_unique;
use crate::link::object::Force;
use crate::link::{Area, Step};

/// What a caller asks for, besides the file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Request<'a> {
    /// The module's parameters.
    pub(crate) params: &'a [u8],
    /// The checks to waive.
    pub(crate) force: Force,
    /// Whether to mark the module for autoclean.
    pub(crate) autoclean: bool,
    /// What ends the wait for another load of its name.
    pub(crate) wait: Wait,
    /// Where its code runs.
    pub(crate) runner: Runner,
    /// What to wait for between the signature check and the link.
    pub(crate) turn: Option<Turn>,
}

/// A module whose init is all that is left to run.
pub(crate) struct Prepared<'k> {
    pub(crate) module: Ready<'k>,
    pub(crate) mark: Option<Mark>,
    pub(crate) runner: Runner,
}

/// Takes `image`, which the security modules have seen, up to where only its init is left to run.
/// The result borrows nothing from it. A dry run yields no module.
pub(crate) fn prepare<'k>(
    kernel: &'k Kernel,
    image: &[u8],
    request: Request<'_>,
    attempt: &mut Attempt,
) -> Result<Option<Prepared<'k>>> {
    attempt.enter(Phase::Admit);
    let mut admitted = gates::signature(kernel, image, request.force)?;
    if let Some(turn) = request.turn {
        admitted = turn.wait(kernel, (image, request.force), admitted, attempt)?;
    }
    link_and_register(kernel, admitted, request, attempt)
}

// This has a large frame, which the signature check's deep calls can do without.
#[inline(never)]
fn link_and_register<'k>(
    kernel: &'k Kernel,
    admitted: Admitted<'_>,
    request: Request<'_>,
    attempt: &mut Attempt,
) -> Result<Option<Prepared<'k>>> {
    attempt.enter(Phase::Parse);
    let is_dry_run = attempt.is_dry_run;
    let mut claim = None;
    let wait = neighbours::wait_for_provider;
    let mut linked = kernel.link(admitted, is_dry_run, wait, &mut attempt.report, |step| {
        match step {
            Step::Parsed(object) => gates::blacklist(kernel, *attempt.name.insert(object.name))?,
            Step::Matched(_) if is_dry_run => {}
            Step::Matched(object) => neighbours::wait_for_name(kernel, object, request.wait)?,
            Step::LaidOut => attempt.clock.enter(Phase::Resolve),
            Step::Resolved(object, layout) => {
                attempt.clock.enter(Phase::Link);
                let percpu_size = layout.sizes[Area::PerCpu];
                if percpu_size > 0 && !is_dry_run {
                    let claimed = Claim::new(kernel, object.name, percpu_size)?;
                    claim = Some(
                        claimed
                            .ok_or_else(|| neighbours::name_taken(kernel, object, request.wait))?,
                    );
                }
            }
        }
        Ok(())
    })?;
    if is_dry_run {
        return end_dry_run(kernel, &mut linked, attempt).map(|()| None);
    }

    attempt.enter(Phase::Register);
    // Much time may have passed since the upload began, and nothing of the module's has run yet.
    gates::modules_enabled(kernel)?;
    checkpoint()?;
    let (object, imports) = (&linked.info().object, &linked.info().imports);
    let Some(unformed) = Unformed::new(&linked, claim.take(), &mut attempt.report)? else {
        return Err(neighbours::name_taken(kernel, object, request.wait));
    };
    attempt.announce(kernel, imports.unexported(object));
    // The setters of its parameters are the module's code too.
    let (runner, report) = (request.runner, &mut attempt.report);
    let register = || unformed.register(request.params, report);
    let module = runner.run(kernel, Some(object.name), register)?;
    let mark = Mark::of(kernel, object, imports, request)?;
    Ok(Some(Prepared {
        module,
        mark,
        runner,
    }))
}

/// Checks the exports as if the module took the place of any other of its name, and draws the map.
#[inline(never)]
fn end_dry_run<'k: 'a, 'a>(
    kernel: &Kernel,
    linked: &mut Linked<'k, 'a>,
    attempt: &mut Attempt,
) -> Result {
    let list = kernel.modules();
    check_unique(
        linked.exports()?.iter().copied(),
        &list,
        attempt.name,
        &mut attempt.report,
    )?;
    attempt.map = map::describe(kernel, linked.info(), &list)?;
    Ok(())
}
