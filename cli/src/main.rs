// SPDX-License-Identifier: GPL-2.0

//! The `rsloader` command. docs/command.md is its manual.
//!
//! It loads through [`device`], and never calls `init_module(2)` or `finit_module(2)`.

#[expect(unsafe_code, reason = "an allocator is an unsafe trait")]
mod allocator;
mod commands;
mod compat;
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

use std::io::ErrorKind::BrokenPipe;
use std::process::ExitCode;

fn main() -> ExitCode {
    let (prefix, result) = match compat::program().as_deref() {
        Some("insmod") => ("insmod: ERROR", status(compat::insmod::run())),
        Some("modprobe") => ("modprobe: ERROR", status(compat::modprobe::run())),
        Some("rmmod") => ("rmmod: ERROR", status(compat::hand_over("rmmod"))),
        Some("lsmod") => ("lsmod: ERROR", status(compat::hand_over("lsmod"))),
        _ => ("rsloader", commands::run()),
    };
    match result {
        Ok(status) => return status,
        Err(error) if is_closed_pipe(&error) => {}
        Err(error) => output::complain(format_args!("{prefix}: {error:#}")),
    }
    ExitCode::FAILURE
}

/// The exit status of a command that says whether all went well.
fn status(is_ok: anyhow::Result<bool>) -> anyhow::Result<ExitCode> {
    Ok(ExitCode::from(u8::from(!is_ok?)))
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<std::io::Error>();
    error.is_some_and(|error| error.kind() == BrokenPipe)
}
