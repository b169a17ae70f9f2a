// SPDX-License-Identifier: GPL-2.0

//! A machine that rsloader cannot link for, so that the checks which need no machine can run.

use rsloader_link::arch::{Arch, Formula, Width};
use rsloader_link::tables::{Checked, Checker, Table};
use rsloader_link::target::Abi;

/// Its relocations are all taken, and only that of a pointer is applied.
pub struct OtherMachine {
    machine: u16,
    formulas: &'static [Option<Formula>],
}

impl OtherMachine {
    /// The one with this `e_machine`, and this type of relocation for a `pointer`.
    pub fn new(machine: u16, pointer: u8) -> Self {
        let formula = |kind| Formula {
            width: if kind == pointer {
                Width::Full64
            } else {
                Width::None
            },
            is_relative: false,
        };
        let formulas: Vec<_> = (0..=u8::MAX).map(|kind| Some(formula(kind))).collect();
        Self {
            machine,
            formulas: formulas.leak(),
        }
    }
}

impl Arch for OtherMachine {
    fn machine(&self) -> u16 {
        self.machine
    }

    fn formulas(&self) -> &'static [Option<Formula>] {
        self.formulas
    }

    fn relocation_name(&self, _: u32) -> Option<&'static str> {
        None
    }

    /// PowerPC's loader defines it.
    fn is_stray_import(&self, name: &[u8]) -> bool {
        name == b".TOC."
    }

    fn tables(&self) -> &'static [Table] {
        &[]
    }

    fn is_branch(&self, _: u32) -> bool {
        false
    }

    fn cpu_features(&self, _: &Abi) -> usize {
        0
    }

    fn check_callee(&self, _: &mut Checker<'_>, _: &'static str, _: u64, _: bool) -> Checked<bool> {
        Ok(false)
    }

    fn check_trace_site(&self, _: &mut Checker<'_>, _: u64) -> Checked {
        Ok(())
    }

    fn check_jump_site(&self, _: &mut Checker<'_>, _: u64, _: u64) -> Checked<bool> {
        Ok(false)
    }

    fn check_call_site(&self, _: &mut Checker<'_>, _: u64, _: bool) -> Checked {
        Ok(())
    }

    fn check_trampoline(&self, _: &Checker<'_>, _: u64) -> Checked {
        Ok(())
    }
}
