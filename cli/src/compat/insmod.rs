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
    let Arguments {
        file: path, force, ..
    } = &arguments;
    let complain = |verb: &str, reason: &str| {
        let message = format!("ERROR: could not {verb} module {}: {reason}", shown(path));
        super::complain("insmod", arguments.syslog, &message);
    };
    let force = Force {
        vermagic: *force,
        versions: *force,
    };
    let verdict = match Job::open(path, &crate::params::join(&arguments.params), force) {
        Ok(job) => Device::open()?.load(&job),
        Err(fault) => {
            complain("load", &strerror(fault.errno().0));
            return Ok(false);
        }
    };
    match Errno(verdict.errno) {
        Errno(0) => return Ok(true),
        _ if verdict.has_crashed => complain("insert", "the module crashed"),
        Errno::ENOEXEC => complain("insert", "Invalid module format"),
        Errno::ENOENT => complain("insert", "Unknown symbol in module"),
        Errno::EINVAL => complain("insert", "Invalid parameters"),
        Errno(errno) if errno == rustix::io::Errno::SRCH.raw_os_error() => {
            complain("insert", "Module has wrong symbol version");
        }
        Errno(errno) => complain("insert", &strerror(errno)),
    }
    super::explain(&verdict, arguments.verbose);
    Ok(false)
}
