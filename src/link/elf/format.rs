// SPDX-License-Identifier: GPL-2.0

//! The records of a little-endian ELF64 file, as the System V gABI defines them.
//!
//! They have no alignment, because an object can start at any byte of a stream.

#![allow(missing_docs, reason = "the names are the gABI's")]

use zerocopy::little_endian::{I64, U16, U32, U64};
use zerocopy_derive::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

pub const MAGIC: [u8; 4] = *b"\x7fELF";
pub const ELFCLASS64: u8 = 2;
pub const ELFDATA2LSB: u8 = 1;
pub const ET_REL: u16 = 1;
pub const ET_EXEC: u16 = 2;
pub const ET_DYN: u16 = 3;
pub const ET_CORE: u16 = 4;

pub const PT_LOAD: u32 = 1;
pub const PT_DYNAMIC: u32 = 2;
pub const PT_INTERP: u32 = 3;
pub const PT_TLS: u32 = 7;
pub const PT_GNU_RELRO: u32 = 0x6474_e552;

pub const PF_X: u32 = 1;
pub const PF_W: u32 = 2;

pub const DT_NULL: u64 = 0;
pub const DT_NEEDED: u64 = 1;
pub const DT_PLTRELSZ: u64 = 2;
pub const DT_RELA: u64 = 7;
pub const DT_RELASZ: u64 = 8;
pub const DT_INIT: u64 = 12;
pub const DT_FINI: u64 = 13;
pub const DT_REL: u64 = 17;
pub const DT_PLTREL: u64 = 20;
pub const DT_JMPREL: u64 = 23;
pub const DT_RELR: u64 = 36;

pub const SHT_NULL: u32 = 0;
pub const SHT_PROGBITS: u32 = 1;
pub const SHT_SYMTAB: u32 = 2;
pub const SHT_STRTAB: u32 = 3;
pub const SHT_RELA: u32 = 4;
pub const SHT_HASH: u32 = 5;
pub const SHT_DYNAMIC: u32 = 6;
pub const SHT_NOTE: u32 = 7;
pub const SHT_NOBITS: u32 = 8;
pub const SHT_REL: u32 = 9;
pub const SHT_DYNSYM: u32 = 11;
pub const SHT_SYMTAB_SHNDX: u32 = 18;
pub const SHT_GNU_HASH: u32 = 0x6fff_fff6;

pub const SHF_WRITE: u64 = 1;
pub const SHF_ALLOC: u64 = 2;
pub const SHF_EXECINSTR: u64 = 4;
pub const SHF_RELA_LIVEPATCH: u64 = 0x0010_0000;
pub const SHF_RO_AFTER_INIT: u64 = 0x0020_0000;

pub const SHN_UNDEF: u16 = 0;
pub const SHN_LORESERVE: u16 = 0xff00;
pub const SHN_LIVEPATCH: u16 = 0xff20;
pub const SHN_ABS: u16 = 0xfff1;
pub const SHN_COMMON: u16 = 0xfff2;
pub const SHN_XINDEX: u16 = 0xffff;

pub const STB_LOCAL: u8 = 0;
pub const STB_GLOBAL: u8 = 1;
pub const STB_WEAK: u8 = 2;

pub const STT_OBJECT: u8 = 1;
pub const STT_FUNC: u8 = 2;
pub const STT_SECTION: u8 = 3;
pub const STT_FILE: u8 = 4;
pub const STT_TLS: u8 = 6;
pub const STT_GNU_IFUNC: u8 = 10;

pub const NT_GNU_BUILD_ID: u32 = 3;

/// A size or offset from a file, as an index. One that does not fit lies past the end of any slice.
#[inline]
pub fn index(number: impl TryInto<usize>) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct FileHeader {
    pub magic: [u8; 4],
    pub class: u8,
    pub data: u8,
    pub rest_of_ident: [u8; 10],
    pub e_type: U16,
    pub e_machine: U16,
    pub e_version: U32,
    pub e_entry: U64,
    pub e_phoff: U64,
    pub e_shoff: U64,
    pub e_flags: U32,
    pub e_ehsize: U16,
    pub e_phentsize: U16,
    pub e_phnum: U16,
    pub e_shentsize: U16,
    pub e_shnum: U16,
    pub e_shstrndx: U16,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct SectionHeader {
    pub sh_name: U32,
    pub sh_type: U32,
    pub sh_flags: U64,
    pub sh_addr: U64,
    pub sh_offset: U64,
    pub sh_size: U64,
    pub sh_link: U32,
    pub sh_info: U32,
    pub sh_addralign: U64,
    pub sh_entsize: U64,
}

impl SectionHeader {
    /// Whether it has all of the `SHF_*` `flags`.
    pub fn has(&self, flags: u64) -> bool {
        self.sh_flags.get() & flags == flags
    }

    /// The bytes of the file that it occupies.
    pub fn file_range(&self) -> core::ops::Range<usize> {
        if matches!(self.sh_type.get(), SHT_NULL | SHT_NOBITS) {
            return 0..0;
        }
        let start = index(self.sh_offset.get());
        start..start.saturating_add(index(self.sh_size.get()))
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Symbol {
    pub st_name: U32,
    pub st_info: u8,
    pub st_other: u8,
    pub st_shndx: U16,
    pub st_value: U64,
    pub st_size: U64,
}

impl Symbol {
    /// Its `STB_*`.
    pub fn binding(&self) -> u8 {
        self.st_info >> 4
    }

    /// Its `STT_*`.
    pub fn kind(&self) -> u8 {
        self.st_info & 0xf
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Rela {
    pub r_offset: U64,
    /// The low half of `r_info`.
    pub r_type: U32,
    /// The high half of `r_info`.
    pub r_sym: U32,
    pub r_addend: I64,
}

#[derive(Clone, Copy, FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct NoteHeader {
    pub n_namesz: U32,
    pub n_descsz: U32,
    pub n_type: U32,
}

#[derive(Clone, Copy, FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct ProgramHeader {
    pub p_type: U32,
    pub p_flags: U32,
    pub p_offset: U64,
    pub p_vaddr: U64,
    pub p_paddr: U64,
    pub p_filesz: U64,
    pub p_memsz: U64,
    pub p_align: U64,
}

impl ProgramHeader {
    /// Whether it has all of the `PF_*` `flags`.
    pub fn has(&self, flags: u32) -> bool {
        self.p_flags.get() & flags == flags
    }

    /// Whether the `size` bytes at `address` are in its memory.
    #[inline]
    pub fn holds(&self, address: u64, size: u64) -> bool {
        let offset = address.checked_sub(self.p_vaddr.get());
        let end = offset.and_then(|offset| offset.checked_add(size));
        end.is_some_and(|end| end <= self.p_memsz.get())
    }
}

#[derive(Clone, Copy, FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct DynamicEntry {
    pub d_tag: U64,
    pub d_val: U64,
}
