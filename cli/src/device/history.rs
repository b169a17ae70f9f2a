// SPDX-License-Identifier: GPL-2.0

//! What the command has loaded, so that a reload can keep its parameters and put it back.
//!
//! A record is named after the inode of the module's folder in sysfs. Each load gets a new one, so
//! a record never passes for a later module of the same name.

use super::Job;
use crate::file::Stamp;
use crate::running;
use rsloader_link::object::Force;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, DirEntryExt};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Once};

const FOLDER: &str = "/run/rsloader";

/// Inode numbers begin again at each boot, and not every /run is emptied then.
static BOOT: LazyLock<Option<String>> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").ok());

/// One load.
#[derive(Serialize, Deserialize)]
pub struct Record {
    boot: Option<String>,
    path: OsString,
    stamp: Stamp,
    pub params: Vec<u8>,
    /// Of vermagic, and of symbol versions.
    force: (bool, bool),
    #[serde(skip)]
    copy: PathBuf,
}

/// The places of the record of a [`running::instance`], and of the copy of its file.
fn places(instance: u64) -> [PathBuf; 2] {
    ["json", "ko"].map(|suffix| Path::new(FOLDER).join(format!("{instance}.{suffix}")))
}

/// Removes the record of a module that is unloaded, if there is one.
pub fn forget(instance: u64) {
    for path in places(instance) {
        let _ = fs::remove_file(path);
    }
}

/// Records that `job` has just loaded the module `name`.
pub fn record(name: &str, job: &Job) -> io::Result<()> {
    static TIDY: Once = Once::new();
    TIDY.call_once(|| {
        let _ = DirBuilder::new().mode(0o700).create(FOLDER);
        let _ = forget_unloaded();
    });
    let [place, copy] = places(running::instance(name)?);
    // Copies of all installed modules would take much memory, and those files seldom change.
    let is_installed = job.path.starts_with("/lib/modules") && job.stamp.is_at(&job.path);
    if is_installed || copy_file(job, &copy).is_err() {
        let _ = fs::remove_file(&copy);
    }
    let record = Record {
        boot: BOOT.clone(),
        path: std::path::absolute(&job.path)?.into(),
        stamp: job.stamp,
        params: job.params.clone(),
        force: (job.force.vermagic, job.force.versions),
        copy,
    };
    fs::write(place, serde_json::to_vec(&record)?)
}

fn copy_file(job: &Job, to: &Path) -> io::Result<()> {
    let run = rustix::fs::statvfs(FOLDER)?;
    // A full /run would break the system's services.
    if job.file.metadata()?.len() > run.f_bavail.saturating_mul(run.f_frsize) / 4 {
        return Err(io::ErrorKind::StorageFull.into());
    }
    job.copy_to(&mut File::create(to)?)
}

/// Removes the records of modules that other programs have unloaded.
fn forget_unloaded() -> io::Result<()> {
    // In this order, so that the record of a load in between is not taken for an old one.
    let records = fs::read_dir(FOLDER)?.collect::<io::Result<Vec<_>>>()?;
    let loaded = fs::read_dir("/sys/module")?.map(|entry| Ok(entry?.ino()));
    let loaded = loaded.collect::<io::Result<HashSet<_>>>()?;
    for path in records.iter().map(fs::DirEntry::path) {
        let inode = path.file_stem().and_then(|it| it.to_str()?.parse().ok());
        if inode.is_some_and(|inode| !loaded.contains(&inode)) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

impl Record {
    /// That of the loaded module `name`, if the command has loaded it.
    pub fn of(name: &str) -> Option<Self> {
        let [place, copy] = places(running::instance(name).ok()?);
        let record: Self = serde_json::from_slice(&fs::read(place).ok()?).ok()?;
        (record.boot == *BOOT).then_some(Self { copy, ..record })
    }

    /// The ways to do that load again: from a snapshot, and from the file if it is as it was.
    pub fn jobs(&self) -> impl Iterator<Item = Job> {
        let (vermagic, versions) = self.force;
        let open = |path| Job::open(path, &self.params, Force { vermagic, versions }).ok();
        let path = PathBuf::from(&self.path);
        let original = open(self.path.as_ref()).filter(|job| job.stamp == self.stamp);
        let copy = open(&self.copy).map(|job| Job { path, ..job });
        let snapshot = copy
            .iter()
            .chain(&original)
            .find_map(|job| job.snapshot().ok());
        snapshot.into_iter().chain(original)
    }
}
