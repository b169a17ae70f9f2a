// SPDX-License-Identifier: GPL-2.0

//! `RSLOADER_IOC_LOAD` and `RSLOADER_IOC_LOAD_IN_TURN`: loading from a file descriptor.

use super::user;
use crate::base::fault::ensure;
use crate::kernel::module::Wait;
use crate::kernel::sys::file::ModuleFile;
use crate::kernel::sys::task::Syscall;
use crate::kernel::sys::uapi::{self, LoadArguments};
use crate::kernel::Kernel;
use crate::link::object::Force;
use crate::load::{self, gates, Attempt, Prepared, Request, Runner, Turn};
use crate::runtime::Runtime;
use kernel::prelude::*;
use kernel::sync::Arc;
use kernel::uaccess::UserSlice;

const KNOWN_FLAGS: u32 = uapi::IGNORE_MODVERSIONS
    | uapi::IGNORE_VERMAGIC
    | uapi::COMPRESSED_FILE
    | uapi::DRY_RUN
    | uapi::AUTOCLEAN;

/// [`load`] for a `struct rsloader_load_in_turn`.
pub(super) fn load_in_turn(runtime: &Arc<Runtime>, argument: UserPtr) -> Result {
    let rest = argument.wrapping_byte_add(size_of::<LoadArguments>());
    let mut reader = UserSlice::new(rest, size_of::<[i32; 2]>()).reader();
    match reader.read::<[i32; 2]>()? {
        [turn, 0] => load(runtime, argument, Some(Turn(turn))),
        _ => Err(EINVAL),
    }
}

/// Carries out the request at `argument`, and writes the report.
pub(super) fn load(runtime: &Arc<Runtime>, argument: UserPtr, turn: Option<Turn>) -> Result {
    let (mut reader, mut writer) =
        UserSlice::new(argument, size_of::<LoadArguments>()).reader_writer();
    let mut arguments: LoadArguments = reader.read()?;
    let takes_report = arguments.report != 0 && arguments.report_size > 0;

    let mut attempt = Attempt::new(arguments.flags & uapi::DRY_RUN != 0)?;
    let result = runtime.load(&mut attempt, |attempt| {
        prepare(&runtime.kernel, &arguments, turn, attempt)
    });
    if result
        .as_ref()
        .is_err_and(|fault| attempt.ends_for_restart(fault))
    {
        return Err(ERESTARTSYS);
    }
    let verdict = runtime.conclude(&mut attempt, result, takes_report);

    let buffer = (arguments.report, arguments.report_size);
    let reported = user::write_report(&*attempt, buffer, &mut arguments.report_length);
    arguments.phase_ns = attempt.clock.times;
    let answered = writer.write(&arguments).and(reported);
    // A module that is loaded must not seem refused, even to a caller whose buffers are bad.
    verdict.and(if attempt.is_dry_run { answered } else { Ok(()) })
}

fn prepare<'k>(
    kernel: &'k Kernel,
    arguments: &LoadArguments,
    turn: Option<Turn>,
    attempt: &mut Attempt,
) -> crate::link::Result<Option<Prepared<'k>>> {
    gates::caller(kernel, Syscall::FinitModule)?;
    let unknown = arguments.flags & !KNOWN_FLAGS;
    ensure!(
        unknown == 0,
        BAD_REQUEST,
        "the flags {unknown:#x} are unknown"
    );
    let params = user::read_text(arguments.params, "the parameters")?;
    let request = Request {
        params: &params,
        force: Force {
            vermagic: arguments.flags & uapi::IGNORE_VERMAGIC != 0,
            versions: arguments.flags & uapi::IGNORE_MODVERSIONS != 0,
        },
        autoclean: arguments.flags & uapi::AUTOCLEAN != 0,
        wait: Wait::Interruptible,
        runner: Runner::Caller,
        turn,
    };
    let image = load::read(kernel, &ModuleFile::open(arguments.fd)?, attempt)?;
    load::prepare(kernel, &image, request, attempt)
}
