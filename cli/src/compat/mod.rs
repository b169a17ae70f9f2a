// SPDX-License-Identifier: GPL-2.0

//! The command under the names of kmod's programs.
//!
//! Whatever loads goes through the device. Whatever does not is left to kmod itself, and so is all
//! that modprobe is asked for while rsloader.ko is not loaded.

pub mod insmod;
pub mod modprobe;

use anyhow::{Context, Result};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// The program of kmod's that the command is to act as.
pub fn program() -> Option<&'static str> {
    let words: Vec<_> = std::env::args_os().collect();
    let (path, arguments) = words.split_first()?;
    let mut names = ["insmod", "modprobe", "rmmod", "lsmod"].into_iter();
    // The kernel runs `kernel.modprobe` with these arguments. iptables and others read that
    // setting, and run it by the path that they find there with arguments of their own.
    if arguments.iter().take(2).eq(["-q", "--"]) {
        return Some("modprobe");
    }
    let own = names.find(|name| Path::new(path).ends_with(name));
    if own.is_some() || crate::commands::is_known(arguments.first()?) {
        return own;
    }
    let setting = std::fs::read("/proc/sys/kernel/modprobe").ok()?;
    (setting.trim_ascii_end() == path.as_bytes()).then_some("modprobe")
}

/// Becomes kmod's `program`.
pub fn become_kmod(program: &str, arguments: impl IntoIterator<Item = OsString>) -> Result<bool> {
    // A program of that name may well be a link to rsloader.
    let mut kmod = Command::new("kmod");
    kmod.arg0(program).args(arguments);
    // The first is among the arguments. With the second, kmod would overlook an option that
    // follows a name, and load.
    kmod.env_remove("MODPROBE_OPTIONS")
        .env_remove("POSIXLY_CORRECT");
    Err(kmod.exec()).context("cannot run kmod; install the package of that name")
}

/// Parses `words`, or exits. To kmod, wrong usage is a failure like any other.
fn parse<A: clap::Parser>(words: impl IntoIterator<Item = OsString>) -> A {
    A::try_parse_from(words).unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(i32::from(error.use_stderr()))
    })
}

/// Writes one of kmod's messages to standard error, or to the system's log.
fn complain(program: &str, to_syslog: bool, message: &str) {
    /// `LOG_DAEMON | LOG_ERR`.
    const PRIORITY: u8 = 3 << 3 | 3;
    if to_syslog {
        let record = format!("<{PRIORITY}>{program}: {message}");
        let _ = UnixDatagram::unbound().and_then(|to| to.send_to(record.as_bytes(), "/dev/log"));
    } else {
        crate::output::complain(format_args!("{program}: {message}"));
    }
}

/// The explanation that kmod lacks. Scripts match kmod's words, so they get it only with `-v`.
fn explain(verdict: &crate::verdict::Verdict, is_verbose: bool) {
    use std::io::IsTerminal;
    if is_verbose || std::io::stderr().is_terminal() {
        let _ = verdict.write_details(&mut anstream::stderr());
    }
}
