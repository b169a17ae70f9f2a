// SPDX-License-Identifier: GPL-2.0

//! Comparing the types of files that gcc builds: its DWARF for a module, its BTF for the kernel.

use crate::fixture::make;
use rsloader_link::elf::{Elf, Shndx, Symbols};
use rsloader_link::types::btf::{Btf, Owner, Types};
use rsloader_link::types::dwarf::{Compression, Dwarf, Source, Unread};
use rsloader_link::types::interface::{self, Import};
use rsloader_link::{Report, Result};
use std::io::Read;

pub const HEADER: &str = include_str!("../fixtures/types.h");
pub const MODULE: &str = include_str!("../fixtures/types.c");

/// Ways to ask gcc for debug data that differ in what a reader meets.
pub const DEBUG_FLAGS: [&str; 4] = [
    "-gdwarf-5",
    "-gdwarf-4",
    "-gdwarf-5 -gz=zlib",
    "-gdwarf-5 -fno-merge-debug-strings -fno-eliminate-unused-debug-types",
];

/// The BTF of a kernel that is built from `header`.
pub fn kernel(header: &str) -> Btf<'static> {
    let command = "gcc -w -c -gbtf -DKERNEL -x c types.h -o out";
    btf_of(make(command, &[("types.h", header.as_bytes())]).leak())
}

/// The `.BTF` of an ELF `file`.
pub fn btf_of(file: &[u8]) -> Btf<'_> {
    let elf = Elf::parse(file).expect("an ELF file");
    Btf::parse(elf.find(b".BTF").expect("a .BTF section").data).expect("valid BTF")
}

/// The object of a module whose `source` includes `header`.
pub fn module(header: &str, source: &str, flags: &str) -> Vec<u8> {
    make(
        &format!("gcc -w -c -O2 -fno-pic {flags} types.c -o out"),
        &[
            ("types.h", header.as_bytes()),
            ("types.c", source.as_bytes()),
        ],
    )
}

/// zlib alone. The command's tests and the guest's have zstd.
pub fn decompress(compression: Compression, input: &[u8], output: &mut [u8]) -> Result<bool> {
    let mut decoder = flate2::read::ZlibDecoder::new(input);
    Ok(compression == Compression::Zlib && decoder.read_exact(output).is_ok())
}

/// The debug data of an x86-64 `file`.
pub fn dwarf(file: &[u8]) -> Result<core::result::Result<Dwarf<'_>, Unread>> {
    let elf = Elf::parse(file)?;
    Dwarf::parse(Source {
        elf: &elf,
        symbols: &Symbols::parse(&elf)?,
        arch: &crate::kernel::X86_64_KERNEL,
        decompress: &decompress,
        should_stop: || false,
    })
}

/// Compares `file` with a `kernel` that provides all of its imports, which it gives if the file
/// has types.
pub fn compare<'a>(
    kernel: &Btf<'_>,
    file: &'a [u8],
    report: &mut Report,
) -> Result<Option<Vec<Import<'a>>>> {
    let Ok(dwarf) = dwarf(file)? else {
        return Ok(None);
    };
    let elf = Elf::parse(file)?;
    let symbols = Symbols::parse(&elf)?;
    let undefined = symbols
        .iter()
        .filter(|&(.., shndx)| shndx == Shndx::Undefined);
    let mut imports: Vec<_> = undefined
        .map(|(_, symbol, _)| Import::new(symbols.name(symbol), Some(Owner::KERNEL)))
        .collect();
    let (types, tables) = (Types::new(kernel), interface::handed_over(&elf, &symbols)?);
    let has_types = interface::compare(&dwarf, &types, &mut imports, &tables, report)?;
    Ok(has_types.then_some(imports))
}

/// The facts of each fault that the comparison gives, which are all fit for a log.
pub fn faults(kernel: &Btf<'_>, file: &[u8]) -> Vec<String> {
    let mut report = Report::default();
    let result = compare(kernel, file, &mut report);
    report.record(result);
    let facts: Vec<_> = report.faults().map(|f| f.facts().to_string()).collect();
    let is_plain = |line: &String| line.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    assert!(facts.iter().all(is_plain), "{facts:?}");
    facts
}

/// The bytes of `file` that types are read from, section by section.
pub fn debug_ranges(file: &[u8]) -> Vec<std::ops::Range<usize>> {
    let Ok(elf) = Elf::parse(file) else {
        return Vec::new();
    };
    let names = ["info", "abbrev", "str", "str_offsets"];
    let is_read = |name: &[u8]| {
        let name = name.strip_prefix(b".rela").unwrap_or(name);
        let rest = name.strip_prefix(b".debug_");
        names.iter().any(|known| rest == Some(known.as_bytes()))
    };
    let sections = elf
        .sections()
        .filter(|s| is_read(s.name()) && !s.data.is_empty());
    sections.map(|s| s.header.file_range()).collect()
}
