// SPDX-License-Identifier: GPL-2.0

//! `modprobe`, also as the kernel runs it: `modprobe -q -- ALIAS`.

use crate::device::{Device, Unopened};
use crate::kmod::{Action, Entry, Kmod, Module, Role, Rules};
use crate::output::shown;
use crate::verdict::{Verdict, fault, strerror};
use crate::{params, plan, running};
use anyhow::{Context, Result, bail, ensure};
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
    let count = if arguments.all {
        arguments.words.len()
    } else {
        1
    };
    let (names, params) = arguments.words.split_at(count);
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
            .try_for_each(|name| modprobe.tell_of_kmod(name))?;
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
        let kmod = Kmod::open(&std::path::absolute(folder)?, &self.config)?;
        if self.quiet {
            kmod.context.silence();
        }
        Ok(kmod)
    }

    /// What a modprobe that is run by an install command is to inherit.
    fn options_to_pass_on(&self, inherited: &[Vec<u8>]) -> Result<Vec<u8>> {
        let flags = [
            (self.syslog, "-s"),
            (self.verbose, "-v"),
            (self.quiet, "-q"),
        ];
        let flags = flags.iter().filter(|(is_set, _)| *is_set);
        let mut words: Vec<_> = inherited.iter().map(Vec::as_slice).collect();
        words.extend(flags.map(|(_, flag)| flag.as_bytes()));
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
            let module = self.kmod.module_at(name.as_ref());
            return Ok(module.map(|module| vec![module]).map_err(|error| {
                let reason = strerror(error.raw_os_error().unwrap_or(Errno::EINVAL.0));
                format!("Failed to get module from path {word}: {reason}")
            }));
        }
        let (modules, folder) = (self.kmod.lookup(name)?, shown(&self.kmod.folder));
        Ok(match modules.is_empty() {
            true => Err(format!("Module {word} not found in directory {folder}")),
            false => Ok(modules),
        })
    }

    /// Says that the stock loader is about to be used, if there is anything to load for `name`.
    fn tell_of_kmod(&self, name: &OsStr) -> Result<()> {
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
        let Arguments {
            all,
            quiet,
            verbose,
            ..
        } = *self.arguments;
        let modules = self.find(name)?.inspect_err(|complaint| {
            let severity = if all { "WARNING" } else { "FATAL" };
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
            if !quiet {
                super::explain(&verdict, verbose);
            }
        }
        Ok(is_ok)
    }

    /// Loads `module` with all that comes with it, as `kmod_module_probe_insert_module` would.
    fn load_module(&self, module: &Module) -> Result<Verdict> {
        let first_time = self.arguments.first_time;
        if is_in_kernel(module) {
            if let Ok(device) = &self.device {
                device.keep(&module.name())?;
            }
            return Ok(if first_time {
                loaded()
            } else {
                Verdict::default()
            });
        }
        for entry in module.probe(self.arguments.rules, &self.params)? {
            let verdict = self.take(&entry)?;
            if verdict.has_crashed {
                super::explain(&verdict, self.arguments.verbose);
                bail!("could not insert '{}': the module crashed", entry.name);
            }
            let ends = match verdict.has(&codes::ALREADY_LOADED) {
                true => first_time && entry.role == Role::Wanted,
                false => !verdict.is_ok() && entry.role != Role::Soft,
            };
            if ends {
                return Ok(verdict);
            }
        }
        Ok(Verdict::default())
    }

    fn take(&self, entry: &Entry) -> Result<Verdict> {
        let Entry { name, params, .. } = entry;
        let announce = |verb: &str, object: &OsStr| {
            if self.arguments.verbose && !self.arguments.quiet {
                let (object, params) = (shown(object), shown(OsStr::from_bytes(params)));
                let _ = writeln!(std::io::stdout(), "{verb} {object} {params}");
            }
        };
        Ok(match &entry.action {
            Action::Builtin => loaded(),
            _ if running::is_live(name) => loaded(),
            Action::Insert(path) => {
                announce("insmod", path.as_ref());
                let force = Force {
                    vermagic: self.arguments.force || self.arguments.force_vermagic,
                    versions: self.arguments.force || self.arguments.force_modversion,
                };
                match &self.device {
                    Ok(device) => device.load_path(path, params, force),
                    Err(error) => bail!("could not insert '{name}': {error}"),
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
                Verdict {
                    errors: Vec::new(),
                    ..verdict
                }
            }
            Action::Missing => {
                let complaint = format!("ERROR: could not find module by name='{name}'");
                self.arguments.complain(&complaint);
                Verdict {
                    errno: Errno::ENOENT.0,
                    ..Verdict::default()
                }
            }
        })
    }
}

fn is_in_kernel(module: &Module) -> bool {
    module.is_builtin() || running::is_live(&module.name())
}

fn loaded() -> Verdict {
    Verdict::refusal("".as_ref(), &fault!(ALREADY_LOADED, "it is in the kernel"))
}
