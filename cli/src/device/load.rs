// SPDX-License-Identifier: GPL-2.0

//! One load, on a thread of its own: an oops kills the thread that it happens in, and no other.

use super::thread::Thread;
use super::{Device, history, ioctl};
use crate::file::{self, Stamp};
use crate::running::log::Log;
use crate::verdict::{Verdict, fault};
use rsloader_link::base::fault::{Code, codes};
use rsloader_link::object::Force;
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Seek, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Only the kernel's log explains these.
static LOGGED: [&Code; 4] = [
    &codes::INIT_FAILED,
    &codes::BAD_PARAMETER,
    &codes::REGISTRATION_FAILED,
    &codes::BAD_BTF,
];
/// How many lines of the log a verdict holds.
const MAX_LINES: usize = 40;

/// An open file, and how to load it.
#[derive(Clone)]
pub struct Job {
    /// What to call the file, which may be a copy.
    pub path: PathBuf,
    pub file: Arc<File>,
    /// That of the file when it was opened.
    pub stamp: Stamp,
    pub params: Vec<u8>,
    pub force: Force,
}

impl Job {
    pub fn open(path: &Path, params: &[u8], force: Force) -> rsloader_link::Result<Self> {
        let file = file::open(path)?;
        Ok(Self {
            path: path.to_owned(),
            stamp: Stamp::of(file.metadata()),
            file: Arc::new(file),
            params: params.to_vec(),
            force,
        })
    }

    /// The same with a copy of the file in memory, which no other process has.
    pub fn snapshot(&self) -> io::Result<Self> {
        let mut copy = File::from(memfd_create("rsloader", MemfdFlags::CLOEXEC)?);
        self.copy_to(&mut copy)?;
        Ok(Self {
            stamp: Stamp::of(copy.metadata()),
            file: Arc::new(copy),
            ..self.clone()
        })
    }

    /// Copies the file, and fails if it is no longer as it was opened.
    pub(super) fn copy_to(&self, copy: &mut File) -> io::Result<()> {
        let mut file = &*self.file;
        file.rewind()?;
        io::copy(&mut file.take(file.metadata()?.len()), copy)?;
        match Stamp::of(file.metadata()) == self.stamp {
            true => Ok(()),
            false => Err(io::Error::other("it has changed meanwhile")),
        }
    }
}

/// A load that has begun. If it is dropped before [`Self::finish`], nothing is loaded.
pub struct Load {
    job: Job,
    // The pipe must close before the thread is waited for.
    turn: PipeWriter,
    thread: Thread<Verdict>,
}

impl Device {
    /// Loads the file at `path`.
    pub fn load_path(&self, path: &Path, params: &[u8], force: Force) -> Verdict {
        match Job::open(path, params, force) {
            Ok(job) => self.load(&job),
            Err(fault) => Verdict::refusal(path, &fault),
        }
    }

    pub fn load(&self, job: &Job) -> Verdict {
        conclude(job, || match self.spawn(job, None) {
            Ok(thread) => thread.join(),
            // With no thread to spare, an oops kills the command, as it does insmod.
            Err(_) => Some(self.call(job, self.load_flags(), None)),
        })
    }

    /// Has the kernel read, unpack and verify the file, and then wait.
    pub fn begin(&self, job: Job) -> io::Result<Load> {
        let (reader, writer) = io::pipe()?;
        Ok(Load {
            thread: self.spawn(&job, Some(reader))?,
            turn: writer,
            job,
        })
    }

    fn spawn(&self, job: &Job, turn: Option<PipeReader>) -> io::Result<Thread<Verdict>> {
        let (device, job) = (self.clone(), job.clone());
        Thread::spawn(move || {
            device.call(&job, device.load_flags(), turn.as_ref().map(AsFd::as_fd))
        })
    }

    fn load_flags(&self) -> u32 {
        u32::from(self.marks) * ioctl::AUTOCLEAN
    }
}

impl Load {
    /// Gives it its turn, and waits for its end.
    pub fn finish(self) -> Verdict {
        conclude(&self.job, || {
            // Nobody reads the pipe any more if the file has been refused already.
            let _ = (&self.turn).write_all(&[0]);
            // A call that a signal restarts must not wait for a second byte.
            drop(self.turn);
            self.thread.join()
        })
    }
}

/// Does the `load` of `job`, which gives no verdict if its thread was killed.
fn conclude(job: &Job, load: impl FnOnce() -> Option<Verdict>) -> Verdict {
    let log = Log::from_now();
    let mut verdict = load().unwrap_or_else(|| {
        let fault = fault!(
            CRASHED,
            "the module crashed, and the kernel killed its loader's thread"
        );
        Verdict {
            has_crashed: true,
            ..Verdict::refusal(&job.path, &fault)
        }
    });
    if verdict.is_ok()
        && let Some(name) = &verdict.module
    {
        // If this fails, a reload says that it cannot put this build back.
        let _ = history::record(name, job);
    } else if verdict.has_crashed || LOGGED.iter().any(|code| verdict.has(code)) {
        match log {
            Ok(mut log) => {
                let mut lines: Vec<_> = log.new_lines().collect();
                lines.retain(|line| !line.starts_with("rsloader: "));
                // An oops begins with its cause, and any other failure ends with it.
                let excess = lines.len().saturating_sub(MAX_LINES);
                let start = if verdict.has_crashed { 0 } else { excess };
                verdict.log = lines.drain(start..).take(MAX_LINES).collect();
            }
            Err(error) => {
                let note = format!("cannot read /dev/kmsg: {error}");
                verdict.notes.push(note);
            }
        }
    }
    verdict
}
