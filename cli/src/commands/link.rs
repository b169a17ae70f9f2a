// SPDX-License-Identifier: GPL-2.0

//! `rsloader link`.

use super::map::{Job, parse_base};
use crate::output::shown;
use anyhow::{Context, Result, ensure};
use rsloader_link::base::text::List;
use std::path::PathBuf;

/// Write a module's relocated memory to a file, and load nothing
///
/// Byte N of the file belongs at address ADDR + N. `rsloader map` with the same options says what
/// is where.
#[derive(clap::Args)]
pub struct Link {
    /// The address of the module
    #[arg(long, value_name = "ADDR", value_parser = parse_base)]
    base: u64,
    /// The file to write
    #[arg(short, long, value_name = "BLOB")]
    output: PathBuf,
    #[command(flatten)]
    job: Job,
}

impl Link {
    pub fn run(self) -> Result<bool> {
        let mut product = self.job.link(Some(self.base))?;
        let count = product.unplaced().count();
        ensure!(
            count == 0,
            "the addresses of {count} import(s) are unknown, such as {}; give them with \
             --symbols, from System.map or from root's /proc/kallsyms",
            List(product.unplaced().take(8))
        );
        if product.verdict.is_ok() {
            let output = shown(&self.output);
            let written = std::fs::write(&self.output, &product.memory);
            written.with_context(|| format!("cannot write {output}"))?;
            let (size, base) = (product.memory.len(), self.base);
            product
                .verdict
                .notes
                .push(format!("{output} holds {size} bytes for {base:#x}"));
        }
        self.job
            .format
            .print(&product, |out| product.verdict.write_check(out))?;
        Ok(product.verdict.is_ok())
    }
}
