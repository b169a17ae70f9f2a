// SPDX-License-Identifier: GPL-2.0

//! `modprobe`, also as the kernel runs it: `modprobe -q -- ALIAS`.

use crate::depmod::Dependencies;
use crate::device::Device;
use crate::kmod::{self, Action, Kmod};
use crate::output::shown;
use crate::plan::{Outcome, Plan, Runner, Status, Step};
use crate::verdict::strerror;
use anyhow::{Context, Result};
use rsloader_link::base::fault::Errno;
use rsloader_link::object::Force;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

/// Load modules by name or alias through /dev/rsloader. modprobe(8) describes the options.
#[derive(clap::Parser)]
#[command(
    name = "modprobe",
    version,
    args_override_self = true,
    infer_long_args = true
)]
struct Arguments {
    #[arg(short, long)]
    all: bool,
    #[arg(long)]
    first_time: bool,
    #[arg(short, long, alias = "ignore-remove")]
    ignore_install: bool,
    #[arg(short = 'b', long)]
    use_blacklist: bool,
    #[arg(short, long)]
    force: bool,
    #[arg(long)]
    force_modversion: bool,
    #[arg(long)]
    force_vermagic: bool,
    #[arg(short = 'C', long)]
    config: Vec<PathBuf>,
    #[arg(short, long)]
    dirname: Option<PathBuf>,
    #[arg(short = 'S', long)]
    set_version: Option<OsString>,
    #[arg(short, long)]
    syslog: bool,
    #[arg(short, long)]
    quiet: bool,
    #[arg(short, long)]
    verbose: bool,
    #[arg(long, alias = "remove-dependencies")]
    remove_holders: bool,
    #[arg(short, long, value_name = "MSEC")]
    wait: Option<OsString>,
    #[command(flatten)]
    other: OtherModes,
    /// A module and its parameters, or with --all several modules
    #[arg(required_unless_present = "showconfig")]
    words: Vec<OsString>,
}

/// With any of these, modprobe loads nothing.
#[derive(clap::Args, Default, PartialEq)]
struct OtherModes {
    #[arg(short, long)]
    remove: bool,
    #[arg(short = 'n', long, alias = "show")]
    dry_run: bool,
    #[arg(short = 'R', long)]
    resolve_alias: bool,
    #[arg(short = 'D', long)]
    show_depends: bool,
    #[arg(short = 'c', long, alias = "show-config")]
    showconfig: bool,
    #[arg(long, alias = "dump-modversions")]
    show_modversions: bool,
    #[arg(long)]
    show_exports: bool,
}

pub fn run() -> Result<bool> {
    let inherited = std::env::var("MODPROBE_OPTIONS").unwrap_or_default();
    let inherited = shlex::split(&inherited).context("MODPROBE_OPTIONS has an open quote")?;
    let mut words: Vec<_> = inherited.into_iter().map(OsString::from).collect();
    words.extend(std::env::args_os().skip(1));
    let arguments: Arguments = super::parse(["modprobe".into()].into_iter().chain(words.clone()));
    if arguments.other != OtherModes::default() {
        let mut modprobe = kmod::command("modprobe");
        // With this variable, kmod would overlook an option that follows a name, and load.
        modprobe.env_remove("POSIXLY_CORRECT");
        return Err(modprobe.args(words).exec()).context(kmod::NOT_RUN);
    }
    let (names, params) = match arguments.all {
        true => (&arguments.words[..], &[][..]),
        false => arguments.words.split_at(1),
    };
    let mut is_ok = true;
    for name in names {
        is_ok &= arguments.probe(name, &crate::params::join(params))?;
    }
    Ok(is_ok)
}

impl Arguments {
    fn probe(&self, name: &OsStr, params: &[u8]) -> Result<bool> {
        let kmod = Kmod {
            root: self.dirname.clone(),
            release: self.set_version.clone(),
            configs: self.config.clone(),
        };
        // A verbose dry run lists what is still to be done, where --show-depends lists all.
        let flags = set(&[
            (true, "--verbose"),
            (self.first_time, "--first-time"),
            (self.ignore_install, "--ignore-install"),
            (self.use_blacklist, "--use-blacklist"),
        ]);
        let answer = kmod.actions(&flags, &[name])?;
        if let Some(complaint) = answer.complaint {
            let severity = if self.all { "WARNING:" } else { "FATAL:" };
            self.complain(&complaint.replace("FATAL:", severity));
            return Ok(false);
        }
        let is_on_demand = crate::running::is_kernel_helper();
        if answer.items.is_empty() {
            // As with kmod, anyone may ask for a module that is loaded.
            if let Some(Ok(device)) = (!is_on_demand).then(Device::open) {
                let wanted = kmod.resolve(&[name])?.items;
                wanted.iter().try_for_each(|name| device.keep(name))?;
            }
            return Ok(true);
        }
        let mut plan = Plan::default();
        plan.extend(answer.items, &Dependencies::read(&kmod.folder())?);
        let wanted = kmod.resolve(&[name])?.items;
        wanted.iter().for_each(|name| plan.want(name, params));
        let runner = Runner {
            device: &Device::open_marking(is_on_demand)?,
            force: Force {
                vermagic: self.force || self.force_vermagic,
                versions: self.force || self.force_modversion,
            },
            jobs: 1,
            announce: &|step| self.announce(step),
            install_options: &self.options_to_pass_on()?,
        };
        Ok(self.conclude(&plan, &runner.run(&plan, None), &wanted))
    }

    /// Complains of each `wanted` module that failed. As in kmod, the last one decides the status.
    fn conclude(&self, plan: &Plan, outcomes: &[Outcome], wanted: &[String]) -> bool {
        let mut is_ok = true;
        for name in wanted {
            let by_pattern = || plan.steps.iter().position(|s| kmod::is_pattern(&s.name));
            let outcome = plan
                .position(name)
                .or_else(by_pattern)
                .map(|at| &outcomes[at]);
            let reason = outcome.and_then(|outcome| match Errno(outcome.verdict.errno) {
                _ if outcome.status == Status::AlreadyLoaded && self.first_time => {
                    Some("Module already in kernel".to_owned())
                }
                Errno(0) => None,
                Errno::ENOENT => {
                    Some("Unknown symbol in module, or unknown parameter (see dmesg)".to_owned())
                }
                Errno(errno) => Some(strerror(errno)),
            });
            is_ok = reason.is_none();
            if let Some((reason, outcome)) = reason.zip(outcome) {
                self.complain(&format!("ERROR: could not insert '{name}': {reason}"));
                if !self.quiet {
                    super::explain(&outcome.verdict, self.verbose);
                }
            }
        }
        is_ok
    }

    fn complain(&self, message: &str) {
        if !self.quiet {
            super::complain("modprobe", self.syslog, message);
        }
    }

    fn announce(&self, step: &Step) {
        let (verb, object) = match &step.action {
            _ if !self.verbose || self.quiet => return,
            Action::Insert(path) => ("insmod", shown(path)),
            Action::Install(command) => ("install", shown(command)),
            Action::Builtin => return,
        };
        let params = shown(OsStr::from_bytes(&step.params));
        let _ = writeln!(std::io::stdout(), "{verb} {object} {params}");
    }

    /// What a modprobe that is run by an install command is to inherit.
    fn options_to_pass_on(&self) -> Result<OsString> {
        let flags = set(&[
            (self.syslog, "-s"),
            (self.quiet, "-q"),
            (self.verbose, "-v"),
        ]);
        let configs = self
            .config
            .iter()
            .map(|path| path.to_str().unwrap_or_default());
        let configs = configs.flat_map(|path| ["-C", path]);
        Ok(shlex::try_join(flags.into_iter().chain(configs))?.into())
    }
}

/// The flags that are set.
fn set<'f>(flags: &[(bool, &'f str)]) -> Vec<&'f str> {
    let set = flags.iter().filter(|(is_set, _)| *is_set);
    set.map(|&(_, flag)| flag).collect()
}
