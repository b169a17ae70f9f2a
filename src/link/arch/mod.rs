// SPDX-License-Identifier: GPL-2.0

//! What differs between architectures.

mod arm64;
mod code;
pub mod x86_64;

pub use arm64::Arm64;
pub use code::{Encoded, Instruction, Misfit, Plan, SyntheticSection, Veneers};
pub use x86_64::X86_64;

use crate::base::prelude::*;
use crate::link::shared::SharedArch;
use crate::link::tables::{Checked, Checker, Table};
use crate::link::target::Abi;
use crate::link::{Area, Image, Layout, Object, Target};

/// The values that a relocation's field can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// There is no field.
    None,
    /// Two bytes, without a sign.
    Unsigned16,
    /// Two bytes, with a sign.
    Signed16,
    /// Four bytes, which the CPU extends with zeroes.
    Unsigned32,
    /// Four bytes, which the CPU extends with their sign.
    Signed32,
    /// Eight bytes.
    Full64,
    /// Some bits of an instruction of four bytes, which [`Arch::encode`] knows.
    Instruction,
}

impl Width {
    /// The size of the field.
    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            Self::None => 0,
            Self::Unsigned16 | Self::Signed16 => 2,
            Self::Unsigned32 | Self::Signed32 | Self::Instruction => 4,
            Self::Full64 => 8,
        }
    }
}

/// How a type of relocation is computed and stored.
#[derive(Clone, Copy, Debug)]
pub struct Formula {
    /// The field.
    pub width: Width,
    /// Whether the field's own address is subtracted from the symbol's value and the addend.
    pub is_relative: bool,
}

/// A machine that modules are linked for.
pub trait Arch: Sync {
    /// Its `e_machine`.
    fn machine(&self) -> u16;

    /// The formula of each type of relocation that a module may have, by type.
    fn formulas(&self) -> &'static [Option<Formula>];

    /// The psABI's name for a type of relocation.
    fn relocation_name(&self, kind: u32) -> Option<&'static str>;

    /// What the layout of `object` has to provide for.
    #[doc(alias = "module_frob_arch_sections")]
    fn plan(&self, _object: &Object<'_>) -> Result<Plan> {
        Ok(Plan::default())
    }

    /// The name of the [`SyntheticSection`] that holds the veneers of `area`.
    fn veneer_section(&self, _area: Area) -> Option<&'static [u8]> {
        None
    }

    /// The relocated form of an instruction whose formula has [`Width::Instruction`].
    fn encode(&self, _: &Instruction<'_>, _veneers: &mut Veneers<'_>) -> Encoded {
        Err(Misfit::OutOfRange)
    }

    /// Whether an assembler leaves this undefined symbol in objects that do not use it.
    fn is_stray_import(&self, name: &[u8]) -> bool;

    /// Whether `object` has an indirect branch that should have been a retpoline.
    fn bypasses_retpolines(&self, _object: &Object<'_>) -> Result<bool> {
        Ok(false)
    }

    /// What it needs to link shared objects, if it takes them.
    fn shared(&self) -> Option<&dyn SharedArch> {
        None
    }

    /// The tables that only this machine has.
    fn tables(&self) -> &'static [Table];

    /// Whether this type of relocation is for a direct call or jump, and so takes no address.
    fn is_branch(&self, kind: u32) -> bool;

    /// The number of CPU features that an alternative can depend on.
    fn cpu_features(&self, abi: &Abi) -> usize;

    /// Whether the code of `object` has missed a step of Kbuild's that this machine needs.
    fn lacks_objtool(&self, _object: &Object<'_>) -> bool {
        false
    }

    /// Whether `code` is a function that only a direct call can enter.
    fn is_sealed(&self, _code: &[u8]) -> bool {
        false
    }

    /// Checks that the kernel can call the module's function `what` through a pointer. If it
    /// `may_be_sealed`, that may take restoring its first instruction; returns whether it does.
    fn check_callee(
        &self,
        checker: &mut Checker<'_>,
        what: &'static str,
        address: u64,
        may_be_sealed: bool,
    ) -> Checked<bool>;

    /// Checks and claims the instruction at `site`, which ftrace patches.
    fn check_trace_site(&self, checker: &mut Checker<'_>, site: u64) -> Checked;

    /// Checks and claims a jump label's `site`, and returns whether it jumps to `target` as it is.
    fn check_jump_site(&self, checker: &mut Checker<'_>, site: u64, target: u64) -> Checked<bool>;

    /// Checks and claims a static call's `site`.
    fn check_call_site(&self, checker: &mut Checker<'_>, site: u64, is_tail: bool) -> Checked;

    /// Checks that a static call's trampoline is at `address`.
    fn check_trampoline(&self, checker: &Checker<'_>, address: u64) -> Checked;

    /// Does what the linker does for this machine alone, once all tables are checked.
    fn finish(&self, _target: &Target<'_>, _layout: &Layout<'_>, _image: &mut Image<'_>) -> Result {
        Ok(())
    }
}

/// The usual name of the architecture with this `e_machine`.
pub fn name_of(machine: u16) -> &'static str {
    match machine {
        x86_64::EM_X86_64 => "x86-64",
        arm64::EM_AARCH64 => "arm64",
        _ => "another architecture",
    }
}
