// SPDX-License-Identifier: GPL-2.0

//! What the running kernel would say about its architecture.

use super::config::{Options, defined_number};
use anyhow::{Context, Result, bail, ensure};
use rsloader_link::arch::{Arch, Arm64, X86_64};
use std::ops::Range;

const CAPABILITIES: &str = "arch/arm64/include/generated/asm/cpucap-defs.h";
/// With these, an arm64 module has what the linker does not check.
const NOT_ON_ARM64: [&str; 4] = [
    "CPU_BIG_ENDIAN",
    "CFI",
    "ARM64_BTI_KERNEL",
    "UNWIND_PATCH_PAC_INTO_SCS",
];

/// An architecture, as one kernel is configured for it.
pub struct Machine {
    pub arch: Box<dyn Arch>,
    /// `MODULE_ARCH_VERMAGIC`.
    pub vermagic: &'static str,
    /// `MODULES_VADDR..MODULES_END`.
    pub module_area: Range<u64>,
}

impl Machine {
    /// That of the kernel with these `options`, whose other files `read` gives. Where the CPU has a
    /// say, it is the stricter case.
    pub fn of(options: &Options, read: impl Fn(&str) -> Result<String>) -> Result<Self> {
        if options.has("X86_64") {
            let start = match options.has("RANDOMIZE_BASE") {
                true => 0xffff_ffff_c000_0000,
                false => 0xffff_ffff_a000_0000,
            };
            return Ok(Self {
                arch: Box::new(X86_64 {
                    orc: options.has("UNWINDER_ORC"),
                    ibt: options.has("X86_KERNEL_IBT"),
                    ftrace_nops: options.has("FTRACE_MCOUNT_USE_OBJTOOL"),
                }),
                vermagic: "",
                module_area: start..0xffff_ffff_ff00_0000,
            });
        }
        ensure!(
            options.has("ARM64"),
            "its .config is for an architecture that rsloader does not know"
        );
        if let Some(option) = NOT_ON_ARM64.into_iter().find(|option| options.has(option)) {
            bail!("rsloader cannot link for an arm64 kernel with CONFIG_{option}");
        }
        Ok(Self {
            arch: Box::new(Arm64 {
                ftrace_call_ops: options.has("DYNAMIC_FTRACE_WITH_CALL_OPS"),
                adrp_erratum: options.has("ARM64_ERRATUM_843419"),
                cpu_capabilities: defined_number(&read(CAPABILITIES)?, "ARM64_NCAPS")
                    .with_context(|| format!("{CAPABILITIES} does not define ARM64_NCAPS"))?,
            }),
            vermagic: "aarch64",
            module_area: 0xffff_8000_0000_0000..0xffff_8000_8000_0000,
        })
    }
}
