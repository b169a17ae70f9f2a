// SPDX-License-Identifier: GPL-2.0

//! `rsloader diff`.

use super::check::{CANNOT_JUDGE, cannot_judge, files_in};
use crate::file::ModuleFile;
use crate::offline::{Changes, Kernel};
use crate::output::{ASIDE, BAD, Format, GOOD, shown, styled};
use crate::parallel;
use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Say what another kernel will break in modules that were built for this one
///
/// It compares what the two kernels say of each import, and needs no rebuild. Each KERNEL is a
/// release, /lib/modules/RELEASE, headers, a build tree, or unpacked packages.
#[derive(clap::Args)]
pub struct Diff {
    /// The kernel that the modules were built for
    #[arg(long, value_name = "KERNEL")]
    from: PathBuf,
    /// The kernel to compare it with
    #[arg(long, value_name = "KERNEL")]
    to: PathBuf,
    /// Modules, or folders to search for .ko files
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Findings {
    from: String,
    to: String,
    files: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    #[serde(serialize_with = "crate::output::lossy")]
    file: PathBuf,
    breaks: bool,
    #[serde(flatten)]
    found: Changes,
}

impl Diff {
    pub fn run(self) -> Result<ExitCode> {
        let files = files_in(&self.paths)?;
        let read = |name: &Path| match Kernel::read(name, None) {
            Ok(kernel) => Ok(Some(kernel)),
            Err(why) => cannot_judge(self.format, name, &why).map(|()| None),
        };
        let (Some(old), Some(new)) = (read(&self.from)?, read(&self.to)?) else {
            return Ok(CANNOT_JUDGE.into());
        };
        let files = parallel::map(&files, |path| {
            Finding::of(path, &old, &new).with_context(|| shown(path))
        });
        let findings = Findings {
            files: files.into_iter().collect::<Result<_>>()?,
            from: old.release,
            to: new.release,
        };
        self.format.print(&findings, |out| {
            findings
                .files
                .iter()
                .try_for_each(|it| it.write(out, &findings.to))
        })?;
        crate::status(Ok(!findings.files.iter().any(|it| it.breaks)))
    }
}

impl Finding {
    fn of(path: &Path, old: &Kernel, new: &Kernel) -> Result<Self> {
        let facts = |fault: rsloader_link::Fault| anyhow!("{}", fault.facts());
        let file = ModuleFile::read(path).map_err(facts)?;
        let found = Changes::between(old, new, &file.tables().map_err(facts)?)?;
        Ok(Self {
            file: file.path,
            breaks: found.changes.iter().any(|change| change.breaks),
            found,
        })
    }

    fn write(&self, out: &mut dyn Write, release: &str) -> io::Result<()> {
        let (style, outcome) = if self.breaks {
            (BAD, "breaks")
        } else {
            (GOOD, "no import breaks")
        };
        writeln!(
            out,
            "{}: {} on Linux {release}",
            shown(&self.file),
            styled(style, outcome)
        )?;
        for change in &self.found.changes {
            let (style, label) = if change.breaks {
                (BAD, "breaks")
            } else {
                (ASIDE, "note")
            };
            let label = styled(style, format!("{label}[{}]", change.kind));
            writeln!(out, "  {label}: {}: {}", change.symbol, change.facts)?;
        }
        for (what, names) in [
            ("not from the old kernel", &self.found.foreign),
            ("without a prototype to compare", &self.found.untyped),
        ] {
            if !names.is_empty() {
                writeln!(out, "  {}: {}", styled(ASIDE, what), names.join(", "))?;
            }
        }
        Ok(())
    }
}
