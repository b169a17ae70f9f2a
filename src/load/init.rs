// SPDX-License-Identifier: GPL-2.0

//! Running a module's init, and judging how that ends.

use super::{attempt, Attempt};
use crate::base::prelude::*;
use crate::kernel::sys::uapi::Phase;
use crate::kernel::Kernel;
use crate::link::object::Name;

/// Where a module's code runs while it is loaded.
#[derive(Clone, Copy, Default)]
pub(crate) enum Runner {
    /// In the caller's task, as with `init_module(2)`.
    #[default]
    Caller,
    /// On a kernel thread, as for a caller that is exiting and has no memory or files left.
    Kthread,
}

impl Runner {
    /// Calls `function`, which runs code of the module `name`.
    #[inline]
    pub(super) fn run<R: Send>(
        self,
        kernel: &Kernel,
        name: Option<Name>,
        function: impl FnOnce() -> Result<R> + Send,
    ) -> Result<R> {
        match self {
            Self::Caller => function(),
            Self::Kthread => kernel
                .in_kthread(function)
                .unwrap_or_else(|| Err(crashed(kernel, name))),
        }
    }
}

/// Has `runner` call `start`, which runs the init of a prepared module, and judges its status.
pub(crate) fn initialise(
    kernel: &Kernel,
    runner: Runner,
    attempt: &mut Attempt,
    start: impl FnOnce() -> Result<i32> + Send,
) -> Result {
    attempt.log_notes();
    attempt.enter(Phase::Init);
    let status = runner.run(kernel, attempt.name, start)?;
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

/// Marks the module `name`, whose load has died in an oops, and returns the fault of that load.
pub(crate) fn crashed(kernel: &Kernel, name: Option<Name>) -> Fault {
    name.inspect(|&name| kernel.mark_crashed(name));
    fault!(
        CRASHED,
        "the module crashed while it was being loaded; the oops is in the kernel log"
    )
}
