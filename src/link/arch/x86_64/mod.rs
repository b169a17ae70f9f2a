// SPDX-License-Identifier: GPL-2.0

//! x86-64, as its psABI defines it.

mod alternatives;
mod decode;
mod orc;
mod shared;
mod sites;

use super::{Arch, Formula, Width};
use crate::base::fault::Result;
use crate::link::elf::format::index;
use crate::link::shared::SharedArch;
use crate::link::tables::{Checked, Checker, Table};
use crate::link::{Image, Layout, Target};

/// The x86-64 architecture.
pub struct X86_64;

const EM_X86_64: u16 = 62;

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
    fn name(&self) -> &'static str {
        "x86-64"
    }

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

    fn shared(&self) -> Option<&'static dyn SharedArch> {
        Some(&Self)
    }

    fn tables(&self) -> &'static [Table] {
        sites::TABLES
    }

    fn is_branch(&self, kind: u32) -> bool {
        self.relocation_name(kind) == Some("R_X86_64_PLT32")
    }

    fn is_landing_pad(&self, code: &[u8]) -> bool {
        code.starts_with(sites::ENDBR64)
    }

    fn check_trace_site(&self, checker: &mut Checker<'_>, site: u64) -> Checked {
        sites::trace(checker, site)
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
        orc::sort_tables(target, layout, image)
    }
}
