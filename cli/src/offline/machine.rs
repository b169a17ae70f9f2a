// SPDX-License-Identifier: GPL-2.0

//! What the running kernel would say about its architecture.

use super::config::{Options, defined_number};
use super::other_machine::OtherMachine;
use anyhow::{Context, Result, bail, ensure};
use rsloader_link::arch::{Arch, Arm64, X86_64};
use std::ops::Range;

const CAPABILITIES: &str = "arch/arm64/include/generated/asm/cpucap-defs.h";
const EM_PPC64: u16 = 21;
const EM_RISCV: u16 = 243;
const R_PPC64_ADDR64: u8 = 38;
const R_RISCV_64: u8 = 2;
/// With these, an arm64 module has what the linker does not check.
const NOT_ON_ARM64: [&str; 4] = [
    "CFI_CLANG",
    "CFI",
    "ARM64_BTI_KERNEL",
    "UNWIND_PATCH_PAC_INTO_SCS",
];

/// An architecture, as one kernel is configured for it.
pub struct Machine {
    pub arch: Box<dyn Arch>,
    /// `MODULE_ARCH_VERMAGIC`.
    pub vermagic: String,
    /// Whether rsloader can relocate for it, and read its code.
    pub is_known: bool,
    /// `MODULES_VADDR..MODULES_END`.
    pub module_area: Range<u64>,
}

impl Machine {
    /// That of the kernel with these `options`, whose other files `read` gives. Where the CPU has a
    /// say, it is the stricter case.
    pub fn of(
        options: &Options,
        unknown_tables: &[&[u8]],
        read: impl Fn(&str) -> Result<String>,
    ) -> Result<Self> {
        ensure!(
            options.has("64BIT") && !options.has("CPU_BIG_ENDIAN"),
            "it is not a 64-bit little-endian kernel"
        );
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
                vermagic: String::new(),
                is_known: true,
                module_area: start..0xffff_ffff_ff00_0000,
            });
        }
        if !options.has("ARM64") {
            return Self::other(options);
        }
        if let Some(option) = NOT_ON_ARM64.into_iter().find(|option| options.has(option)) {
            bail!("rsloader cannot link for an arm64 kernel with CONFIG_{option}");
        }
        let cpu_capabilities = match unknown_tables
            .iter()
            .any(|it| b".altinstructions".starts_with(it))
        {
            true => 0,
            false => defined_number(&read(CAPABILITIES)?, "ARM64_NCAPS")
                .with_context(|| format!("{CAPABILITIES} does not define ARM64_NCAPS"))?,
        };
        Ok(Self {
            arch: Box::new(Arm64 {
                ftrace_call_ops: options.has("DYNAMIC_FTRACE_WITH_CALL_OPS"),
                adrp_erratum: options.has("ARM64_ERRATUM_843419"),
                cpu_capabilities,
            }),
            vermagic: "aarch64".to_owned(),
            is_known: true,
            module_area: 0xffff_8000_0000_0000..0xffff_8000_8000_0000,
        })
    }

    fn other(options: &Options) -> Result<Self> {
        let word = |option, word| if options.has(option) { word } else { "" };
        let (arch, vermagic) = if options.has("RISCV") {
            (OtherMachine::new(EM_RISCV, R_RISCV_64), "riscv".to_owned())
        } else if options.has("PPC64") {
            let ftrace = match options.has("ARCH_USING_PATCHABLE_FUNCTION_ENTRY") {
                true => "patchable-function-entry ",
                false => word("MPROFILE_KERNEL", "mprofile-kernel "),
            };
            let vermagic = [ftrace, word("RELOCATABLE", "relocatable ")].concat();
            (OtherMachine::new(EM_PPC64, R_PPC64_ADDR64), vermagic)
        } else {
            bail!("its .config is for an architecture that rsloader does not know");
        };
        Ok(Self {
            arch: Box::new(arch),
            vermagic,
            is_known: false,
            module_area: 0xffff_ffff_0000_0000..0xffff_ffff_8000_0000,
        })
    }
}
