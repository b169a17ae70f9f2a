// SPDX-License-Identifier: GPL-2.0

//! Whole files: what is made of a sound one, and what is said of the others.

use crate::{accepted, refused};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use rsloader_link::Area;
use rsloader_link::base::text::until_nul;
use rsloader_link_tests::fixture::{bare, kernel, ko, make};
use rsloader_link_tests::kernel::Module;

fn objcopy(arguments: &str, file: &[u8]) -> Vec<u8> {
    make(&format!("objcopy {arguments} in out"), &[("in", file)])
}

/// Where each of the self-relative offsets in a section leads.
fn targets(module: &Module, section: &str) -> Vec<u64> {
    let offsets = module.bytes(section).chunks(4);
    let places = (module.section(section).address..).step_by(4);
    let target = |(offset, place): (&[u8], u64)| {
        place.wrapping_add_signed(i32::from_le_bytes(offset.try_into().unwrap()).into())
    };
    offsets.zip(places).map(target).collect()
}

#[test]
fn both_forms_have_the_same_name_and_entry_points() {
    for file in [bare(&[]), ko(&[])] {
        let module = accepted(&kernel(), &file);
        assert_eq!(module.name, "fixture");
        assert_eq!(module.init, Some(module.section(".init.text").address + 16));
        let text_end = module.section(".text").address + module.bytes(".text").len() as u64;
        assert_eq!(module.exit, Some(text_end - 5));
    }
}

#[test]
fn sections_go_to_their_areas() {
    let module = accepted(&kernel(), &bare(&[]));
    for (name, area) in [
        (".text", Area::Text),
        (".bss", Area::Data),
        (".rodata", Area::Rodata),
        ("__jump_table", Area::RoAfterInit),
        (".data..ro_after_init", Area::RoAfterInit),
        (".init.text", Area::InitText),
        (".init.data", Area::InitData),
        (".data..percpu", Area::PerCpu),
        (".codetag.alloc_tags", Area::Tags),
    ] {
        assert_eq!(module.section(name).area, area, "{name}");
    }
    assert!(!module.sections.contains_key(&b".export_symbol"[..]));
}

#[test]
fn struct_module_starts_as_zeroes() {
    let module = accepted(&kernel(), &ko(&[]));
    assert_eq!(module.bytes(".gnu.linkonce.this_module"), [0; 56]);
}

#[test]
fn a_bare_object_gets_a_sorted_table_of_exports() {
    let module = accepted(&kernel(), &bare(&[]));
    assert_eq!(module.exports, [&b"counter"[..], b"work"]);
    assert_eq!(module.bytes("__ksymtab_strings"), b"counter\0\0work\0NS\0");
    assert_eq!(module.bytes("__kflagstab"), [0, 1]);
    let [counter, text, strings] =
        [".data..percpu", ".text", "__ksymtab_strings"].map(|name| module.section(name).address);
    let expected = [
        counter,
        strings,
        strings + 8,
        text + 16,
        strings + 9,
        strings + 14,
    ];
    assert_eq!(targets(&module, "__ksymtab"), expected);
}

#[test]
fn orc_entries_are_sorted_with_terminators_first() {
    let module = accepted(&kernel(), &ko(&[]));
    assert!(targets(&module, ".orc_unwind_ip").is_sorted());
    assert_eq!(module.bytes(".orc_unwind"), [1, 0x20, 2, 0, 3, 0x20, 4, 0]);
}

#[test]
fn init_symbols_are_not_kept() {
    let module = accepted(&kernel(), &bare(&[]));
    let strings = &module.memory[Area::Data][module.core_symbols.strings.range()];
    let names: Vec<_> = strings
        .split_inclusive(|&byte| byte == 0)
        .map(until_nul)
        .collect();
    assert_eq!(names.len(), module.core_symbols.count());
    for (name, is_kept) in [
        ("work", true),
        ("__stop_alloc_tags", true),
        ("init_module", false),
    ] {
        assert_eq!(names.contains(&name.as_bytes()), is_kept, "{name}");
    }
}

#[test]
fn another_kernel_is_named_with_what_differs() {
    let (mut kernel, release) = (kernel(), ko(&[("=1.0", "=1.1")]));
    refused(
        &kernel,
        &release,
        &["release 1.1", "/lib/modules/1.0/build"],
    );
    refused(
        &kernel,
        &ko(&[(" SMP ", " preempt ")]),
        &["adds preempt", "lacks SMP"],
    );
    kernel.force.vermagic = true;
    accepted(&kernel, &release);
}

#[test]
fn another_struct_module_is_told_by_size_and_by_offsets() {
    let (file, mut larger, mut moved) = (ko(&[]), kernel(), kernel());
    larger.abi.module.size += 64;
    refused(
        &larger,
        &file,
        &["56 bytes in the file and 120", "the release matches"],
    );
    moved.abi.module.exit.offset -= 8;
    refused(
        &moved,
        &file,
        &["cleanup_module at offset 48", "exit at 40"],
    );
}

#[test]
fn what_kbuild_did_not_finish_is_refused() {
    refused(
        &kernel(),
        &bare(&[("license=", "x=")]),
        &["not-kbuild", "no licence"],
    );
    let plain = objcopy("-R .orc_unwind_ip", &bare(&[]));
    refused(&kernel(), &plain, &["not-kbuild", "objtool"]);
    refused(&kernel(), &objcopy("-S", &ko(&[])), &["no-symbols"]);
}

#[test]
fn names_that_could_act_are_refused_and_escaped() {
    for (name, shown) in [
        ("../x", "../x"),
        ("a\\nb", "a\\x0ab"),
        ("\\033[2J", "\\x1b[2J"),
    ] {
        let file = bare(&[("name=fixture", &format!("name={name}"))]);
        refused(&kernel(), &file, &["bad-name", shown]);
    }
}

#[test]
fn code_is_never_writable() {
    let file = ko(&[("/* more code */", ".section .both, \"awx\"; nop")]);
    refused(&kernel(), &file, &["writable-code", ".both"]);
}

#[test]
fn other_files_are_told_apart() {
    let with = |offset: usize, byte| {
        let mut file = ko(&[]);
        file[offset] = byte;
        file
    };
    refused(
        &kernel(),
        b"#!/bin/sh\n",
        &["not-elf", "is text, and begins with \"#!/bin/sh\""],
    );
    refused(&kernel(), b"\x89PNG\r\n", &["not-elf", "\\x89PNG"]);
    refused(&kernel(), &with(4, 1), &["wrong-machine", "class 1"]);
    refused(
        &kernel(),
        &with(16, 2),
        &["not-relocatable", "an executable"],
    );
    refused(&kernel(), &with(18, 183), &["wrong-machine", "183"]);
    refused(
        &kernel(),
        &[ko(&[]), vec![0; 3]].concat(),
        &["3 bytes follow"],
    );
}

#[test]
fn an_area_past_the_limit_is_refused_before_it_is_allocated() {
    let file = ko(&[(
        "/* more code */",
        ".section .huge, \"aw\", @nobits; .skip 0x80000000",
    )]);
    refused(
        &kernel(),
        &file,
        &["module-area-full", ".huge", "2147483648"],
    );
}

#[test]
fn sections_of_one_name_are_joined() {
    let more = ".section .one, \"a\"; .byte 1; .section .two, \"a\"; .balign 4; .byte 2";
    let file = objcopy(
        "--rename-section .two=.one",
        &ko(&[("/* more code */", more)]),
    );
    assert_eq!(accepted(&kernel(), &file).bytes(".one"), [1, 0, 0, 0, 2]);
}

#[test]
fn sections_past_the_limit_of_elf_headers_are_loaded() {
    let sections = (0..66_000).map(|n| format!(".section s{n}, \"a\"; at{n}: .byte {}\n", n % 256));
    let source = sections.collect::<String>()
        + ".data; .quad at65999; .section .modinfo; .asciz \"license=GPL\", \"name=many\"\n";
    let file = make("as in -o out", &[("in", source.as_bytes())]);
    let oracle = ElfFile64::<LittleEndian>::parse(&file[..]).unwrap();
    assert!(oracle.section_by_name("s65999").unwrap().index().0 > 0xffff);
    let module = accepted(&kernel(), &file);
    assert_eq!(
        module.bytes(".data"),
        module.section("s65999").address.to_le_bytes()
    );
}

#[test]
fn a_killed_caller_stops_the_link() {
    let mut kernel = kernel();
    kernel.should_stop = || true;
    refused(&kernel, &ko(&[]), &["interrupted"]);
}

#[test]
fn parameters_that_are_not_aligned_are_refused() {
    let odd = "IN(\".odd\") const char odd __attribute__((aligned(8))) = 1; IN(\"__param\")";
    let file = ko(&[("IN(\"__param\")", odd)]);
    let file = objcopy("--set-section-alignment __param=1", &file);
    refused(&kernel(), &file, &["entry 0 of __param", "is not aligned"]);
}

#[test]
fn no_note_is_dropped_in_silence() {
    let mut report = rsloader_link::Report::default();
    (1..=70).for_each(|number| report.note(format_args!("number {number}")));
    let text = report.to_string();
    assert!(text.contains("note: number 9\n"), "{text}");
    assert!(
        text.ends_with("note: number 64\nnote: 6 more notes are not shown\n"),
        "{text}"
    );
}
