// SPDX-License-Identifier: GPL-2.0

//! What became of one module, whether the kernel or the offline linker judged it.

use crate::coverage::Coverage;
use crate::output::{ASIDE, BAD, GOOD, shown, styled};
use rsloader_link::base::fault::{Code, codes};
use rsloader_link::{Fault, Report};
use serde::{Serialize, Serializer};
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// One reason for a refusal.
#[derive(Clone, Serialize)]
pub struct Reason {
    pub code: String,
    pub facts: String,
    pub fix: String,
}

/// The judgement of one file. All its text is safe to print.
#[derive(Clone, Default, Serialize)]
pub struct Verdict {
    #[serde(serialize_with = "crate::output::lossy")]
    pub file: PathBuf,
    pub module: Option<String>,
    /// 0, or what `finit_module(2)` would fail with.
    pub errno: i32,
    pub errors: Vec<Reason>,
    pub notes: Vec<String>,
    /// The modules that it imports from.
    pub needs: Vec<String>,
    /// How far its types were compared, if they were and it was only judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub types: Option<Coverage>,
    /// What the kernel logged during a load that failed in the module's own code.
    pub log: Vec<String>,
    /// The kernel killed the thread that was loading it.
    #[serde(skip)]
    pub has_crashed: bool,
    #[serde(rename = "time_ns", skip_serializing_if = "Times::is_empty")]
    pub times: Times,
}

impl Verdict {
    pub fn new(file: &Path) -> Self {
        Self {
            file: file.to_owned(),
            ..Self::default()
        }
    }

    /// The verdict on a file that has this one `fault`.
    pub fn refusal(file: &Path, fault: &Fault) -> Self {
        let mut verdict = Self::new(file);
        verdict.refuse(fault);
        verdict
    }

    /// Gives its last reason a better `fix` than the usual one.
    pub fn with_fix(mut self, fix: &str) -> Self {
        if let Some(reason) = self.errors.last_mut() {
            fix.clone_into(&mut reason.fix);
        }
        self
    }

    pub fn is_ok(&self) -> bool {
        self.errno == 0
    }

    /// Whether one of its reasons has this `code`.
    pub fn has(&self, code: &Code) -> bool {
        self.errors.iter().any(|reason| reason.code == code.name)
    }

    /// Adds a reason. The first one decides the errno.
    pub fn refuse(&mut self, fault: &Fault) {
        if self.is_ok() {
            self.errno = fault.errno().0;
        }
        self.errors.push(Reason {
            code: fault.code().name.to_owned(),
            facts: fault.facts().to_string(),
            fix: fault.code().fix.to_owned(),
        });
    }

    /// [`Self::refuse`], with a `fix` that suits the case better than that of its code.
    pub fn refuse_with(&mut self, fault: &Fault, fix: &str) {
        self.refuse(fault);
        if let Some(reason) = self.errors.last_mut() {
            fix.clone_into(&mut reason.fix);
        }
    }

    /// Whether another module might provide what it is refused for.
    pub fn lacks_symbols(&self) -> bool {
        self.has(&codes::UNKNOWN_SYMBOL) || self.has(&codes::NOT_EXPORTED)
    }

    /// Refuses a module whose name the kernel's own code has.
    pub fn refuse_builtin(&mut self, name: &str) {
        let fault = fault!(REGISTRATION_FAILED, "{name} is built into this kernel");
        self.refuse_with(
            &fault,
            "give the module another name, or use the built-in one",
        );
    }

    /// Takes in the linker's `report`, through the text that the device would give for it.
    pub fn add_report(&mut self, report: &Report) {
        if let (0, Some(errno)) = (self.errno, report.errno()) {
            self.errno = errno.0;
        }
        self.add_lines(&report.to_string());
    }

    /// Takes in a report as docs/device.md specifies it.
    pub fn add_lines(&mut self, report: &str) {
        for (word, rest) in report.lines().filter_map(|line| line.split_once(' ')) {
            let code = word.strip_prefix("error[");
            let code = code.and_then(|code| code.strip_suffix("]:"));
            match (word, code, self.errors.last_mut()) {
                ("module", ..) => self.module = Some(rest.to_owned()),
                ("needs", ..) => self.needs.push(rest.to_owned()),
                ("typed", ..) => self.types = Coverage::parse(rest),
                ("untyped", ..) => self.types.iter_mut().for_each(|types| types.add(rest)),
                ("note:", ..) => self.notes.push(rest.to_owned()),
                ("fix:", _, Some(reason)) => rest.clone_into(&mut reason.fix),
                (_, Some(code), _) => self.errors.push(Reason {
                    code: code.to_owned(),
                    facts: rest.to_owned(),
                    fix: String::new(),
                }),
                _ => {}
            }
        }
    }

    /// Writes `SUBJECT: OUTCOME`, and below it all that there is to say.
    pub fn write(&self, out: &mut dyn Write, subject: &str, outcome: &str) -> io::Result<()> {
        let style = if self.is_ok() { GOOD } else { BAD };
        writeln!(out, "{subject}: {}", styled(style, outcome))?;
        self.write_details(out)?;
        self.times.write(out)
    }

    /// Writes the reasons and remarks.
    pub fn write_details(&self, out: &mut dyn Write) -> io::Result<()> {
        write_reasons(out, &self.errors)?;
        for (label, lines) in [("log", &self.log), ("note", &self.notes)] {
            lines.iter().try_for_each(|line| aside(out, label, line))?;
        }
        if !self.needs.is_empty() {
            aside(out, "needs", self.needs.join(", "))?;
        }
        Ok(())
    }

    /// [`Self::write`] for a file that was only judged.
    pub fn write_check(&self, out: &mut dyn Write) -> io::Result<()> {
        let outcome = if self.is_ok() { "ok" } else { "refused" };
        self.write(out, &shown(&self.file), outcome)
    }
}

/// Writes two indented lines for each of the `reasons`.
pub fn write_reasons(out: &mut dyn Write, reasons: &[Reason]) -> io::Result<()> {
    reasons.iter().try_for_each(|Reason { code, facts, fix }| {
        writeln!(out, "  {}: {facts}", styled(BAD, format!("error[{code}]")))?;
        aside(out, "fix", fix)
    })
}

/// Writes an indented line with a label.
pub fn aside(out: &mut dyn Write, label: &str, text: impl Display) -> io::Result<()> {
    writeln!(out, "  {}: {text}", styled(ASIDE, label))
}

/// Whether to report [`Times`].
#[derive(Clone, Copy, clap::Args)]
pub struct Timing {
    /// Report the time of each phase
    #[arg(long)]
    time: bool,
}

impl Timing {
    /// Drops the times of `verdict` unless they were asked for.
    pub fn apply(self, verdict: &mut Verdict) {
        if !self.time {
            verdict.times = Times::default();
        }
    }
}

/// The time of each phase, in their order.
#[derive(Clone, Default)]
pub struct Times(pub Vec<(&'static str, Duration)>);

impl Times {
    /// Does `work` as the phase `name`.
    pub fn measure<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let value = work();
        self.0.push((name, start.elapsed()));
        value
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let phases = self.0.iter();
        let phases = phases.map(|(name, time)| format!("{name} {:.2}", time.as_secs_f64() * 1e3));
        aside(out, "time (ms)", phases.collect::<Vec<_>>().join(", "))
    }
}

impl Serialize for Times {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, time)| (name, time.as_nanos())))
    }
}

/// Makes a [`Fault`] from the name of a code and its facts, as for `format!`.
macro_rules! fault {
    ($code:ident, $($facts:tt)+) => {
        rsloader_link::Fault::new(&rsloader_link::base::fault::codes::$code, format_args!($($facts)+))
    };
}
pub(crate) use fault;

/// What `strerror(3)` says of `errno`.
pub fn strerror(errno: i32) -> String {
    let text = io::Error::from_raw_os_error(errno).to_string();
    let suffix = format!(" (os error {errno})");
    text.strip_suffix(&suffix).unwrap_or(&text).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_report_and_passes_over_unknown_lines() {
        let mut verdict = Verdict::default();
        verdict.add_lines(
            "module world\nfuture 1 2\nerror[gpl-only]: a: b\nfix: c\nnote: d\nneeds hello\nfix",
        );
        assert_eq!(verdict.module.as_deref(), Some("world"));
        let [Reason { code, facts, fix }] = &verdict.errors[..] else {
            panic!("expected one error");
        };
        assert_eq!([code, facts, fix], ["gpl-only", "a: b", "c"]);
        assert_eq!([verdict.notes, verdict.needs], [["d"], ["hello"]]);
    }
}
