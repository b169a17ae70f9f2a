// SPDX-License-Identifier: GPL-2.0

//! `rsloader list`.

use crate::output::{Format, HEADING, styled};
use crate::running;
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
        let json = serde_json::json!({"modules": modules});
        self.format.print(&json, |out| {
            let heading = row(["MODULE", "SIZE", "REFS", "STATE", "TAINTS", "USED BY"]);
            writeln!(out, "{}", styled(HEADING, heading))?;
            modules.iter().try_for_each(|it| {
                let references = it.references.map_or("-".into(), |count| count.to_string());
                let (size, users) = (it.size.to_string(), it.used_by.join(","));
                let row = row([&it.name, &size, &references, &it.state, &it.taints, &users]);
                writeln!(out, "{row}")
            })
        })?;
        Ok(true)
    }
}
