// SPDX-License-Identifier: GPL-2.0

//! `rsloader generate`.

use anyhow::Result;
use clap::CommandFactory;
use std::io::Write;
use std::path::PathBuf;

/// Make shell completions or man pages
#[derive(clap::Subcommand)]
pub enum Generate {
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { dir: PathBuf },
}

impl Generate {
    pub fn run(self) -> Result<bool> {
        let mut command = super::Command::command();
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut command, "rsloader", &mut script);
                std::io::stdout().write_all(&script)?;
            }
            Self::Man { dir } => {
                std::fs::create_dir_all(&dir)?;
                clap_mangen::generate_to(command, dir)?;
            }
        }
        Ok(true)
    }
}
