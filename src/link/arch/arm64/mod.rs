// SPDX-License-Identifier: GPL-2.0

//! arm64, as "ELF for the Arm 64-bit Architecture" defines it.

mod alternatives;
mod instruction;
mod plts;
mod relocations;
mod shared;
mod sites;
mod veneers;

use super::{Arch, Encoded, Formula, Instruction, Plan, Veneers};
use crate::base::prelude::*;
use crate::link::shared::SharedArch;
use crate::link::tables::{require, Checked, Checker, Table};
use crate::link::target::Abi;
use crate::link::{Area, Object};

/// Little-endian arm64, as one kernel is configured for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arm64 {
    /// `CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS`: ftrace keeps a pointer in front of each function.
    pub ftrace_call_ops: bool,
    /// `CONFIG_ARM64_ERRATUM_843419`, on a CPU that has it.
    pub adrp_erratum: bool,
    /// `ARM64_NCAPS`.
    pub cpu_capabilities: usize,
}

pub(super) const EM_AARCH64: u16 = 183;

impl Arm64 {
    /// The sections of the veneers for the module's text, and for its init text.
    pub const VENEERS: [&'static [u8]; 2] = [b".plt", b".init.plt"];
    /// The sections in which the kernel puts a veneer that leads to ftrace, in the same order.
    pub const TRAMPOLINES: [&'static [u8]; 2] =
        [b".text.ftrace_trampoline", b".init.text.ftrace_trampoline"];
    /// The size of a veneer.
    pub const VENEER_SIZE: usize = size_of::<veneers::Veneer>();
    /// The section that lists the NOPs which ftrace turns into calls.
    pub const TRACE_SITES: &'static [u8] = b"__patchable_function_entries";
}

impl Arch for Arm64 {
    fn machine(&self) -> u16 {
        EM_AARCH64
    }

    fn formulas(&self) -> &'static [Option<Formula>] {
        &relocations::FORMULAS
    }

    fn relocation_name(&self, kind: u32) -> Option<&'static str> {
        relocations::name(kind)
    }

    fn plan(&self, object: &Object<'_>) -> Result<Plan> {
        plts::plan(object, self.adrp_erratum)
    }

    fn veneer_section(&self, area: Area) -> Option<&'static [u8]> {
        let [text, init] = Self::VENEERS;
        area.is_text()
            .then_some(if area.is_init() { init } else { text })
    }

    fn encode(&self, instruction: &Instruction<'_>, veneers: &mut Veneers<'_>) -> Encoded {
        veneers.avoids_page_ends = self.adrp_erratum;
        relocations::encode(instruction, veneers)
    }

    fn shared(&self) -> Option<&dyn SharedArch> {
        Some(self)
    }

    fn is_stray_import(&self, _name: &[u8]) -> bool {
        false
    }

    fn tables(&self) -> &'static [Table] {
        sites::TABLES
    }

    fn is_branch(&self, kind: u32) -> bool {
        matches!(relocations::kind(kind), relocations::Kind::Branch)
    }

    fn cpu_features(&self, _abi: &Abi) -> usize {
        self.cpu_capabilities
    }

    /// rsloader is not built for kernels that enforce BTI, so any instruction will do.
    fn check_callee(
        &self,
        checker: &mut Checker<'_>,
        what: &'static str,
        address: u64,
        _: bool,
    ) -> Checked<bool> {
        checker.code(what, address)?;
        let is_aligned = address % instruction::SIZE as u64 == 0;
        require!(
            is_aligned,
            what,
            address,
            "is not aligned for an instruction"
        );
        Ok(false)
    }

    fn check_trace_site(&self, checker: &mut Checker<'_>, site: u64) -> Checked {
        sites::trace(checker, site, self.ftrace_call_ops)
    }

    fn check_jump_site(&self, checker: &mut Checker<'_>, site: u64, target: u64) -> Checked<bool> {
        sites::jump_label(checker, site, target)
    }

    /// Without CFI a static call goes through its key, and the kernel patches no code for it.
    fn check_call_site(&self, _checker: &mut Checker<'_>, _site: u64, _is_tail: bool) -> Checked {
        Ok(())
    }

    /// Likewise.
    fn check_trampoline(&self, _checker: &Checker<'_>, _address: u64) -> Checked {
        Ok(())
    }
}
