// SPDX-License-Identifier: GPL-2.0

//! `rsloader check`.

use crate::device::{Device, Job};
use crate::file::{self, ModuleFile, mistakes};
use crate::offline::{Certificate, Kernel};
use crate::output::{Format, HEADING, Progress, complain, shown, styled};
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
use std::process::ExitCode;

const NOT_CHECKED: &str = "the values of parameters, the module's BTF, and its init function";
const NOT_CHECKED_WITHOUT_CERT: &str = "whether a signature is valid and its key is trusted";
const NOT_CHECKED_OFFLINE: [&str; 2] = [
    "what is set at boot or later: sig_enforce, lockdown, module_blacklist=, security modules",
    "which modules are loaded: those that a module needs are taken to load first",
];

/// Say whether modules will load, and if not, why
///
/// The running kernel judges them in a dry run, which takes root. With --kernel they are linked
/// here instead, which takes neither root nor rsloader.ko. The exit status is 3 if a
/// kernel's files do not allow a verdict.
#[derive(clap::Args)]
pub struct Check {
    /// Modules, or folders to search for .ko files
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// A release, /lib/modules/RELEASE, headers, a build tree, or unpacked packages; may be repeated
    #[arg(short, long)]
    kernel: Vec<PathBuf>,
    /// The kernel's BTF, raw or in its vmlinux or image, if that is not found
    #[arg(long, value_name = "FILE", requires = "kernel")]
    btf: Option<PathBuf>,
    /// Judge as under Secure Boot, with this certificate as the one that the kernel trusts
    #[arg(long, value_name = "FILE", requires = "kernel")]
    cert: Option<PathBuf>,
    /// Judge as if module.sig_enforce were set
    #[arg(long, requires = "kernel")]
    sig_enforce: bool,
    /// Judge as if the kernel were in lockdown, as it is under Secure Boot
    #[arg(long, requires = "kernel")]
    lockdown: bool,
    /// Also show the modules in folders that pass, and the imports whose types were not compared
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
    not_checked: Vec<String>,
}

#[derive(Serialize)]
struct NoVerdict {
    kernel: String,
    cannot_judge: String,
}

/// The exit status if there is no verdict.
pub const CANNOT_JUDGE: u8 = 3;

/// Says why there is no verdict on the kernel `name`.
pub fn cannot_judge(format: Format, name: &Path, why: &anyhow::Error) -> io::Result<()> {
    let (kernel, cannot_judge) = (shown(name), format!("{why:#}"));
    complain(format_args!(
        "rsloader: cannot judge for {kernel}: {cannot_judge}"
    ));
    format.print(
        &NoVerdict {
            kernel,
            cannot_judge,
        },
        |_| Ok(()),
    )
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let files = files_in(&self.paths)?;
        if self.kernel.is_empty() {
            return crate::status(self.report(in_running_kernel(&files)?));
        }
        ensure!(
            self.btf.is_none() || self.kernel.len() == 1,
            "--btf goes with one --kernel"
        );
        let certificate = self.cert.as_deref().map(Certificate::open).transpose()?;
        let (mut all_pass, mut all_judged) = (true, true);
        for name in &self.kernel {
            match self.offline(name, &files, certificate.as_ref()) {
                Ok(findings) => all_pass &= self.report(findings)?,
                Err(why) => {
                    cannot_judge(self.format, name, &why)?;
                    all_judged = false;
                }
            }
        }
        match all_pass && !all_judged {
            true => Ok(CANNOT_JUDGE.into()),
            false => crate::status(Ok(all_pass)),
        }
    }

    /// Prints `findings`, and returns whether all files pass.
    fn report(&self, mut findings: Findings) -> Result<bool> {
        findings
            .files
            .iter_mut()
            .for_each(|verdict| self.timing.apply(verdict));
        self.format
            .print(&findings, |out| self.write(out, &findings))?;
        Ok(findings.files.iter().all(Verdict::is_ok))
    }

    fn offline(
        &self,
        name: &Path,
        files: &[PathBuf],
        certificate: Option<&Certificate>,
    ) -> Result<Findings> {
        let mut kernel = Kernel::read(name, self.btf.as_deref())?;
        if self.sig_enforce {
            kernel.signature_gate = Some(Enforcement::SigEnforce);
        } else if self.lockdown || certificate.is_some() {
            kernel.signature_gate.get_or_insert(Enforcement::Lockdown);
        }
        let trust = certificate.zip(kernel.signature_gate);
        let verdicts = kernel.judge(files, &|file, verdict| {
            if let Some(Err(fault)) =
                trust.map(|(certificate, gate)| certificate.verify(file, gate))
            {
                // The kernel looks at the signature first, and then no further.
                *verdict = Verdict::refusal(&file.path, &fault);
            }
            review(file, verdict);
        })?;
        ensure!(
            kernel.has_btf()
                || !verdicts
                    .iter()
                    .any(|it| it.module.is_none() && it.has(&codes::BAD_BTF)),
            "a file that is no .ko takes the kernel's BTF, and none was found; name it with --btf"
        );
        let unverified = certificate.is_none().then_some(NOT_CHECKED_WITHOUT_CERT);
        let usual = unverified
            .into_iter()
            .chain(NOT_CHECKED_OFFLINE)
            .chain([NOT_CHECKED]);
        Ok(Findings {
            not_checked: kernel
                .gaps()
                .into_iter()
                .chain(usual.map(str::to_owned))
                .collect(),
            kernel: kernel.release,
            files: verdicts,
        })
    }

    fn write(&self, out: &mut dyn Write, findings: &Findings) -> io::Result<()> {
        if self.kernel.len() > 1 {
            writeln!(
                out,
                "{}",
                styled(HEADING, format!("Linux {}", findings.kernel))
            )?;
        }
        let named: HashSet<_> = self.paths.iter().collect();
        for verdict in &findings.files {
            if self.verbose || !verdict.is_ok() || named.contains(&verdict.file) {
                verdict.write_check(out)?;
            }
            if let (true, Some(types)) = (self.verbose, &verdict.types) {
                types.write(out)?;
            }
        }
        let count = findings.files.len();
        let good = findings
            .files
            .iter()
            .filter(|verdict| verdict.is_ok())
            .count();
        writeln!(out, "{good} of {count} fit for Linux {}", findings.kernel)?;
        let not_checked = findings.not_checked.iter();
        // Those of a series that is too new bear on a refusal too.
        let mut not_checked = not_checked.filter(|what| good > 0 || what.contains("is newer"));
        not_checked.try_for_each(|what| writeln!(out, "not checked: {what}"))
    }
}

/// The files among `paths`, and the `.ko` files in the folders among them.
pub fn files_in(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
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
    for verdict in verdicts
        .iter_mut()
        .filter(|verdict| verdict.lacks_symbols())
    {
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
        not_checked: vec![NOT_CHECKED.to_owned()],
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
        review(&file, &mut verdict);
        let folder = running::sysfs(&name);
        if verdict.is_ok() && folder.exists() && running::module(&name).is_ok_and(|it| it.is_none())
        {
            verdict.refuse_builtin(&name);
        }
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

/// Adds what the file shows, whichever kernel has judged it.
fn review(file: &ModuleFile, verdict: &mut Verdict) {
    let (Some(_), Ok(tables)) = (&verdict.module, file.tables()) else {
        return;
    };
    mistakes::point_out(&tables, verdict);
    verdict.notes.push(match file.signer() {
        Some(signer) => format!("it is signed: {signer}"),
        None => "it is not signed, so module.sig_enforce or lockdown (Secure Boot) would refuse it"
            .to_owned(),
    });
}
