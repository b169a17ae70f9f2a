// SPDX-License-Identifier: GPL-2.0

//! The running kernel, as /proc and /sys show it.

pub mod holders;
pub mod log;

use crate::file::Tables;
use crate::output::hex;
use anyhow::{Context, Result};
use serde::Serialize;
use std::collections::HashSet;
use std::ffi::{CString, OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Its release, as `uname -r` prints it.
pub fn release() -> OsString {
    OsStr::from_bytes(rustix::system::uname().release().to_bytes()).to_owned()
}

/// The folder of its installed modules.
pub fn modules_folder() -> PathBuf {
    Path::new("/lib/modules").join(release())
}

/// A line of /proc/modules.
#[derive(Clone, Serialize)]
pub struct Loaded {
    pub name: String,
    pub size: u64,
    /// Unknown on a kernel that cannot unload.
    pub references: Option<i64>,
    /// The modules that import from it.
    pub used_by: Vec<String>,
    /// It has an init function and no exit function.
    pub permanent: bool,
    pub state: String,
    /// The letters of the taints that it caused.
    pub taints: String,
}

impl Loaded {
    fn parse(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split(' ').chain([""]).collect();
        let [name, size, references, users, state, _address, taints, ..] = words[..] else {
            return None;
        };
        let users = users.split(',');
        let is_module = |user: &&str| !matches!(*user, "" | "-" | "[permanent]");
        Some(Self {
            name: crate::output::escaped(name.as_bytes()),
            size: size.parse().ok()?,
            references: references.parse().ok(),
            permanent: users.clone().any(|user| user == "[permanent]"),
            used_by: users.filter(is_module).map(crate::output::shown).collect(),
            state: state.to_lowercase(),
            taints: taints.matches(char::is_alphabetic).collect(),
        })
    }
}

fn read(path: &str) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {path}"))?;
    Ok(String::from_utf8_lossy_owned(bytes))
}

/// The loaded modules, the latest first.
pub fn modules() -> Result<Vec<Loaded>> {
    Ok(read("/proc/modules")?
        .lines()
        .filter_map(Loaded::parse)
        .collect())
}

/// The loaded module called `name`.
pub fn module(name: &str) -> Result<Option<Loaded>> {
    Ok(modules()?.into_iter().find(|module| module.name == name))
}

/// A module's folder in sysfs.
pub fn sysfs(name: &str) -> PathBuf {
    Path::new("/sys/module").join(name.replace('/', "_"))
}

/// A number that tells this load of the module `name` from all others since the boot.
pub fn instance(name: &str) -> std::io::Result<u64> {
    Ok(sysfs(name).metadata()?.ino())
}

/// Whether the module `name` is loaded and its init has returned.
pub fn is_live(name: &str) -> bool {
    fs::read(sysfs(name).join("initstate")).is_ok_and(|state| state == b"live\n")
}

/// Unloads the module `name`, unless it is in use.
pub fn unload(name: &str) -> std::io::Result<()> {
    let instance = instance(name);
    rustix::system::delete_module(&CString::new(name)?, 0)?;
    instance
        .into_iter()
        .for_each(crate::device::history::forget);
    Ok(())
}

/// Whether the kernel has started this process, as it does `kernel.modprobe`.
pub fn is_kernel_helper() -> bool {
    const PF_KTHREAD: u64 = 0x0020_0000;
    let parent = std::os::unix::process::parent_id();
    // proc_pid_stat(5): the flags are the seventh field after the name.
    if let Ok(stat) = fs::read(format!("/proc/{parent}/stat"))
        && let Some((_, fields)) = String::from_utf8_lossy(&stat).rsplit_once(')')
        && let Some(Ok(flags)) = fields.split_whitespace().nth(6).map(str::parse::<u64>)
    {
        return flags & PF_KTHREAD != 0;
    }
    false
}

/// The names that the kernel and its loaded modules export.
pub fn exports() -> Result<HashSet<Vec<u8>>> {
    let text = fs::read("/proc/kallsyms").context("cannot read /proc/kallsyms")?;
    let names = crate::offline::addresses::entries(&text);
    let names = names.filter_map(|entry| entry.name.strip_prefix(b"__ksymtab_"));
    Ok(names.map(Vec::from).collect())
}

/// Whether a loaded module was built as a given file.
#[derive(Clone, Serialize)]
pub struct Sameness {
    /// Unknown if the two have no build id to compare.
    pub same: Option<bool>,
    pub explanation: String,
}

impl Sameness {
    /// Compares the loaded module `name` with a file, by build id or else by `srcversion`.
    pub fn of(name: &str, file: &Tables<'_>) -> Self {
        let read = |attribute| fs::read(sysfs(name).join(attribute));
        let (notes, source) = (read("notes/.note.gnu.build-id"), read("srcversion"));
        let loaded = notes.as_deref().map(rsloader_link::elf::build_id_in);
        let sources = source.as_deref().ok().zip(file.info("srcversion"));
        let (same, explanation) = match (loaded, file.elf.build_id()) {
            (Ok(Some(loaded)), Some(own)) if loaded == own => {
                (Some(true), format!("is this file (build id {})", hex(own)))
            }
            (Ok(Some(loaded)), Some(own)) => {
                let ids = format!("its build id is {}, not {}", hex(loaded), hex(own));
                (Some(false), format!("is not this file: {ids}"))
            }
            _ if sources.is_some_and(|(loaded, own)| loaded.trim_ascii() != own) => {
                (Some(false), "is not this file: srcversion differs".into())
            }
            (Err(error), _) if error.kind() != std::io::ErrorKind::NotFound => {
                (None, format!("has a build id that cannot be read: {error}"))
            }
            _ => {
                let why = "one of them, like any bare .o, has no build id";
                (None, format!("may or may not be this file: {why}"))
            }
        };
        Self {
            same,
            explanation: format!("the loaded build {explanation}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_proc_modules() {
        let module = Loaded::parse("a 12288 2 b,c,[permanent], Loading 0x0 (OE+)").unwrap();
        assert_eq!((module.size, module.references), (12288, Some(2)));
        assert_eq!(module.used_by, ["b", "c"]);
        assert_eq!([module.state, module.taints], ["loading", "OE"]);
        assert!(module.permanent);
        let plain = Loaded::parse("a 1 - - Live 0x0").unwrap();
        assert!(plain.used_by.is_empty() && plain.references.is_none() && !plain.permanent);
    }
}
