// SPDX-License-Identifier: GPL-2.0

//! The order of a load. Each step's value undoes that step when it is dropped.

mod attempt;
pub(crate) mod gates;
mod log;
mod map;
mod neighbours;
mod read;
pub(crate) mod unpack;

pub(crate) use attempt::Attempt;
pub(crate) use log::Log;
pub(crate) use neighbours::PATIENCE_SECONDS;
pub(crate) use read::read;

use crate::base::fault::{ensure, fault, Errno, Result};
use crate::base::text::{SymbolName, Text};
use crate::kernel::caller::should_stop;
use crate::kernel::module::{Announced, Formed, Listed, Memory, Patched, Published, Unlisted};
use crate::kernel::policy::Admitted;
use crate::kernel::uapi::Phase;
use crate::kernel::{worker, Kernel};
use crate::link::imports::check_unique;
use crate::link::object::{Force, MAIN};
use crate::link::{
    activity, survey_relocations, Imports, Layout, Linked, Object, Relocated, Report,
};

/// What a caller asks for, besides the file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Request<'a> {
    /// The module's parameters.
    pub(crate) params: &'a [u8],
    /// The checks to waive.
    pub(crate) force: Force,
    /// Whether to mark the module for autoclean.
    pub(crate) autoclean: bool,
    /// How many seconds to wait for another load of its name, if not for ever.
    pub(crate) patience: Option<u32>,
}

/// A module whose init is all that is left to run.
pub(crate) struct Prepared<'k> {
    pub(crate) module: Published<'k>,
    pub(crate) mark: Option<Mark>,
}

/// What autoclean must know of a module's file.
pub(crate) struct Mark {
    /// The symbol by which it may be at work while nobody holds it.
    pub(crate) uncounted: Option<Text>,
}

impl Mark {
    fn of(object: &Object<'_>, imports: &Imports) -> Self {
        let main = object.main.map(|_| MAIN);
        let symbol = main.or_else(|| activity::uncounted(imports.names(object)));
        let uncounted = symbol.map(|name| Text::new(format_args!("{}", SymbolName(name))));
        Self { uncounted }
    }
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
    let admitted = gates::signature(kernel, image, request.force)?;
    link(kernel, image, &admitted, request, attempt)
}

// This and `register` have large frames, which the signature check's deep calls can do without.
#[inline(never)]
fn link<'k>(
    kernel: &'k Kernel,
    image: &[u8],
    admitted: &Admitted<'_>,
    request: Request<'_>,
    attempt: &mut Attempt,
) -> Result<Option<Prepared<'k>>> {
    attempt.enter(Phase::Parse);
    let (bytes, target) = (admitted.bytes(), kernel.target());
    let object = Object::parse(bytes, target, request.force, &mut attempt.report)?;
    attempt.name = Some(object.name);
    gates::object(kernel, &object, image)?;
    object.check_build(&mut attempt.report);
    // Whatever else is wrong with a file for another kernel follows from that.
    attempt.report.verdict()?;
    if !attempt.is_dry_run() {
        neighbours::wait_for_name(kernel, &object, request.patience)?;
    }
    let layout = Layout::new(&object, &mut attempt.report)?;

    attempt.enter(Phase::Resolve);
    let (imports, providers) = neighbours::resolve(kernel, &object, &mut attempt.report)?;
    if attempt.report.errno().is_some() {
        survey_relocations(&object, &layout, &mut attempt.report);
        attempt.report.verdict()?;
    }
    imports.note_unexported(&object, &mut attempt.report);

    attempt.enter(Phase::Link);
    let (bindings, report) = (&imports.bindings, &mut attempt.report);
    let mut memory = Memory::allocate(kernel, &layout)?;
    let relocated = Relocated::write(&object, &layout, bindings, &mut memory.image(), report)?;
    let (unlisted, linked) = Unlisted::new(kernel, memory, relocated, admitted, report)?;
    if attempt.is_dry_run() {
        let (list, report) = (kernel.modules(), &mut attempt.report);
        check_unique(unlisted.exports(), &list, Some(object.name), report)?;
        attempt.map = map::describe(kernel, &linked, &imports, &list)?;
        return Ok(None);
    }

    attempt.enter(Phase::Register);
    // Much time may have passed since the upload began, and nothing of the module's has run yet.
    gates::modules_enabled(kernel)?;
    checkpoint()?;
    let Some(listed) = Listed::new(kernel, unlisted, providers) else {
        neighbours::wait_for_name(kernel, &object, request.patience)?;
        return Err(neighbours::name_busy());
    };
    listed.taint(&object, &imports, admitted, &mut attempt.report);
    attempt.announce(kernel, imports.unexported(&object));
    let module = register(listed, &linked, request.params, &mut attempt.report)?;
    let mark = request.autoclean.then(|| Mark::of(&object, &imports));
    Ok(Some(Prepared { module, mark }))
}

#[inline(never)]
fn register<'k>(
    listed: Listed<'k>,
    linked: &Linked<'_, '_>,
    params: &[u8],
    report: &mut Report,
) -> Result<Published<'k>> {
    let patched = Patched::new(listed, linked)?;
    let formed = Formed::new(patched, linked, report)?;
    let announced = Announced::new(formed, linked, params, report)?;
    Published::new(announced, linked, report)
}

/// Lets other work run, and fails if the caller has been killed.
pub(crate) fn checkpoint() -> Result {
    ensure!(
        !should_stop(),
        INTERRUPTED,
        "the loading process was killed"
    );
    Ok(())
}

/// Where a module's init runs.
#[derive(Clone, Copy)]
pub(crate) enum Runner {
    /// In the caller's task, as with `init_module(2)`.
    Caller,
    /// On a worker, as for a caller that is exiting and has no memory or files for init to use.
    Worker,
}

/// Has `runner` call `start`, which runs the init of a prepared module, and judges its status.
pub(crate) fn initialise(
    runner: Runner,
    attempt: &mut Attempt,
    start: impl FnOnce() -> Result<i32> + Send,
) -> Result {
    attempt.enter(Phase::Init);
    let status = match runner {
        Runner::Caller => start(),
        Runner::Worker => worker::elsewhere(start)?,
    }?;
    if status > 0 {
        attempt.report.note(format_args!(
            "init returned {status}, where 0 or an error is usual"
        ));
    }
    if status >= 0 {
        return Ok(());
    }
    let errno = Errno(status.saturating_neg());
    let name = attempt::errno_name(errno);
    let fault = fault!(
        INIT_FAILED,
        "the module was linked, and its init returned {status} ({name})"
    );
    Err(match errno {
        // To a caller that would mean that the module is loaded.
        Errno::EEXIST => fault.with_errno(Errno::EBUSY),
        Errno(..=crate::kernel::MAX_ERRNO) => fault.with_errno(errno),
        _ => fault,
    })
}
