// SPDX-License-Identifier: GPL-2.0

//! What the running kernel would say about its architecture.

use super::config::Options;
use anyhow::{bail, Context, Result};
use rsloader_link::arch::{self, Arch};
use std::ops::Range;

const EM_X86_64: u16 = 62;
const EM_AARCH64: u16 = 183;

/// An architecture, as one kernel is configured for it.
pub struct Machine {
    pub arch: &'static dyn Arch,
    /// `MODULE_ARCH_VERMAGIC`.
    pub vermagic: &'static str,
    /// `MODULES_VADDR..MODULES_END`.
    pub module_area: Range<u64>,
}

impl Machine {
    pub fn of(options: &Options) -> Result<Self> {
        let (machine, vermagic, module_area) = if options.has("X86_64") {
            let start = match options.has("RANDOMIZE_BASE") {
                true => 0xffff_ffff_c000_0000,
                false => 0xffff_ffff_a000_0000,
            };
            (EM_X86_64, "", start..0xffff_ffff_ff00_0000)
        } else if options.has("ARM64") {
            (
                EM_AARCH64,
                "aarch64",
                0xffff_8000_0000_0000..0xffff_8000_8000_0000,
            )
        } else {
            bail!("its .config is for an architecture that rsloader does not know");
        };
        Ok(Self {
            arch: arch::by_machine(machine).context("rsloader cannot link for its architecture")?,
            vermagic,
            module_area,
        })
    }
}
