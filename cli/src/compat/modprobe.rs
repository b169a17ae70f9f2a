// SPDX-License-Identifier: GPL-2.0

//! `modprobe`, also as the kernel runs it: `modprobe -q -- ALIAS`.

use crate::device::{Device, Unopened};
use crate::kmod::{Kmod, Module, Rules};
use crate::output::shown;
use crate::plan::{self, Action, Role, Step};
use crate::verdict::{Verdict, strerror};
use crate::{params, running};
use anyhow::{Context, Result, anyhow, bail, ensure};
use rsloader_link::base::fault::{Errno, codes};
use rsloader_link::object::Force;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Load modules by name or alias through /dev/rsloader. modprobe(8) describes the options.
#[derive(clap::Parser)]
#[command(name = "modprobe", args_override_self = true, infer_long_args = true)]
struct Arguments {
    #[arg(short, long)]
    all: bool,
    #[arg(long)]
    first_time: bool,
    #[command(flatten)]
    rules: Rules,
    #[arg(short, long)]
    force: bool,
    #[arg(long)]
    force_modversion: bool,
    #[arg(long)]
    force_vermagic: bool,
    #[arg(short = 'C', long)]
    config: Vec<PathBuf>,
    #[arg(short, long)]
    dirname: Option<OsString>,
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
    #[arg(short = 'V', long)]
    version: bool,
}

pub fn run() -> Result<bool> {
    let inherited = std::env::var_os("MODPROBE_OPTIONS").unwrap_or_default();
    let inherited = shlex::bytes::split(inherited.as_bytes());
    let inherited = inherited.context("MODPROBE_OPTIONS has an open quote")?;
    let mut words: Vec<OsString> = Vec::new();
    words.extend(inherited.iter().map(|word| OsStr::from_bytes(word).into()));
    words.extend(std::env::args_os().skip(1));
    let arguments: Arguments = super::parse(["modprobe".into()].into_iter().chain(words.clone()));
    if arguments.other != OtherModes::default() {
        return super::become_kmod("modprobe", words);
    }
    ensure!(!arguments.words.is_empty(), "missing parameters. See -h.");
    let (names, params) = match arguments.all {
        true => (&arguments.words[..], &[][..]),
        false => arguments.words.split_at(1),
    };
    let modprobe = Modprobe {
        // While it is open, autoclean leaves alone what is found to be loaded.
        device: Device::open_marking(running::is_kernel_helper()),
        kmod: arguments.kmod()?,
        params: params::join(params),
        install_options: arguments.options_to_pass_on(&inherited)?,
        arguments: &arguments,
    };
    if modprobe.device.as_ref().is_err_and(Unopened::is_absent) {
        names
            .iter()
            .try_for_each(|name| modprobe.warn_of_stock_loader(name))?;
        return super::become_kmod("modprobe", words);
    }
    let mut is_ok = true;
    for name in names {
        is_ok &= modprobe.load_name(name)?;
    }
    Ok(is_ok)
}

impl Arguments {
    fn kmod(&self) -> Result<Kmod> {
        let mut folder = self.dirname.clone().unwrap_or_default();
        folder.push("/lib/modules/");
        folder.push(self.set_version.clone().unwrap_or_else(running::release));
        let configs = (!self.config.is_empty()).then_some(&self.config[..]);
        let kmod = Kmod::open(&std::path::absolute(folder)?, configs)?;
        if self.quiet {
            kmod.context.silence();
        }
        Ok(kmod)
    }

    /// What a modprobe that is run by an install command is to inherit.
    fn options_to_pass_on(&self, inherited: &[Vec<u8>]) -> Result<Vec<u8>> {
        let mut words: Vec<_> = inherited.iter().map(Vec::as_slice).collect();
        words.extend(self.syslog.then_some(&b"-s"[..]));
        words.extend(self.verbose.then_some(&b"-v"[..]));
        words.extend(self.quiet.then_some(&b"-q"[..]));
        for path in &self.config {
            words.extend([b"-C", path.as_os_str().as_bytes()]);
        }
        Ok(shlex::bytes::try_join(words)?)
    }

    fn complain(&self, message: &str) {
        if !self.quiet {
            super::complain("modprobe", self.syslog, message);
        }
    }
}

struct Modprobe<'a> {
    arguments: &'a Arguments,
    /// Without it, modules that are loaded can still be asked for, as with kmod.
    device: Result<Device, Unopened>,
    kmod: Kmod,
    params: Vec<u8>,
    install_options: Vec<u8>,
}

impl Modprobe<'_> {
    /// The modules that a name, an alias or a path stands for, or kmod's words for there being none.
    fn find(&self, name: &OsStr) -> Result<Result<Vec<Module>, String>> {
        let word = shown(name);
        if word.starts_with('/') || word.starts_with("./") {
            let module = self.kmod.context.module_at(name);
            return Ok(module.map(|module| vec![module]).map_err(|error| {
                let reason = strerror(error.raw_os_error().unwrap_or(Errno::EINVAL.0));
                format!("Failed to get module from path {word}: {reason}")
            }));
        }
        let modules = Some(self.kmod.lookup(name)?).filter(|all| !all.is_empty());
        Ok(modules.ok_or_else(|| self.kmod.not_found(name)))
    }

    /// Says that the stock loader is about to be used, if there is anything to load for `name`.
    fn warn_of_stock_loader(&self, name: &OsStr) -> Result<()> {
        for module in self.find(name)?.iter().flatten() {
            if !is_in_kernel(module) && !module.probe(self.arguments.rules, b"")?.is_empty() {
                let name = module.name();
                let text = format!("rsloader.ko is not loaded, so kmod loads {name}");
                // Nobody sees the standard error of a process that the kernel starts.
                running::log::warn(&text);
                self.arguments.complain(&format!("WARNING: {text}"));
            }
        }
        Ok(())
    }

    /// As in kmod, the last module of an alias decides the result.
    fn load_name(&self, name: &OsStr) -> Result<bool> {
        let modules = self.find(name)?.inspect_err(|complaint| {
            let severity = if self.arguments.all {
                "WARNING"
            } else {
                "FATAL"
            };
            self.arguments.complain(&format!("{severity}: {complaint}"));
        });
        let mut is_ok = false;
        for module in modules.iter().flatten() {
            let verdict = self.load_module(module)?;
            is_ok = verdict.is_ok();
            let reason = match Errno(verdict.errno) {
                Errno(0) => continue,
                Errno::EEXIST => "Module already in kernel".to_owned(),
                Errno::ENOENT => {
                    "Unknown symbol in module, or unknown parameter (see dmesg)".into()
                }
                Errno(errno) => strerror(errno),
            };
            let complaint = format!("ERROR: could not insert '{}': {reason}", module.name());
            self.arguments.complain(&complaint);
            if !self.arguments.quiet {
                super::explain(&verdict, self.arguments.verbose);
            }
        }
        Ok(is_ok)
    }

    /// Loads `module` with all that comes with it, as `kmod_module_probe_insert_module` would.
    fn load_module(&self, module: &Module) -> Result<Verdict> {
        if is_in_kernel(module) {
            if let Ok(device) = &self.device {
                device.keep(&module.name())?;
            }
            return Ok(self.pass_over(Role::Wanted));
        }
        for step in module.probe(self.arguments.rules, &self.params)? {
            let verdict = self.take(&step)?;
            if verdict.has_crashed {
                super::explain(&verdict, self.arguments.verbose);
                bail!("could not insert '{}': the module crashed", step.name);
            }
            if !verdict.is_ok() && step.role != Role::Soft {
                return Ok(verdict);
            }
        }
        Ok(Verdict::default())
    }

    /// The verdict on a module that is in the kernel already.
    fn pass_over(&self, role: Role) -> Verdict {
        let is_error = self.arguments.first_time && role == Role::Wanted;
        bare(if is_error { Errno::EEXIST.0 } else { 0 })
    }

    fn take(&self, step: &Step) -> Result<Verdict> {
        let Step { name, params, .. } = step;
        let announce = |verb: &str, object: &OsStr| {
            if self.arguments.verbose && !self.arguments.quiet {
                let (object, params) = (shown(object), shown(OsStr::from_bytes(params)));
                let _ = writeln!(std::io::stdout(), "{verb} {object} {params}");
            }
        };
        Ok(match &step.action {
            Action::Builtin => self.pass_over(step.role),
            _ if running::is_live(name) => self.pass_over(step.role),
            Action::Insert(path) => {
                announce("insmod", path.as_ref());
                let force = Force {
                    vermagic: self.arguments.force || self.arguments.force_vermagic,
                    versions: self.arguments.force || self.arguments.force_modversion,
                };
                let device = self.device.as_ref();
                let device = device.map_err(|it| anyhow!("could not insert '{name}': {it}"))?;
                match device.load_path(path, params, force) {
                    it if it.has(&codes::ALREADY_LOADED) => self.pass_over(step.role),
                    verdict => verdict,
                }
            }
            Action::Install(command) => {
                announce("install", command);
                let options = OsStr::from_bytes(&self.install_options);
                let verdict = plan::install(name, command, params, options);
                for reason in &verdict.errors {
                    let complaint = format!("ERROR: {name}: {}", reason.facts);
                    self.arguments.complain(&complaint);
                }
                bare(verdict.errno)
            }
            Action::Missing => {
                let complaint = format!("ERROR: could not find module by name='{name}'");
                self.arguments.complain(&complaint);
                bare(Errno::ENOENT.0)
            }
        })
    }
}

fn is_in_kernel(module: &Module) -> bool {
    module.is_builtin() || running::is_live(&module.name())
}

/// A verdict with no explanation, where kmod's words are enough.
fn bare(errno: i32) -> Verdict {
    Verdict {
        errno,
        ..Verdict::default()
    }
}
