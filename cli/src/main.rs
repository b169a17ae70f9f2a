// SPDX-License-Identifier: GPL-2.0

//! The `rsloader` command. docs/command.md is its manual.
//!
//! It loads through [`device`], and never calls `init_module(2)` or `finit_module(2)`.

#[expect(unsafe_code, reason = "an allocator is an unsafe trait")]
mod allocator;
mod commands;
mod compat;
mod coverage;
mod device;
mod file;
mod kmod;
mod offline;
mod output;
mod parallel;
mod params;
mod plan;
mod providers;
mod running;
mod verdict;

use std::io;
use std::process::ExitCode;

fn main() -> ExitCode {
    let program = compat::program();
    let result = match program {
        None => commands::run(),
        Some("insmod") => status(compat::insmod::run()),
        Some("modprobe") => status(compat::modprobe::run()),
        Some(other) => status(compat::become_kmod(other, std::env::args_os().skip(1))),
    };
    result.unwrap_or_else(|error| {
        let prefix = program.map_or("rsloader".to_owned(), |name| format!("{name}: ERROR"));
        if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
            output::complain(format_args!("{prefix}: {error:#}"));
        }
        ExitCode::FAILURE
    })
}

/// The exit status of a command that says whether all went well.
fn status(is_ok: anyhow::Result<bool>) -> anyhow::Result<ExitCode> {
    Ok(ExitCode::from(u8::from(!is_ok?)))
}
