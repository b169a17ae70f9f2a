// SPDX-License-Identifier: GPL-2.0

//! `rsloader autoclean`.

use crate::device::Device;
use crate::output::{ASIDE, Format, GOOD, styled};
use crate::running::{self, holders};
use anyhow::Result;
use serde::Serialize;

/// Unload the marked modules that this sweep and the last have found idle
///
/// `load --autoclean` marks a module, and so does a load that the kernel asks for.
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
        let device = Device::open()?;
        let modules = running::modules()?;
        let names = modules.iter().map(|module| &*module.name);
        let bound: Vec<_> = names.filter(|name| holders::is_bound(name)).collect();
        let report = device.sweep(&bound)?;
        let mut swept: Vec<_> = report.lines().filter_map(act_on).collect();
        swept.retain(|swept| !self.quiet || swept.state == "unloaded");
        let json = serde_json::json!({"modules": swept});
        self.format.print(&json, |out| {
            swept.iter().try_for_each(
                |Swept {
                     module,
                     state,
                     reason,
                 }| {
                    let style = if *state == "unloaded" { GOOD } else { ASIDE };
                    let reason = reason.as_ref().map(|reason| format!(": {reason}"));
                    let reason = reason.unwrap_or_default();
                    writeln!(out, "{module}: {}{reason}", styled(style, state))
                },
            )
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
        // The kernel does not keep a bound driver from being unloaded, so look once more.
        "due" if holders::is_bound(module) => ("busy", Some("it is bound to a device".to_owned())),
        "due" => match super::unload::unload(module) {
            Ok(removal) if removal.unloaded => ("unloaded", None),
            Ok(removal) => ("busy", Some(removal.reasons.join("; "))),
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
