// SPDX-License-Identifier: GPL-2.0

//! Questions to kmod, which knows names, aliases, soft dependencies and `modprobe.d`.
//!
//! kmod is only ever asked. No call that is made here lets it load a module.

use crate::file::{name_by_path, normal_name};
use crate::output::shown;
use anyhow::{Context, Result, anyhow, ensure};
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const NOT_RUN: &str = "cannot run kmod, which resolves names; install the package kmod";

/// kmod's multi-call binary as `program`. A program of that name may well be a link to rsloader.
pub fn command(program: &str) -> Command {
    let mut command = Command::new("kmod");
    command.arg0(program).env_remove("MODPROBE_OPTIONS");
    command
}

/// What loading a module comes to.
#[derive(Clone, PartialEq, Eq)]
pub enum Action {
    /// Its file is loaded.
    Insert(PathBuf),
    /// A shell command of `modprobe.d` is run.
    Install(OsString),
    /// Nothing: it is part of the kernel.
    Builtin,
}

/// One line of kmod's answer.
pub struct Entry {
    pub name: String,
    pub action: Action,
    /// The parameters from `modprobe.d` and the kernel's command line.
    pub params: Vec<u8>,
}

/// What kmod printed, and its complaint if it failed.
pub struct Answer<T> {
    pub items: Vec<T>,
    pub complaint: Option<String>,
}

/// The modules of one kernel, under one configuration.
#[derive(Default)]
pub struct Kmod {
    /// modprobe's `-d`.
    pub root: Option<PathBuf>,
    /// modprobe's `-S`.
    pub release: Option<OsString>,
    /// modprobe's `-C`.
    pub configs: Vec<PathBuf>,
}

impl Kmod {
    /// For the modules in `folder`, which is `ROOT/lib/modules/RELEASE`.
    pub fn of_folder(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().with_context(|| shown(folder))?;
        let above = folder
            .parent()
            .filter(|above| above.ends_with("lib/modules"));
        let root = above.and_then(|above| above.ancestors().nth(2));
        let root = root.ok_or_else(|| anyhow!("{} is not in a lib/modules", shown(&folder)))?;
        Ok(Self {
            root: Some(root.to_owned()),
            release: folder.file_name().map(OsStr::to_owned),
            configs: Vec::new(),
        })
    }

    /// The folder of the modules.
    pub fn folder(&self) -> PathBuf {
        let root = self.root.as_deref().unwrap_or("/".as_ref());
        let release = self.release.clone().unwrap_or_else(crate::running::release);
        root.join("lib/modules").join(release)
    }

    /// kmod's modprobe, told where the modules and the configuration are.
    pub fn modprobe(&self) -> Command {
        let mut modprobe = command("modprobe");
        let root = self.root.iter().map(|root| ("-d", root.as_os_str()));
        let release = self.release.iter().map(|release| ("-S", &**release));
        let configs = self.configs.iter().map(|path| ("-C", path.as_os_str()));
        for (flag, value) in root.chain(release).chain(configs) {
            modprobe.arg(flag).arg(value);
        }
        modprobe
    }

    /// The modules that the `names` and aliases stand for.
    pub fn resolve(&self, names: &[&OsStr]) -> Result<Answer<String>> {
        let Answer { items, complaint } = self.ask(&["--resolve-alias"], names)?;
        let items = items.iter().map(|name| normal_name(name)).collect();
        Ok(Answer { items, complaint })
    }

    /// What modprobe with these `flags`, which must make it list its actions, would do for `names`.
    pub fn actions(&self, flags: &[&str], names: &[&OsStr]) -> Result<Answer<Entry>> {
        let Answer { items, complaint } = self.ask(flags, names)?;
        let mut installs = Vec::new();
        if items.iter().any(|line| line.starts_with(b"install ")) {
            // Several modules may share a command, and kmod does not say whose turn it is.
            let wanted = self.resolve(names)?.items;
            installs = self.config()?.installs;
            installs.sort_by_key(|(name, _)| !wanted.contains(name));
        }
        let entries = items.iter().map(|line| {
            let unknown = || anyhow!("kmod's line is not understood: {}", shown(os(line)));
            parse_entry(line, &mut installs).ok_or_else(unknown)
        });
        let items = entries.collect::<Result<_>>()?;
        Ok(Answer { items, complaint })
    }

    /// The parts of the configuration that the list of actions does not show.
    pub fn config(&self) -> Result<Config> {
        let mut modprobe = self.modprobe();
        let modprobe = modprobe.arg("--showconfig").stderr(Stdio::null());
        let mut child = modprobe.stdout(Stdio::piped()).spawn().context(NOT_RUN)?;
        let lines = BufReader::new(child.stdout.take().context(NOT_RUN)?).split(b'\n');
        let mut config = Config::default();
        // Megabytes of aliases follow the first empty line. Closing the pipe spares kmod them.
        let mut lines = lines.map_while(Result::ok);
        let is_whole = lines.any(|line| {
            config.add(&line);
            line.is_empty()
        });
        drop(lines);
        child.wait()?;
        ensure!(is_whole, "kmod's `modprobe --showconfig` failed");
        Ok(config)
    }

    fn ask(&self, flags: &[&str], names: &[&OsStr]) -> Result<Answer<Vec<u8>>> {
        let mut modprobe = self.modprobe();
        modprobe.arg("--dry-run").args(flags);
        modprobe.args((names.len() > 1).then_some("--all"));
        let output = modprobe.arg("--").args(names).output().context(NOT_RUN)?;
        let lines = output.stdout.split(|&byte| byte == b'\n');
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint.lines().map(shown).collect::<Vec<_>>().join("\n");
        Ok(Answer {
            items: lines.filter(|l| !l.is_empty()).map(Vec::from).collect(),
            complaint: (!output.status.success()).then_some(complaint),
        })
    }
}

/// Lines of `modprobe --showconfig`.
#[derive(Default)]
pub struct Config {
    /// Each module, or pattern, that has an install command, with that command.
    installs: Vec<(String, Vec<u8>)>,
    /// The modules, or patterns, that want others loaded first.
    pub with_pre: Vec<String>,
    /// Those that want others loaded afterwards.
    pub with_post: Vec<String>,
}

impl Config {
    fn add(&mut self, line: &[u8]) {
        let mut words = line.splitn(3, |&byte| byte == b' ');
        let (Some(kind), Some(name), Some(value)) = (words.next(), words.next(), words.next())
        else {
            return;
        };
        let says = |word: &[u8]| kind == b"softdep" && value.windows(word.len()).any(|w| w == word);
        if kind == b"install" {
            self.installs.push((normal_name(name), value.to_vec()));
        }
        self.with_pre
            .extend(says(b"pre:").then(|| normal_name(name)));
        self.with_post
            .extend(says(b"post:").then(|| normal_name(name)));
    }
}

/// Whether a name in the configuration is a shell pattern.
pub fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

fn os(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

/// An install command that is used moves to the end of `installs`, so that its like comes next.
fn parse_entry(line: &[u8], installs: &mut [(String, Vec<u8>)]) -> Option<Entry> {
    let entry = |name, action, params: &[u8]| Entry {
        name,
        action,
        params: params.trim_ascii().to_vec(),
    };
    if let Some(name) = line.strip_prefix(b"builtin ") {
        return Some(entry(normal_name(name), Action::Builtin, b""));
    }
    // A path or a command may have spaces too, so each space is tried as the end of it.
    let is_install = line.starts_with(b"install ");
    let rest = line
        .strip_prefix(b"insmod ")
        .or(line.strip_prefix(b"install "))?;
    let spaces = (0..rest.len()).filter(|&at| rest[at] == b' ');
    let mut splits = spaces.map(|at| rest.split_at(at));
    if !is_install {
        let is_end = |path: &Path| crate::file::is_ko(path) || path.is_file();
        let (path, params) = splits.find(|(path, _)| is_end(os(path).as_ref()))?;
        let path = PathBuf::from(os(path));
        return Some(entry(name_by_path(&path), Action::Insert(path), params));
    }
    splits.rev().find_map(|(command, params)| {
        let at = installs.iter().position(|(_, known)| known == command)?;
        let name = installs[at].0.clone();
        installs[at..].rotate_left(1);
        Some(entry(name, Action::Install(os(command).into()), params))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_have_spaces() {
        let entry = parse_entry(b"insmod /my root/snd-a.ko.xz x=1 y=a.ko ", &mut []).unwrap();
        assert_eq!(entry.name, "snd_a");
        assert!(entry.action == Action::Insert("/my root/snd-a.ko.xz".into()));
        assert_eq!(entry.params, b"x=1 y=a.ko");
    }

    #[test]
    fn modules_that_share_an_install_command_are_told_apart() {
        let mut config = Config::default();
        for line in ["install a echo", "install b echo x", "install c echo x"] {
            config.add(line.as_bytes());
        }
        let mut next = || parse_entry(b"install echo x p=1", &mut config.installs).unwrap();
        let (first, second) = (next(), next());
        assert_eq!([first.name, second.name], ["b", "c"]);
        assert_eq!(first.params, b"p=1");
    }
}
