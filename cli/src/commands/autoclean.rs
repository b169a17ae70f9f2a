// SPDX-License-Identifier: GPL-2.0

//! `rsloader autoclean`.

use crate::device::Device;
use crate::output::{ASIDE, Format, GOOD, styled};
use anyhow::{Result, ensure};
use serde::Serialize;

/// Unload the marked modules that are idle and have nothing to lose
///
/// `load --autoclean` marks a module, and so does a load that the kernel asks for. It goes once two
/// sweeps in a row have found it idle, and only if it is known to keep no settings, data or work.
#[derive(clap::Args)]
pub struct Autoclean {
    /// Print only the modules that are unloaded
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    format: Format,
}

/// What a sweep has made of one marked module.
#[derive(Serialize)]
struct Swept {
    module: String,
    /// `unloaded`, `idle` or `busy`.
    state: &'static str,
    /// What makes it busy.
    reason: Option<String>,
}

impl Autoclean {
    pub fn run(self) -> Result<bool> {
        // While it is open, a name that is due can stand only for the module that was judged.
        let device = Device::open()?;
        let report = device.sweep()?;
        let says = |word| report.lines().any(|line| line.starts_with(word));
        ensure!(
            says("claimed ") || !says("due "),
            "the loaded rsloader.ko is older than this command, and may take a module at work \
             for an idle one; unload it, and load the new one"
        );
        let mut swept: Vec<_> = report.lines().filter_map(act_on).collect();
        drop(device);
        swept.retain(|swept| !self.quiet || swept.state == "unloaded");
        let json = serde_json::json!({"modules": swept});
        self.format.print(&json, |out| {
            swept.iter().try_for_each(|it| {
                let style = if it.state == "unloaded" { GOOD } else { ASIDE };
                write!(out, "{}: {}", it.module, styled(style, it.state))?;
                it.reason
                    .iter()
                    .try_for_each(|why| write!(out, ": {why}"))?;
                writeln!(out)
            })
        })?;
        Ok(true)
    }
}

/// Unloads the module of a `line` of the sweep's report, if that is due.
fn act_on(line: &str) -> Option<Swept> {
    let mut words = line.splitn(3, ' ');
    let (verdict, module) = (words.next()?, words.next()?);
    let (state, reason) = match verdict {
        "idle" => ("idle", None),
        "busy" => ("busy", words.next().map(str::to_owned)),
        "due" => match crate::running::holders::unload(module) {
            Ok(Ok(())) => ("unloaded", None),
            Ok(Err(reasons)) => ("busy", Some(reasons.join("; "))),
            Err(error) => ("busy", Some(error.to_string())),
        },
        _ => return None,
    };
    Some(Swept {
        module: module.to_owned(),
        state,
        reason,
    })
}
