// SPDX-License-Identifier: GPL-2.0

//! Which of a module's imports had their types compared.

use crate::verdict::aside;
use serde::Serialize;
use std::io::{self, Write};

/// The `typed` and `untyped` lines of a report.
#[derive(Clone, Serialize)]
pub struct Coverage {
    compared: usize,
    compared_functions: usize,
    untyped: Vec<Untyped>,
}

#[derive(Clone, Serialize)]
struct Untyped {
    name: String,
    /// Which side has no type for it: `file`, `provider` or `both`.
    side: String,
    is_function: bool,
}

impl Coverage {
    /// From what follows `typed`.
    pub fn parse(counts: &str) -> Option<Self> {
        let (compared, functions) = counts.split_once(' ')?;
        Some(Self {
            compared: compared.parse().ok()?,
            compared_functions: functions.parse().ok()?,
            untyped: Vec::new(),
        })
    }

    /// Takes in what follows `untyped`.
    pub fn add(&mut self, line: &str) {
        if let [side, kind, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            self.untyped.push(Untyped {
                name: name.to_owned(),
                side: side.to_owned(),
                is_function: kind == "function",
            });
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (compared, all) = (self.compared, self.compared + self.untyped.len());
        aside(
            out,
            "types",
            format!("{compared} of {all} imports compared"),
        )?;
        for (side, lack) in [
            ("file", "no type in the file"),
            ("provider", "no type in the kernel"),
            ("both", "no type in either"),
        ] {
            let untyped = self.untyped.iter().filter(|import| import.side == side);
            let names: Vec<_> = untyped.map(|import| &*import.name).collect();
            if !names.is_empty() {
                let (count, names) = (names.len(), names.join(", "));
                aside(out, "types", format!("{count} with {lack}: {names}"))?;
            }
        }
        Ok(())
    }
}
