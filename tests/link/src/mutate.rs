// SPDX-License-Identifier: GPL-2.0

//! Damaging an object in the ways that its structure makes interesting.

use fastrand::Rng;
use rsloader_link::elf::format::*;
use rsloader_link::elf::{Elf, Section, Segments, Shndx, Symbols};
use std::mem::offset_of;
use std::ops::Range;

/// What may be changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Any byte, and the length.
    Anything,
    /// Only what leaves the module's code as it was, so that it is fit to run.
    AroundCode,
}

/// The offset and size of each field of a record.
type Fields = &'static [(usize, usize)];

macro_rules! fields {
    ($record:ty: $($field:ident $size:literal),+) => {
        (size_of::<$record>(), &[$((offset_of!($record, $field), $size)),+])
    };
}

const FILE_HEADER: (usize, Fields) = fields!(FileHeader: class 1, data 1, e_type 2, e_machine 2,
    e_phoff 8, e_phentsize 2, e_phnum 2, e_shoff 8, e_shentsize 2, e_shnum 2, e_shstrndx 2);
const SECTION_HEADER: (usize, Fields) = fields!(SectionHeader: sh_name 4, sh_type 4, sh_flags 8,
    sh_addr 8, sh_offset 8, sh_size 8, sh_link 4, sh_info 4, sh_addralign 8, sh_entsize 8);
const PROGRAM_HEADER: (usize, Fields) = fields!(ProgramHeader: p_type 4, p_flags 4, p_offset 8,
    p_vaddr 8, p_filesz 8, p_memsz 8);
const DYNAMIC_ENTRY: (usize, Fields) = fields!(DynamicEntry: d_tag 8, d_val 8);
const SYMBOL: (usize, Fields) = fields!(Symbol: st_name 4, st_info 1, st_shndx 2, st_value 8,
    st_size 8);
/// Another symbol or addend mostly gets as far as the checks of the tables, so those count more.
const RELA: (usize, Fields) = fields!(Rela: r_offset 8, r_type 4, r_sym 4, r_sym 4, r_sym 4,
    r_addend 8, r_addend 8, r_addend 8, r_addend 8, r_addend 8);
const WORD: (usize, Fields) = (4, &[(0, 4), (0, 2), (2, 2), (0, 1), (1, 1)]);
const BYTE: (usize, Fields) = (1, &[(0, 1)]);

/// Records in a row.
#[derive(Clone)]
struct Array {
    bytes: Range<usize>,
    record: (usize, Fields),
}

/// The structure of one file.
pub struct Mutator {
    scope: Scope,
    /// Each is as likely to be hit as another, whatever its size.
    arrays: Vec<Array>,
    protected: Vec<Range<usize>>,
}

impl Mutator {
    /// Studies `file`. One that is no ELF file is just bytes.
    pub fn new(file: &[u8], scope: Scope) -> Self {
        let array = |bytes, record| Array { bytes, record };
        let mut arrays = vec![array(0..file.len(), BYTE)];
        let mut protected = Vec::new();
        if let Ok(elf) = Elf::parse(file) {
            arrays.push(array(0..FILE_HEADER.0, FILE_HEADER));
            for section in elf.sections() {
                let (record, weight) = match section.header.sh_type.get() {
                    SHT_SYMTAB => (SYMBOL, 8),
                    SHT_DYNSYM => (SYMBOL, 4),
                    SHT_DYNAMIC => (DYNAMIC_ENTRY, 3),
                    // A shared object has all its relocations in one or two sections.
                    SHT_RELA if elf.is_shared() => (RELA, 12),
                    SHT_RELA => (RELA, 3),
                    SHT_STRTAB => (BYTE, 2),
                    _ => (WORD, 1),
                };
                arrays.extend(vec![array(section.header.file_range(), record); weight]);
            }
            let headers = header_of(&elf, 0).start..header_of(&elf, elf.section_count()).start;
            arrays.extend(vec![array(headers, SECTION_HEADER); arrays.len() / 4]);
            if elf.is_shared() && Segments::parse(&elf).is_ok() {
                let start = index(elf.header().e_phoff.get());
                let size = PROGRAM_HEADER.0 * index(elf.header().e_phnum.get());
                arrays.extend(vec![array(start..start + size, PROGRAM_HEADER); 6]);
            }
            if scope == Scope::AroundCode {
                protected = what_code_needs(&elf);
            }
        }
        arrays.retain(|array| array.bytes.len() >= array.record.0);
        Self {
            scope,
            arrays,
            protected,
        }
    }

    /// Changes a few fields of `file`, which is a copy of the one that was studied.
    pub fn mutate(&self, file: &mut Vec<u8>, rng: &mut Rng) {
        let mut left = *rng.choice(&[1, 1, 1, 2, 2, 4]).expect("a choice");
        while left > 0 && !self.arrays.is_empty() {
            left -= usize::from(self.change_field(file, rng));
        }
        match rng.u8(..64) {
            0 if self.scope == Scope::Anything => file.truncate(rng.usize(..=file.len())),
            1 => file.extend((0..rng.usize(1..64)).map(|_| rng.u8(..))),
            _ => {}
        }
    }

    /// Returns whether it changed anything.
    fn change_field(&self, file: &mut [u8], rng: &mut Rng) -> bool {
        let Array {
            bytes,
            record: (stride, fields),
        } = &self.arrays[rng.usize(..self.arrays.len())];
        let (offset, size) = fields[rng.usize(..fields.len())];
        let mut pick = || {
            let start = bytes.start + rng.usize(..bytes.len() / stride) * stride + offset;
            start..start + size
        };
        let (field, sibling) = (pick(), pick());
        let overlaps = |range: &Range<usize>| range.start < field.end && field.start < range.end;
        if self.protected.iter().any(overlaps) {
            return false;
        }
        let read = |range: &Range<usize>| {
            let bytes = file[range.clone()].iter().rev();
            bytes.fold(0, |value, &byte| (value << 8) | u64::from(byte))
        };
        let (old, bits) = (read(&field), 8 * size as u32);
        let new = match rng.u8(..10) {
            0 | 1 => old.wrapping_add_signed(rng.i64(-8..=8)),
            2 => old.wrapping_add_signed(8 * rng.i64(-16..=16)),
            3 => old ^ (1 << rng.u32(..bits)),
            4 => rng.u64(..32),
            5 => (1_u64 << rng.u32(..bits)).wrapping_add_signed(rng.i64(-1..=1)),
            6 => *rng
                .choice(&[0, u64::MAX, 0xff20, 0xfff1, 0xfff2, file.len() as u64])
                .expect("one"),
            7 => rng.u64(..),
            _ => read(&sibling),
        };
        file[field.clone()].copy_from_slice(&new.to_le_bytes()[..size]);
        old.to_le_bytes()[..size] != file[field]
    }
}

fn header_of(elf: &Elf<'_>, section: usize) -> Range<usize> {
    element(index(elf.header().e_shoff.get()), SECTION_HEADER.0, section)
}

fn element(start: usize, size: usize, number: usize) -> Range<usize> {
    start + number * size..start + (number + 1) * size
}

/// The bytes that say what the code is, what it refers to, and where it is entered.
fn what_code_needs(elf: &Elf<'_>) -> Vec<Range<usize>> {
    let symbols = Symbols::parse(elf).expect("a sound module");
    let start_of = |section: Section<'_>| section.header.file_range().start;
    let names = elf.section(index(symbols.section.header.sh_link.get()));
    let names = names.expect("the symbols' names");
    let mut needed = vec![
        header_of(elf, symbols.section.index),
        header_of(elf, names.index),
    ];
    let mut numbers = Vec::new();
    let runs = |section: &Section<'_>| {
        section.header.has(SHF_EXECINSTR) || section.name_starts_with(b".init_array")
    };
    for section in elf.sections().filter(runs) {
        needed.extend([header_of(elf, section.index), section.header.file_range()]);
    }
    for (table, section) in elf.relocations() {
        let relas = table.entries::<Rela>().expect("whole relocations");
        if runs(&section) {
            needed.extend([header_of(elf, table.index), table.header.file_range()]);
            numbers.extend(relas.iter().map(|rela| index(rela.r_sym.get())));
        } else if section.is(b".data") {
            // KASAN's constructor reads its description of the variables from there.
            let description = symbols.iter().find_map(|(_, symbol, shndx)| {
                let (start, size) = (index(symbol.st_value.get()), index(symbol.st_size.get()));
                (shndx == Shndx::Section(section.index)
                    && symbols.name(symbol).starts_with(b"__unnamed_"))
                .then_some(start..start + size)
            });
            let description = description.unwrap_or_default();
            needed.push(start_of(section) + description.start..start_of(section) + description.end);
            for (number, rela) in relas.iter().enumerate() {
                if description.contains(&index(rela.r_offset.get())) {
                    needed.push(element(start_of(table), RELA.0, number));
                    numbers.push(index(rela.r_sym.get()));
                }
            }
            needed.push(header_of(elf, table.index));
        }
    }
    let functions = symbols.iter().filter(|(_, s, _)| s.kind() == STT_FUNC);
    numbers.extend(functions.map(|(number, ..)| number));
    for number in numbers {
        let (symbol, shndx) = symbols.get(number).expect("a symbol");
        let name = start_of(names) + index(symbol.st_name.get());
        needed.push(element(start_of(symbols.section), SYMBOL.0, number));
        needed.push(match shndx {
            Shndx::Section(section) => header_of(elf, section),
            _ => name..name + symbols.name(symbol).len() + 1,
        });
    }
    needed
}
