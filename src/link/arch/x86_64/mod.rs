// SPDX-License-Identifier: GPL-2.0

//! x86-64, as its psABI defines it.

mod alternatives;
mod decode;
mod orc;
mod retpoline;
mod shared;
mod sites;
pub mod static_call;

use super::{Arch, Formula, Width};
use crate::base::prelude::*;
use crate::link::elf::format::{index, SHF_ALLOC, SHF_EXECINSTR};
use crate::link::elf::Section;
use crate::link::shared::SharedArch;
use crate::link::tables::{require, Checked, Checker, Table};
use crate::link::target::Abi;
use crate::link::{Image, Layout, Object, Target};

/// x86-64, as one kernel is configured for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct X86_64 {
    /// `CONFIG_UNWINDER_ORC`.
    pub orc: bool,
    /// `CONFIG_X86_KERNEL_IBT`, on a CPU that enforces it.
    pub ibt: bool,
    /// `CONFIG_FTRACE_MCOUNT_USE_OBJTOOL`: ftrace expects its sites to be NOPs already.
    pub ftrace_nops: bool,
}

pub(super) const EM_X86_64: u16 = 62;

const fn absolute(width: Width) -> Option<Formula> {
    Some(Formula {
        width,
        is_relative: false,
    })
}

const fn relative(width: Width) -> Option<Formula> {
    Some(Formula {
        width,
        is_relative: true,
    })
}

macro_rules! relocations {
    ($($name:ident $formula:expr,)+) => {
        const NAMES: &[&str] = &[$(concat!("R_X86_64", stringify!($name))),+];
        const FORMULAS: &[Option<Formula>] = &[$($formula),+];
    };
}

// In the order of their numbers. A module is within 2 GiB of the kernel, so it needs no PLT.
relocations! {
    _NONE absolute(Width::None),
    _64 absolute(Width::Full64),
    _PC32 relative(Width::Signed32),
    _GOT32 None,
    _PLT32 relative(Width::Signed32),
    _COPY None, _GLOB_DAT None, _JUMP_SLOT None, _RELATIVE None, _GOTPCREL None,
    _32 absolute(Width::Unsigned32),
    _32S absolute(Width::Signed32),
    _16 None, _PC16 None, _8 None, _PC8 None, _DTPMOD64 None, _DTPOFF64 None, _TPOFF64 None,
    _TLSGD None, _TLSLD None, _DTPOFF32 None, _GOTTPOFF None, _TPOFF32 None,
    _PC64 relative(Width::Full64),
    _GOTOFF64 None, _GOTPC32 None, _GOT64 None, _GOTPCREL64 None, _GOTPC64 None, _GOTPLT64 None,
    _PLTOFF64 None, _SIZE32 None, _SIZE64 None, _GOTPC32_TLSDESC None, _TLSDESC_CALL None,
    _TLSDESC None, _IRELATIVE None, _RELATIVE64 None, _PC32_BND None, _PLT32_BND None,
    _GOTPCRELX None, _REX_GOTPCRELX None,
}

impl Arch for X86_64 {
    fn machine(&self) -> u16 {
        EM_X86_64
    }

    fn formulas(&self) -> &'static [Option<Formula>] {
        FORMULAS
    }

    fn relocation_name(&self, kind: u32) -> Option<&'static str> {
        NAMES.get(index(kind)).copied()
    }

    fn is_stray_import(&self, name: &[u8]) -> bool {
        name == b"_GLOBAL_OFFSET_TABLE_"
    }

    fn bypasses_retpolines(&self, object: &Object<'_>) -> Result<bool> {
        retpoline::has_indirect_branch(object)
    }

    fn shared(&self) -> Option<&dyn SharedArch> {
        Some(self)
    }

    fn tables(&self) -> &'static [Table] {
        sites::TABLES
    }

    fn is_branch(&self, kind: u32) -> bool {
        self.relocation_name(kind) == Some("R_X86_64_PLT32")
    }

    fn cpu_features(&self, abi: &Abi) -> usize {
        abi.cpuinfo_x86.x86_capability.range().len() * 8
    }

    fn lacks_objtool(&self, object: &Object<'_>) -> bool {
        let is_code =
            |s: Section<'_>| s.header.has(SHF_ALLOC | SHF_EXECINSTR) && !s.data.is_empty();
        self.orc
            && object.elf.sections().any(is_code)
            && object.elf.find(b".orc_unwind_ip").is_none()
    }

    fn is_sealed(&self, code: &[u8]) -> bool {
        !code.starts_with(sites::ENDBR64)
    }

    fn check_callee(
        &self,
        checker: &mut Checker<'_>,
        what: &'static str,
        address: u64,
        may_be_sealed: bool,
    ) -> Checked<bool> {
        let has_endbr = checker.code(what, address)?.starts_with(sites::ENDBR64);
        let problem = "does not begin with ENDBR";
        require!(has_endbr || !self.ibt, what, address, problem, NO_ENDBR);
        let is_sealed = has_endbr && (self.ibt || may_be_sealed) && checker.is_patched(address);
        let is_callable = !is_sealed || may_be_sealed;
        require!(is_callable, what, address, "has its ENDBR sealed", NO_ENDBR);
        Ok(is_sealed)
    }

    fn check_trace_site(&self, checker: &mut Checker<'_>, site: u64) -> Checked {
        sites::trace(checker, site, self.ftrace_nops)
    }

    fn check_jump_site(&self, checker: &mut Checker<'_>, site: u64, target: u64) -> Checked<bool> {
        sites::jump_label(checker, site, target)
    }

    fn check_call_site(&self, checker: &mut Checker<'_>, site: u64, is_tail: bool) -> Checked {
        sites::static_call(checker, site, is_tail)
    }

    fn check_trampoline(&self, checker: &Checker<'_>, address: u64) -> Checked {
        sites::trampoline(checker, address)
    }

    fn finish(&self, target: &Target<'_>, layout: &Layout<'_>, image: &mut Image<'_>) -> Result {
        match self.orc {
            true => orc::sort_tables(target, layout, image),
            false => Ok(()),
        }
    }
}
