// SPDX-License-Identifier: GPL-2.0

//! `rsloader link`.

use super::map::{Job, parse_base};
use crate::output::shown;
use anyhow::{Context, Result, ensure};
use rsloader_link::base::text::List;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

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
        let output = shown(&self.output);
        let id = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let mut inputs = self.job.inputs().filter_map(id);
        ensure!(
            inputs.all(|input| Some(input) != id(&self.output)),
            "{output} is an input of the link; write the result to another file"
        );
        let mut product = self.job.link(Some(self.base))?;
        let count = product.unplaced().count();
        ensure!(
            count == 0,
            "the addresses of {count} import(s) are unknown, such as {}; give them with \
             --symbols, from System.map or from root's /proc/kallsyms",
            List(product.unplaced().take(8))
        );
        if product.verdict.is_ok() {
            let written = replace(&self.output, &product.memory);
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

/// Gives the file at `path` all these `bytes`, or leaves it as it is.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = path.metadata().ok();
    let path = match &old {
        // A pipe or a device, such as /dev/stdout, must stay what it is.
        Some(old) if !old.is_file() => return fs::write(path, bytes),
        Some(_) => path.canonicalize()?,
        None => std::path::absolute(path)?,
    };
    let mut new = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    Ok(())
}
