// SPDX-License-Identifier: GPL-2.0

//! `rsloader reload`.

use super::{load, unload};
use crate::device::Device;
use crate::kmod::Kmod;
use crate::output::{Format, complain, shown};
use crate::plan::{Outcome, Plan, Request, Status};
use crate::running;
use crate::verdict::{Timing, Verdict, fault};
use anyhow::Result;
use rsloader_link::object::Force;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The file is polled, since inotify misses what a host writes to a folder that it shares.
const POLL: Duration = Duration::from_millis(250);

/// Replace a loaded module with a new build, if that passes the check
#[derive(clap::Args)]
pub struct Reload {
    file: PathBuf,
    #[arg(value_name = "key=value")]
    params: Vec<OsString>,
    /// Stay, and reload each time that the file is built again
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    format: Format,
}

impl Reload {
    pub fn run(self) -> Result<bool> {
        let device = Device::open()?;
        if !self.watch {
            return self.once(&device);
        }
        loop {
            let tried = version(&self.file);
            self.once(&device)?;
            complain(format_args!("rsloader: watching {}", shown(&self.file)));
            wait_for_another(&self.file, tried);
        }
    }

    fn once(&self, device: &Device) -> Result<bool> {
        let mut requests = [Request::of_file(&self.file, &self.params)];
        let mut plan = Plan::of(&mut requests, &Kmod::default())?;
        let mut outcomes = load::refusals(&requests, &plan)?;
        let name = &requests[0].modules[0];
        // The check needs the dependencies, which are the steps before the file's own.
        plan.steps
            .truncate(plan.position(name).map_or(0, |own| own + 1));
        if let Some(own) = plan.steps.pop().filter(|_| outcomes.is_empty()) {
            outcomes = load::load(device, &plan, None);
            let verdict = match crate::file::open(&self.file) {
                Ok(file) => self.replace(device, &file, &own.params)?,
                Err(fault) => Verdict::refusal(&self.file, &fault),
            };
            outcomes.push(Outcome::of(name, verdict));
            plan.steps.push(own);
            load::undo_needless(&plan, &mut outcomes);
        }
        let mut is_ok = false;
        if let Some(Outcome { status, verdict }) = outcomes.last_mut() {
            is_ok = *status == Status::Loaded;
            if !is_ok && running::is_live(name) {
                verdict.notes.push("the old build stays loaded".to_owned());
            }
        }
        outcomes.retain(|outcome| outcome.status != Status::AlreadyLoaded);
        load::print(outcomes, self.timing, self.format)?;
        Ok(is_ok)
    }

    /// One descriptor serves the check and the load, so a rebuild cannot come between them.
    fn replace(&self, device: &Device, file: &File, params: &[u8]) -> Result<Verdict> {
        let mut checked = device.dry_run(&self.file, file, Force::default());
        let Some(name) = checked.module.clone().filter(|_| checked.is_ok()) else {
            return Ok(checked);
        };
        let is_loaded = running::module(&name)?.is_some();
        if is_loaded {
            let removal = unload::unload(&name)?;
            if !removal.unloaded {
                let reasons = removal.reasons.join("; ");
                checked.refuse(&fault!(NAME_BUSY, "{name} will not unload: {reasons}"));
                checked.errors[0].fix = "free or unload what holds it, and reload again".to_owned();
                return Ok(checked);
            }
        }
        let mut verdict = device.load_open(&self.file, file, params, Force::default());
        if is_loaded {
            verdict.notes.push("the old build was unloaded".to_owned());
        }
        Ok(verdict)
    }
}

/// What changes when a file is written or replaced.
type Version = Option<(u64, u64, i64, i64)>;

fn version(path: &Path) -> Version {
    let file = path.metadata().ok()?;
    Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

/// Returns once the file differs from what was `tried`, and has been left alone for a while.
fn wait_for_another(path: &Path, tried: Version) {
    let mut seen = tried;
    loop {
        std::thread::sleep(POLL);
        let before = std::mem::replace(&mut seen, version(path));
        if seen.is_some() && seen != tried && seen == before {
            return;
        }
    }
}
