// SPDX-License-Identifier: GPL-2.0

//! The `rsloader` command. docs/command.md is its manual.
//!
//! It loads through [`device`] alone, and never calls `init_module(2)` or `finit_module(2)`.

mod commands;
mod compat;
mod depmod;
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
use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    let called_as = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let program = called_as.file_name().and_then(|name| name.to_str());
    let (prefix, result) = match program {
        Some("insmod") => ("insmod: ERROR", compat::insmod::run()),
        Some("modprobe") => ("modprobe: ERROR", compat::modprobe::run()),
        Some("rmmod") => ("rmmod: ERROR", compat::hand_over("rmmod")),
        Some("lsmod") => ("lsmod: ERROR", compat::hand_over("lsmod")),
        _ => ("rsloader", commands::run()),
    };
    match result {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) if is_closed_pipe(&error) => {}
        Err(error) => output::complain(format_args!("{prefix}: {error:#}")),
    }
    ExitCode::FAILURE
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<std::io::Error>();
    error.is_some_and(|error| error.kind() == BrokenPipe)
}
