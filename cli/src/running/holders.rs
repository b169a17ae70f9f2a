// SPDX-License-Identifier: GPL-2.0

//! Why a module will not unload.
//!
//! The kernel records which modules hold another. For the rest it keeps only a count, so open
//! devices and mounts are matched to the module by their driver or by their name.

use super::{Loaded, read};
use crate::file::normal_name;
use crate::output::{escaped, shown};
use anyhow::Result;
use rustix::fs::{major, minor};
use rustix::io::Errno;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Unloads the module `name`, or finds out why that cannot be done.
pub fn unload(name: &str) -> Result<Result<(), Vec<String>>> {
    let Err(error) = super::unload(name) else {
        return Ok(Ok(()));
    };
    let errno = Errno::from_io_error(&error).unwrap_or(Errno::INVAL);
    let mut reasons = match errno {
        Errno::NOENT => vec!["it is not loaded".to_owned()],
        Errno::PERM => vec!["it takes root, and kernel.modules_disabled must be 0".to_owned()],
        _ => super::module(name)?
            .as_ref()
            .map_or(Ok(Vec::new()), explain)?,
    };
    if reasons.is_empty() {
        reasons.push(crate::verdict::strerror(errno.raw_os_error()));
    }
    Ok(Err(reasons))
}

/// What keeps `module` loaded, one sentence each.
pub fn explain(module: &Loaded) -> Result<Vec<String>> {
    let mut reasons = Vec::new();
    if module.permanent {
        reasons.push("it has no exit function, so it can never be unloaded".to_owned());
    }
    if module.state != "live" {
        reasons.push(format!("it is still {}", module.state));
    }
    if !module.used_by.is_empty() {
        reasons.push(format!("it is used by {}", module.used_by.join(", ")));
    }
    let others = module.references.unwrap_or(0) - module.used_by.len() as i64;
    if others > 0 {
        let found = [open_devices(&module.name)?, mounts(&module.name)?].concat();
        if found.is_empty() {
            reasons.push(format!(
                "the kernel counts {others} reference(s) from no module, and does not record whose"
            ));
        }
        reasons.extend(found);
    }
    Ok(reasons)
}

fn children(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

fn open_devices(module: &str) -> Result<Vec<String>> {
    let (majors, mut found) = (read("/proc/devices")?, BTreeSet::new());
    for process in children("/proc") {
        let pid = process
            .file_name()
            .and_then(|pid| pid.to_str()?.parse().ok());
        let Some(pid) = pid.filter(|&pid: &u32| pid != std::process::id()) else {
            continue;
        };
        for descriptor in children(process.join("fd")) {
            // A process that ends meanwhile holds nothing.
            if is_device_of(&descriptor, module, &majors)
                && let Ok(command) = fs::read(process.join("comm"))
                && let Ok(device) = descriptor.read_link()
            {
                let (command, device) = (escaped(command.trim_ascii()), shown(device));
                found.insert(format!("process {pid} ({command}) has {device} open"));
            }
        }
    }
    Ok(found.into_iter().collect())
}

fn is_device_of(descriptor: &Path, module: &str, majors: &str) -> bool {
    let Ok(file) = descriptor.metadata() else {
        return false;
    };
    let (characters, blocks) = majors.split_once("\n\n").unwrap_or_default();
    let (class, majors) = match file.file_type() {
        kind if kind.is_char_device() => ("char", characters),
        kind if kind.is_block_device() => ("block", blocks),
        _ => return false,
    };
    let (major, minor) = (major(file.rdev()), minor(file.rdev()));
    let device = PathBuf::from(format!("/sys/dev/{class}/{major}:{minor}"));
    let links = [device.join("device/driver/module"), device];
    let links = links.iter().filter_map(|link| link.read_link().ok());
    let mut names = links.filter_map(|to| Some(normal_name(to.file_name()?.as_bytes())));
    let registration = format!("{major} {module}");
    names.any(|name| name == module) || majors.lines().any(|line| line.trim() == registration)
}

fn mounts(module: &str) -> Result<Vec<String>> {
    let table = read("/proc/mounts")?;
    let found = table.lines().filter_map(|line| {
        let mut words = line.split(' ').skip(1);
        let (place, kind) = (words.next()?, words.next()?);
        (normal_name(kind.as_bytes()) == module).then(|| format!("{} is mounted", shown(place)))
    });
    Ok(found.collect())
}
