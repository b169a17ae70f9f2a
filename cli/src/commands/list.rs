// SPDX-License-Identifier: GPL-2.0

//! `rsloader list`.

use crate::output::{Format, HEADING, styled};
use crate::running::{self, Loaded};
use anyhow::Result;

/// List the loaded modules, the latest first
#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    format: Format,
}

impl List {
    pub fn run(self) -> Result<bool> {
        let modules = running::modules()?;
        let width = modules
            .iter()
            .map(|module| module.name.len())
            .fold(6, usize::max);
        let row = |[name, size, references, state, taints, users]: [&str; 6]| {
            let row =
                format!("{name:width$} {size:>9} {references:>4} {state:9} {taints:6} {users}");
            row.trim_end().to_owned()
        };
        self.format
            .print(&serde_json::json!({"modules": modules}), |out| {
                let heading = row(["MODULE", "SIZE", "REFS", "STATE", "TAINTS", "USED BY"]);
                writeln!(out, "{}", styled(HEADING, heading))?;
                modules.iter().try_for_each(|module| {
                    let Loaded {
                        name,
                        state,
                        taints,
                        ..
                    } = module;
                    let references = module
                        .references
                        .map_or("-".into(), |count| count.to_string());
                    let (size, users) = (module.size.to_string(), module.used_by.join(","));
                    writeln!(
                        out,
                        "{}",
                        row([name, &size, &references, state, taints, &users])
                    )
                })
            })?;
        Ok(true)
    }
}
