// SPDX-License-Identifier: GPL-2.0

//! `rsloader check`.

use crate::device::{Device, Job};
use crate::file::{self, ModuleFile};
use crate::offline::{Choice, FileModule, Kernel};
use crate::output::{Format, Progress, shown};
use crate::parallel;
use crate::providers::Finder;
use crate::running::{self, Sameness};
use crate::verdict::{Timing, Verdict};
use anyhow::{Context, Result, ensure};
use rsloader_link::base::fault::codes;
use rsloader_link::object::Force;
use rsloader_link::policy::signature::Enforcement;
use serde::Serialize;
use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const NOT_CHECKED: &str = "the values of parameters, the module's BTF, and its init function";
const NOT_CHECKED_OFFLINE: [&str; 3] = [
    "whether a signature is valid and its key is trusted",
    "what is set at boot or later: sig_enforce, lockdown, module_blacklist=, security modules",
    "which modules are loaded: those that a module needs are taken to load first",
];

/// Say whether modules will load, and if not, why
///
/// The running kernel judges them in a dry run, which takes root. With --kernel they are linked
/// here instead, which takes neither root nor rsloader.ko.
#[derive(clap::Args)]
pub struct Check {
    /// Modules, or folders to search for .ko files
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    choice: Choice,
    /// Judge as if module.sig_enforce were set
    #[arg(long, requires = "kernel")]
    sig_enforce: bool,
    /// Judge as if the kernel were in lockdown, as it is under Secure Boot
    #[arg(long, requires = "kernel")]
    lockdown: bool,
    /// Also show the modules in folders that pass
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Findings {
    kernel: String,
    files: Vec<Verdict>,
    not_checked: Vec<&'static str>,
}

impl Check {
    pub fn run(self) -> Result<bool> {
        let files = self.files()?;
        let mut findings = match self.choice.kernel {
            Some(_) => self.offline(&files)?,
            None => in_running_kernel(&files)?,
        };
        findings
            .files
            .iter_mut()
            .for_each(|verdict| self.timing.apply(verdict));
        self.format
            .print(&findings, |out| self.write(out, &findings))?;
        Ok(findings.files.iter().all(Verdict::is_ok))
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in &self.paths {
            if !path.is_dir() {
                files.push(path.clone());
                continue;
            }
            let before = files.len();
            for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
                let entry = entry.map_err(|error| anyhow::anyhow!(shown(error.to_string())))?;
                if file::is_ko(entry.path()) && !entry.file_type().is_dir() {
                    files.push(entry.into_path());
                }
            }
            ensure!(files.len() > before, "{} holds no .ko file", shown(path));
        }
        Ok(files)
    }

    fn offline(&self, files: &[PathBuf]) -> Result<Findings> {
        let mut kernel = Kernel::open(&self.choice)?;
        if self.sig_enforce {
            kernel.signature_gate = Some(Enforcement::SigEnforce);
        } else if self.lockdown {
            kernel.signature_gate.get_or_insert(Enforcement::Lockdown);
        }
        // Files may import from each other. Few do, so they are read again only if one may.
        let (mut verdicts, exporters): (Vec<_>, Vec<_>) =
            link_all(&kernel, files).into_iter().unzip();
        let exporters: Vec<_> = exporters.into_iter().flatten().collect();
        let mut has_learnt = !exporters.is_empty() && files.len() > 1;
        exporters
            .into_iter()
            .for_each(|module| kernel.learn(module));
        let mut finder = kernel.finder();
        for verdict in verdicts.iter().filter(|verdict| lacks_symbols(verdict)) {
            if let Ok(file) = ModuleFile::read(&verdict.file) {
                has_learnt |= kernel.learn_providers(&file, &mut finder)? > 0;
            }
        }
        if has_learnt {
            verdicts = link_all(&kernel, files)
                .into_iter()
                .map(|(v, _)| v)
                .collect();
        }
        Ok(Findings {
            kernel: kernel.release,
            files: verdicts,
            not_checked: [&NOT_CHECKED_OFFLINE[..], &[NOT_CHECKED]].concat(),
        })
    }

    fn write(&self, out: &mut dyn Write, findings: &Findings) -> io::Result<()> {
        let named: HashSet<_> = self.paths.iter().collect();
        for verdict in &findings.files {
            if self.verbose || !verdict.is_ok() || named.contains(&verdict.file) {
                verdict.write_check(out)?;
            }
        }
        let count = findings.files.len();
        let good = findings
            .files
            .iter()
            .filter(|verdict| verdict.is_ok())
            .count();
        writeln!(out, "{good} of {count} fit for Linux {}", findings.kernel)?;
        let mut not_checked = findings.not_checked.iter().filter(|_| good > 0);
        not_checked.try_for_each(|what| writeln!(out, "not checked: {what}"))
    }
}

/// Each file's verdict, and what it exports if the kernel's files do not say that already.
fn link_all(kernel: &Kernel, files: &[PathBuf]) -> Vec<(Verdict, Option<FileModule>)> {
    let progress = Progress::new("checking", files.len());
    parallel::map(files, |path| {
        let mut verdict = Verdict::new(path);
        let file = ModuleFile::read_timed(path, &mut verdict.times);
        let file = file.inspect_err(|fault| verdict.refuse(fault)).ok();
        let exporters = file.and_then(|file| {
            kernel.link(&file, kernel.any_placement(), &mut verdict, |_| ());
            note_signature(&mut verdict, &file);
            kernel.changed_exporter(&file)
        });
        progress.advance();
        (verdict, exporters)
    })
}

fn in_running_kernel(files: &[PathBuf]) -> Result<Findings> {
    let folder = running::modules_folder();
    let mut finder = Finder::new(files, Some(&folder));
    let folder = shown(folder);
    let advice = || format!("without `--kernel {folder}`, check asks the running kernel");
    let device = Device::open().with_context(advice)?;
    let progress = Progress::new("checking", files.len());
    let mut verdicts = parallel::map(files, |path| {
        let verdict = dry_run(&device, path);
        progress.advance();
        verdict
    });
    for verdict in verdicts.iter_mut().filter(|verdict| lacks_symbols(verdict)) {
        if let Ok(file) = ModuleFile::read(&verdict.file)
            && let Ok(tables) = file.tables()
        {
            for (provider, symbols) in finder.for_running_kernel(&file.path, &tables)? {
                let provider = provider.describe(&symbols);
                let note = format!("{provider}; `rsloader load` loads it first");
                verdict.notes.push(note);
            }
        }
    }
    Ok(Findings {
        kernel: shown(running::release()),
        files: verdicts,
        not_checked: vec![NOT_CHECKED],
    })
}

fn dry_run(device: &Device, path: &Path) -> Verdict {
    let mut verdict = match Job::open(path, b"", Force::default()) {
        Ok(job) => device.dry_run(&job),
        Err(fault) => return Verdict::refusal(path, &fault),
    };
    // A file that gave the kernel no name is not worth reading again.
    if let Some(name) = verdict.module.clone()
        && let Ok(file) = ModuleFile::read(path)
    {
        note_signature(&mut verdict, &file);
        if running::is_live(&name)
            && let Ok(tables) = file.tables()
        {
            let sameness = Sameness::of(&name, &tables).explanation;
            let note = format!("{name} is loaded, and {sameness}");
            verdict.notes.push(note);
        }
    }
    verdict
}

fn lacks_symbols(verdict: &Verdict) -> bool {
    verdict.has(&codes::UNKNOWN_SYMBOL) || verdict.has(&codes::NOT_EXPORTED)
}

fn note_signature(verdict: &mut Verdict, file: &ModuleFile) {
    if verdict.module.is_none() {
        return;
    }
    verdict.notes.push(match file.signer() {
        Some(signer) => format!("it is signed: {signer}"),
        None => "it is not signed, so module.sig_enforce or lockdown (Secure Boot) would refuse it"
            .to_owned(),
    });
}
