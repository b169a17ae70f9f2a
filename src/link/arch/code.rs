// SPDX-License-Identifier: GPL-2.0

//! For machines whose relocations go into instructions, and may need code of the loader's own.

use crate::base::prelude::*;
use crate::link::elf::format::Rela;

/// An instruction that is to be relocated.
pub struct Instruction<'a> {
    /// The relocation.
    pub rela: &'a Rela,
    /// The instruction, as the file has it.
    pub word: u32,
    /// Its address.
    pub place: u64,
    /// The symbol's value and the addend.
    pub target: u64,
}

/// A relocated instruction.
pub type Encoded = core::result::Result<u32, Misfit>;

/// Why an instruction cannot refer to its target.
#[derive(Clone, Copy)]
pub enum Misfit {
    /// Its operand is too narrow.
    OutOfRange,
    /// It counts in units that the target, or its own address, is no multiple of.
    Misaligned,
}

/// One area's PLT, which holds its veneers. It is empty where there can be none.
pub struct Veneers<'v> {
    /// Whether an erratum bars some instructions from the end of a page. The machine sets it.
    pub avoids_page_ends: bool,
    /// Its address.
    pub address: u64,
    /// Its bytes.
    pub bytes: &'v mut [u8],
    /// How many of them are taken.
    pub used: &'v mut usize,
    /// For each symbol, the offset at which a veneer for it was last made, in any area.
    pub latest: &'v mut [u32],
}

/// A section of code that the loader or the kernel fills. It replaces any of its name in the file.
#[derive(Clone, Copy)]
pub struct SyntheticSection {
    /// Its name.
    pub name: &'static [u8],
    /// Its alignment.
    pub align: usize,
    /// Its size.
    pub size: usize,
}

/// What a machine asks of a module's layout.
#[derive(Default)]
pub struct Plan {
    /// The sections to make.
    pub sections: Buffer<SyntheticSection>,
    /// The least alignment of each of the file's sections, or nothing.
    pub alignments: Buffer<u16>,
}
