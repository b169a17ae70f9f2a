// SPDX-License-Identifier: GPL-2.0

//! The subcommands, one to a file. Each `run` says whether all went well.

mod autoclean;
mod check;
mod diff;
mod generate;
mod info;
mod link;
mod list;
mod load;
mod map;
mod monitor;
mod reload;
mod run;
mod unload;

use clap::{Parser, Subcommand};
use std::ffi::OsStr;
use std::process::ExitCode;

/// Check, map, link and load Linux kernel modules, and learn why one is refused
#[derive(Parser)]
#[command(name = "rsloader", version, after_long_help = EPILOGUE)]
enum Command {
    Check(check::Check),
    Diff(diff::Diff),
    Load(load::Load),
    Reload(reload::Reload),
    Unload(unload::Unload),
    Run(run::Run),
    Autoclean(autoclean::Autoclean),
    Monitor(monitor::Monitor),
    List(list::List),
    Info(info::Info),
    Map(map::Map),
    Link(link::Link),
    #[command(subcommand)]
    Generate(generate::Generate),
}

const EPILOGUE: &str = "\
The exit status is 0 for success, 1 for a refusal or failure, 2 for wrong usage, and 3 if
a kernel's files do not allow a verdict.

Through a link named insmod, modprobe, rmmod or lsmod, it acts as that program,
and loads through /dev/rsloader.";

/// Whether the command takes `word` as its first argument.
pub fn is_known(word: &OsStr) -> bool {
    let own = ["help", "-h", "--help", "-V", "--version"];
    word.to_str()
        .is_some_and(|word| own.contains(&word) || Command::has_subcommand(word))
}

pub fn run() -> anyhow::Result<ExitCode> {
    crate::status(match Command::parse() {
        Command::Check(command) => return command.run(),
        Command::Diff(command) => return command.run(),
        Command::Load(command) => command.run(),
        Command::Reload(command) => command.run(),
        Command::Unload(command) => command.run(),
        Command::Run(command) => return command.run(),
        Command::Autoclean(command) => command.run(),
        Command::Monitor(command) => command.run(),
        Command::List(command) => command.run(),
        Command::Info(command) => command.run(),
        Command::Map(command) => command.run(),
        Command::Link(command) => command.run(),
        Command::Generate(command) => command.run(),
    })
}

#[test]
fn the_arguments_are_consistent() {
    <Command as clap::CommandFactory>::command().debug_assert();
}
