// SPDX-License-Identifier: GPL-2.0

//! Relocation, with GNU ld as the reference.

use crate::{accepted, refused};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use rsloader_link::Exports;
use rsloader_link::arch::X86_64;
use rsloader_link::elf::format::{SHF_RELA_LIVEPATCH, SHN_LIVEPATCH};
use rsloader_link::elf::{Elf, Symbols};
use rsloader_link_tests::fixture::{kernel, ko, make};
use rsloader_link_tests::kernel::Kernel;
use rsloader_link_tests::kernel::X86_64_KERNEL;

fn assert_like_ld(file: &[u8]) {
    let mut kernel = kernel();
    // Sorting these tables is no part of relocation.
    kernel.arch = Box::new(X86_64 {
        orc: false,
        ..X86_64_KERNEL
    });
    assert_linked_like("ld", &kernel, file);
}

/// Has the program `ld` put each section where we did, and compares their bytes.
pub fn assert_linked_like(ld: &str, kernel: &Kernel, file: &[u8]) {
    let module = accepted(kernel, file);
    let input = ElfFile64::<LittleEndian>::parse(file).unwrap();
    let imports = input.symbols().filter(|symbol| symbol.is_undefined());
    let imports = imports.map(|symbol| symbol.name().unwrap());
    let imports: String = imports
        .map(|name| {
            format!(
                "{name} = {:#x};\n",
                kernel.find(name.as_bytes()).unwrap().address
            )
        })
        .collect();
    let names = module
        .sections
        .keys()
        .map(|name| std::str::from_utf8(name).unwrap());
    let names: Vec<_> = names
        .filter(|name| !name.contains("this_module") && input.section_by_name(name).is_some())
        .collect();
    let placed = module.sections.iter().map(|(name, placed)| {
        let name = String::from_utf8_lossy(name);
        format!("{name} {:#x} : {{ *({name}) }}\n", placed.address)
    });
    let script = format!(
        "{imports}SECTIONS {{ {} /DISCARD/ : {{ *(*) }} }}",
        placed.collect::<String>()
    );
    let sources = [("in", file), ("script", script.as_bytes())];
    let output = make(
        &format!("{ld} --no-warn-rwx-segments -T script in -o out"),
        &sources,
    );
    let output = ElfFile64::<LittleEndian>::parse(&output[..]).unwrap();
    for name in names
        .into_iter()
        .filter(|name| !module.bytes(name).is_empty())
    {
        let section = output.section_by_name(name).expect(name);
        let mut expected = section.data().unwrap().to_vec();
        expected.resize(section.size() as usize, 0);
        assert_eq!(module.bytes(name), expected, "{name}");
    }
}

#[test]
fn the_fixture_is_relocated_as_by_ld() {
    assert_like_ld(&ko(&[]));
}

#[test]
fn random_relocations_are_applied_as_by_ld() {
    const TYPES: [(&str, usize); 6] = [
        ("NONE", 1),
        ("64", 8),
        ("PC32", 4),
        ("PLT32", 4),
        ("32S", 4),
        ("PC64", 8),
    ];
    let sections = [
        ".text, \"ax\"",
        ".data, \"aw\"",
        ".rodata, \"a\"",
        ".init.data, \"aw\"",
    ];
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut source =
            String::from(".section .modinfo; .asciz \"license=GPL\", \"name=random\"\n");
        source += ".globl small; small = 0x12345\n";
        for number in 0..200 {
            let (kind, size) = rng.choice(TYPES).unwrap();
            let (kind, symbol) = match rng.u8(..8) {
                0 if size == 4 => ("32", "small".into()),
                1 | 2 => (kind, format!("import{}", rng.u8(..9))),
                _ => (kind, format!("label{}", rng.u8(..200))),
            };
            let (section, addend) = (rng.choice(sections).unwrap(), rng.i32(-999..999));
            let binding = rng.choice([".globl", ".local", ".weak"]).unwrap();
            source += &format!(
                ".section {section}; .balign {}; {binding} label{number}; label{number}:\n\
                 .reloc ., R_X86_64_{kind}, {symbol}{addend:+}; .skip {size}\n",
                1 << rng.u8(..5)
            );
        }
        assert_like_ld(&make("as in -o out", &[("in", source.as_bytes())]));
    }
}

fn with_code(code: &str) -> Vec<u8> {
    let function = format!(".text; .type mine, @function; mine: {code}; .size mine, . - mine");
    ko(&[("/* more code */", &function)])
}

#[test]
fn refusals_name_the_type_the_symbol_and_the_function() {
    let facts = [
        "R_X86_64_32 against jiffies",
        "(in mine)",
        "-mcmodel=kernel",
    ];
    refused(&kernel(), &with_code("movl $jiffies, %eax"), &facts);
    let facts = ["GOTPCRELX against jiffies", "(in mine)", "-fPIC"];
    refused(
        &kernel(),
        &with_code("movq jiffies@GOTPCREL(%rip), %rax"),
        &facts,
    );
}

#[test]
fn a_field_must_be_blank_and_lead_to_what_is_loaded() {
    let twice =
        with_code("1: .quad 0; .reloc 1b, R_X86_64_64, one; .reloc 1b + 4, R_X86_64_32S, two");
    refused(
        &kernel(),
        &twice,
        &["against two", "bytes that are not zero"],
    );
    let unloaded = with_code(".quad 1f; .pushsection .comment; 1: .byte 0; .popsection");
    refused(
        &kernel(),
        &unloaded,
        &["section .comment", "nothing that is loaded"],
    );
}

/// A module in which the relocations of `.patched` are marked for the livepatch core.
fn live_patch(info: &str, name: &str, flags: u64, symbol_section: u16) -> Vec<u8> {
    let code = format!(".section .patched, \"a\"; .quad wanted; .section {name}");
    let mut file = ko(&[("/* more code */", &code), ("license=GPL", info)]);
    let copy = file.clone();
    let elf = Elf::parse(&copy).unwrap();
    let symbols = Symbols::parse(&elf).unwrap();
    let mut write = |field: *const u8, bytes: &[u8]| {
        let offset = field.addr() - copy.as_ptr().addr();
        file[offset..][..bytes.len()].copy_from_slice(bytes);
    };
    let (table, donor) = (
        elf.find(b".rela.patched").unwrap(),
        elf.find(name.as_bytes()).unwrap(),
    );
    write(
        (&raw const table.header.sh_name).cast(),
        donor.header.sh_name.as_ref(),
    );
    write(
        (&raw const table.header.sh_flags).cast(),
        &(flags | SHF_RELA_LIVEPATCH).to_le_bytes(),
    );
    let symbol = symbols
        .entries
        .iter()
        .find(|s| symbols.is(s, b"wanted"))
        .unwrap();
    write(
        (&raw const symbol.st_shndx).cast(),
        &symbol_section.to_le_bytes(),
    );
    file
}

#[test]
fn livepatch_relocations_are_checked_and_left_to_the_kernel() {
    let (kernel, info, name) = (
        kernel(),
        "license=GPL\\0livepatch=Y",
        ".klp.rela.ext4.patched",
    );
    let module = accepted(&kernel, &live_patch(info, name, 2, SHN_LIVEPATCH));
    assert_eq!(module.bytes(".patched"), [0; 8]);
    for (file, fact) in [
        (
            live_patch("license=GPL", name, 2, SHN_LIVEPATCH),
            "marked for a live patch",
        ),
        (
            live_patch(info, ".other", 2, SHN_LIVEPATCH),
            "marked for a live patch",
        ),
        (
            live_patch(info, name, 0, SHN_LIVEPATCH),
            "not in data that the module keeps",
        ),
        (
            live_patch(info, name, 2, 0),
            "wanted, which is no livepatch symbol",
        ),
    ] {
        refused(&kernel, &file, &[fact]);
    }
}

#[test]
fn the_search_for_faults_ends_when_the_report_is_full() {
    let sections: String = (0..99)
        .map(|n| format!(".section s{n}, \"a\"; .long far\n"))
        .collect();
    let report = kernel()
        .link(&ko(&[("/* more code */", &sections)]))
        .err()
        .unwrap();
    assert_eq!(report.faults().count(), 16);
    assert!(!report.to_string().contains("more faults"));
}
