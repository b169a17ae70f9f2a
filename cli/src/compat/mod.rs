// SPDX-License-Identifier: GPL-2.0

//! The command under the names of kmod's programs.
//!
//! Whatever loads goes through the device. Whatever does not is left to kmod itself.

pub mod insmod;
pub mod modprobe;

use crate::kmod;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;

/// Becomes kmod's `program`, which must be one that cannot load.
pub fn hand_over(program: &str) -> Result<bool> {
    let arguments = std::env::args_os().skip(1);
    Err(kmod::command(program).args(arguments).exec()).context(kmod::NOT_RUN)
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
    for line in message.lines() {
        let line = line.strip_prefix(&format!("{program}: ")).unwrap_or(line);
        if to_syslog {
            let record = format!("<{PRIORITY}>{program}: {line}");
            let _ =
                UnixDatagram::unbound().and_then(|to| to.send_to(record.as_bytes(), "/dev/log"));
        } else {
            crate::output::complain(format_args!("{program}: {line}"));
        }
    }
}

/// The explanation that kmod lacks. Scripts match kmod's words, so they get it only with `-v`.
fn explain(verdict: &crate::verdict::Verdict, is_verbose: bool) {
    use std::io::IsTerminal;
    if is_verbose || std::io::stderr().is_terminal() {
        let _ = verdict.write_details(&mut anstream::stderr());
    }
}
