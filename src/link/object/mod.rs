// SPDX-License-Identifier: GPL-2.0

//! A module's file: a `.ko`, the bare `.o` that Kbuild makes on the way to one, or a `.so`.

mod build;
pub mod exports;
mod modinfo;
mod name;
mod this_module;
mod versions;

pub use modinfo::{entries as modinfo_entries, ModInfo};
pub use name::Name;
pub use this_module::EntryPoint;
pub use versions::Versions;

use crate::base::prelude::*;
use crate::link::elf::format::{index, Rela, ET_CORE, ET_DYN, ET_EXEC, ET_REL, STT_SECTION};
use crate::link::elf::{Elf, Section, Shndx, Symbols};
use crate::link::policy::licence;
use crate::link::shared::{self, Shared};
use crate::link::{arch, signature, Target};
use core::fmt::Display;
use exports::OwnExport;

/// The section that holds a `.ko`'s `struct module`.
pub const THIS_MODULE_SECTION: &[u8] = b".gnu.linkonce.this_module";

/// The function that a program has.
pub const MAIN: &[u8] = b"rsloader_main";

/// The checks that the caller asks to waive, as with the flags of `finit_module(2)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Force {
    /// Act as if the file had no `vermagic`.
    pub vermagic: bool,
    /// Act as if the file had no symbol versions.
    pub versions: bool,
}

/// A file for the target's machine, with a valid name.
pub struct Object<'a> {
    /// The kernel that it is to be linked for.
    pub target: Target<'a>,
    /// Its structure.
    pub elf: Elf<'a>,
    /// Its symbols.
    pub symbols: Symbols<'a>,
    /// What it says about itself.
    pub info: ModInfo<'a>,
    /// The one name that it is judged and registered under.
    pub name: Name,
    /// The versions of the symbols that it was built against.
    pub versions: Versions<'a>,
    /// What a bare object exports, by name. A `.ko` brings its own table.
    pub exports: Buffer<OwnExport<'a>>,
    /// What only a shared object has. In all else it is a bare object.
    pub shared: Option<Shared<'a>>,
    /// The function that makes it a program.
    pub main: Option<EntryPoint>,
    /// Its `struct module`, which a bare object lacks.
    this_module: Option<Section<'a>>,
}

impl<'a> Object<'a> {
    /// Validates `bytes`, which must be one file without its signature.
    #[doc(alias = "elf_validity_cache_copy")]
    pub fn parse(
        bytes: &'a [u8],
        target: Target<'a>,
        force: Force,
        report: &mut Report,
    ) -> Result<Self> {
        let elf = Elf::parse(bytes)?;
        check_kind(&elf, &target)?;
        if elf.is_shared() {
            shared::check_purpose(&elf)?;
        }
        let rest = bytes.get(elf.extent()..).unwrap_or_default();
        // Signing a file again leaves the earlier signatures as part of what is signed.
        ensure!(
            signature::appended_len(rest) == rest.len(),
            TRAILING_BYTES,
            "{} bytes follow the object, which ends at offset {}",
            rest.len(),
            elf.extent()
        );
        let symbols = Symbols::parse(&elf)?;
        let this_module = this_module::section(&elf)?;
        let mut info = ModInfo::parse(&elf, this_module.is_none())?;
        if force.vermagic {
            info.vermagic = None;
        }
        let name = name::of(&target, &elf, &symbols, &info, this_module, report)?;
        let versions = Versions::parse(&elf, &target, force.versions)?;
        let exports = match this_module {
            None => exports::parse(&elf, &symbols)?,
            Some(_) => Buffer::new(),
        };
        let shared = elf
            .is_shared()
            .then(|| Shared::parse(&elf, &symbols, &target));
        Ok(Self {
            shared: shared.transpose()?,
            target,
            elf,
            symbols,
            info,
            name,
            versions,
            exports,
            main: this_module::defined(&symbols, MAIN),
            this_module,
        })
    }

    /// Whether it has been through neither modpost nor the final link.
    pub fn is_bare(&self) -> bool {
        self.this_module.is_none()
    }

    /// Whether it is barred from GPL-only symbols, and taints the kernel.
    pub fn is_proprietary(&self) -> bool {
        licence::is_proprietary(self.name.as_bytes(), self.info.license)
    }

    /// An `offset` in `section` for people: `.text+0x1c (in my_function)`.
    pub fn place(&self, section: Section<'a>, offset: u64) -> impl Display + '_ {
        written(move |f| {
            write!(f, "{section}+{offset:#x}")?;
            let function = self.symbols.function_at(section.index, offset);
            function.map_or(Ok(()), |symbol| {
                write!(f, " (in {})", SymbolName(self.symbols.name(symbol)))
            })
        })
    }

    /// What a relocation refers to, for people: a symbol, or a section where the symbol is one.
    pub fn referent(&self, rela: &Rela) -> impl Display + '_ {
        let number = index(rela.r_sym.get());
        written(move |f| match self.symbols.get(number) {
            Some((symbol, Shndx::Section(section))) if symbol.kind() == STT_SECTION => {
                let name = self.elf.section(section).map(|section| section.name());
                write!(f, "section {}", Escaped(name.unwrap_or_default()))
            }
            Some((symbol, _)) if number > 0 => SymbolName(self.symbols.name(symbol)).fmt(f),
            _ => write!(f, "symbol #{number}"),
        })
    }
}

fn check_kind(elf: &Elf<'_>, target: &Target<'_>) -> Result {
    let (kind, machine) = (elf.header().e_type.get(), elf.header().e_machine.get());
    if !matches!(kind, ET_REL | ET_DYN) {
        let kind = match kind {
            ET_EXEC => "an executable",
            ET_CORE => "a core dump",
            _ => "of an unknown ELF type",
        };
        return Err(fault!(NOT_RELOCATABLE, "the file is {kind}"));
    }
    ensure!(
        machine == target.arch.machine(),
        WRONG_MACHINE,
        "the file is for machine {machine} ({}), and the kernel for {}",
        arch::name_of(machine),
        arch::name_of(target.arch.machine())
    );
    Ok(())
}
