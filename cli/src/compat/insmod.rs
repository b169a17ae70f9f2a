// SPDX-License-Identifier: GPL-2.0

//! `insmod`.

use crate::device::{Device, Job};
use crate::output::shown;
use crate::verdict::strerror;
use anyhow::Result;
use rsloader_link::base::fault::Errno;
use rsloader_link::object::Force;
use std::ffi::OsString;
use std::path::PathBuf;

const ESRCH: i32 = rustix::io::Errno::SRCH.raw_os_error();

/// Load one module file through /dev/rsloader
#[derive(clap::Parser)]
#[command(name = "insmod", version, args_override_self = true)]
struct Arguments {
    /// Ignore the module's vermagic and symbol versions
    #[arg(short, long)]
    force: bool,
    /// Complain to the system's log
    #[arg(short, long)]
    syslog: bool,
    /// Explain a refusal even if the output is no terminal
    #[arg(short, long)]
    verbose: bool,
    file: PathBuf,
    params: Vec<OsString>,
}

pub fn run() -> Result<bool> {
    let arguments: Arguments = super::parse(std::env::args_os());
    let (path, force) = (&arguments.file, arguments.force);
    let complain = |verb: &str, reason: &str| {
        let message = format!("ERROR: could not {verb} module {}: {reason}", shown(path));
        super::complain("insmod", arguments.syslog, &message);
    };
    let force = Force {
        vermagic: force,
        versions: force,
    };
    let verdict = match Job::open(path, &crate::params::join(&arguments.params), force) {
        Ok(job) => Device::open()?.load(&job),
        Err(fault) => {
            complain("load", &strerror(fault.errno().0));
            return Ok(false);
        }
    };
    let reason = match Errno(verdict.errno) {
        Errno(0) => return Ok(true),
        _ if verdict.has_crashed => "the module crashed",
        Errno::ENOEXEC => "Invalid module format",
        Errno::ENOENT => "Unknown symbol in module",
        Errno::EINVAL => "Invalid parameters",
        Errno(ESRCH) => "Module has wrong symbol version",
        Errno(errno) => &strerror(errno),
    };
    complain("insert", reason);
    super::explain(&verdict, arguments.verbose);
    Ok(false)
}
