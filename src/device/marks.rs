// SPDX-License-Identifier: GPL-2.0

//! `RSLOADER_IOC_SWEEP` and `RSLOADER_IOC_KEEP`.

use super::user;
use crate::base::text::{until_nul, written};
use crate::kernel::sys::uapi::{KeepArguments, SweepArguments};
use crate::load::gates;
use crate::runtime::autoclean::Opener;
use crate::runtime::Runtime;
use kernel::prelude::*;
use kernel::uaccess::UserSlice;

pub(super) fn sweep(runtime: &Runtime, opener: &Opener, argument: UserPtr) -> Result {
    gates::capability()?;
    let (mut reader, mut writer) =
        UserSlice::new(argument, size_of::<SweepArguments>()).reader_writer();
    let mut arguments: SweepArguments = reader.read()?;
    let busy = user::read_text(arguments.busy, "the names")?;
    let lines = runtime.marks.sweep(&runtime.kernel, opener, &busy)?;
    user::write_report(
        written(|f| lines.iter().try_for_each(|line| writeln!(f, "{line}"))),
        (arguments.report, arguments.report_size),
        &mut arguments.report_length,
    )?;
    writer.write(&arguments)
}

pub(super) fn keep(runtime: &Runtime, argument: UserPtr) -> Result {
    gates::capability()?;
    let mut reader = UserSlice::new(argument, size_of::<KeepArguments>()).reader();
    let KeepArguments { name } = reader.read()?;
    runtime.marks.keep(&runtime.kernel, until_nul(&name));
    Ok(())
}
