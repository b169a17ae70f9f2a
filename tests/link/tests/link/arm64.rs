// SPDX-License-Identifier: GPL-2.0

//! arm64: relocation and veneers, with GNU's assembler and linker as the reference, and its tables.

use crate::relocations::assert_linked_like;
use crate::{accepted, refused};
use rsloader_link::arch::Arm64;
use rsloader_link_tests::fixture::ARM64_KERNEL;
use rsloader_link_tests::fixture::{arm64, arm64_kernel, assemble_arm64, make};
use rsloader_link_tests::kernel::{Kernel, Module, address_of, export};

const LD: &str = "aarch64-linux-gnu-ld";
const PREAMBLE: &str = ".section .modinfo; .asciz \"license=GPL\", \"name=random\"; .text\n";

/// It also exports three numbers.
fn without_erratum() -> Kernel {
    let mut kernel = arm64_kernel();
    kernel.arch = Box::new(Arm64 {
        adrp_erratum: false,
        ..ARM64_KERNEL
    });
    for (name, value) in [("one", 1), ("small", 0x2340), ("negative", -0x2340_i64)] {
        let mut number = export(name.as_bytes());
        number.address = value as u64;
        kernel.special.insert(name.as_bytes(), Some(number));
    }
    kernel
}

/// What a type of relocation can reach.
#[derive(Clone, Copy)]
enum Reach {
    Anything,
    ItsSection,
    Symbol(&'static str),
}
use Reach::*;

/// Every type that the stock loader takes, with what it goes into.
const TYPES: [(&str, &str, Reach); 38] = [
    ("NONE", "nop", Anything),
    ("ABS64", ".quad 0", Anything),
    ("ABS32", ".word 0", Symbol("small")),
    ("ABS16", ".hword 0", Symbol("small")),
    ("PREL64", ".quad 0", Anything),
    ("PREL32", ".word 0", Anything),
    ("PREL16", ".hword 0", ItsSection),
    ("MOVW_UABS_G0", "movz x1, 0", Symbol("small")),
    ("MOVW_UABS_G0_NC", "movk x2, 0", Anything),
    ("MOVW_UABS_G1", "movz x3, 0, lsl 16", Symbol("small")),
    ("MOVW_UABS_G1_NC", "movk x4, 0, lsl 16", Anything),
    ("MOVW_UABS_G2", "movz x5, 0, lsl 32", Symbol("small")),
    ("MOVW_UABS_G2_NC", "movk x6, 0, lsl 32", Anything),
    ("MOVW_UABS_G3", "movz x7, 0, lsl 48", Anything),
    ("MOVW_SABS_G0", "movz x8, 0", Symbol("negative")),
    ("MOVW_SABS_G1", "movz x9, 0, lsl 16", Anything),
    ("MOVW_SABS_G2", "movn x10, 0, lsl 32", Symbol("small")),
    ("LD_PREL_LO19", "ldr x11, .", ItsSection),
    ("ADR_PREL_LO21", "adr x12, .", ItsSection),
    ("ADR_PREL_PG_HI21", ".inst 0x9000000d", Anything),
    ("ADR_PREL_PG_HI21_NC", ".inst 0x9000000e", Symbol("small")),
    ("ADD_ABS_LO12_NC", "add x15, x16, 0", Anything),
    ("LDST8_ABS_LO12_NC", "ldrb w17, [x18]", Anything),
    ("LDST16_ABS_LO12_NC", "strh w19, [x20]", Anything),
    ("LDST32_ABS_LO12_NC", "ldr w21, [x22]", Anything),
    ("LDST64_ABS_LO12_NC", "str x23, [x24]", Anything),
    ("LDST128_ABS_LO12_NC", "ldr q25, [x26]", Anything),
    ("TSTBR14", "tbnz x27, 63, .", ItsSection),
    ("CONDBR19", "b.le .", ItsSection),
    ("JUMP26", "b .", ItsSection),
    ("CALL26", "bl .", ItsSection),
    ("MOVW_PREL_G0", "movz x28, 0", ItsSection),
    ("MOVW_PREL_G0_NC", "movk x29, 0", Anything),
    ("MOVW_PREL_G1", "movz x30, 0, lsl 16", Anything),
    ("MOVW_PREL_G1_NC", "movk x0, 0, lsl 16", Anything),
    ("MOVW_PREL_G2", "movz x1, 0, lsl 32", Anything),
    ("MOVW_PREL_G2_NC", "movk x2, 0, lsl 32", Anything),
    ("MOVW_PREL_G3", "movz x3, 0, lsl 48", Anything),
];

#[test]
fn random_relocations_are_applied_as_by_ld() {
    let sections = [".text, \"ax\"", ".data, \"aw\"", ".init.text, \"ax\""];
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut source = String::from(PREAMBLE);
        for number in 0..300 {
            let (kind, field, reach) = TYPES[number / sections.len() % TYPES.len()];
            let symbol = match reach {
                Symbol(name) => name.into(),
                ItsSection => format!("label{}", 3 * rng.usize(..100) + number % 3),
                Anything if rng.bool() => format!("import{}", rng.u8(..9)),
                Anything => format!("label{}", rng.usize(..300)),
            };
            let (section, addend) = (sections[number % 3], 16 * rng.i32(-99..99));
            source += &format!(
                ".section {section}; .balign 16; .globl label{number}; label{number}: .skip {}\n\
                 .reloc ., R_AARCH64_{kind}, {symbol}{addend:+}; {field}\n",
                4 * rng.u8(..4)
            );
        }
        assert_linked_like(LD, &without_erratum(), &assemble_arm64(&source));
    }
}

#[test]
fn each_field_reaches_exactly_as_far_as_the_abi_says() {
    // The lowest and the highest value, as an addend to a symbol, and the step to the next.
    let ranges: [(&str, &str, i64, i64, i64); 14] = [
        ("ABS16", "one-1", 0, 0xffff, 1),
        ("ABS32", "one-1", 0, 0xffff_ffff, 1),
        ("PREL16", "here", -0x8000, 0x7fff, 1),
        ("MOVW_UABS_G0", "one-1", 0, 0xffff, 1),
        ("MOVW_UABS_G2", "one-1", 0, (1 << 48) - 1, 1),
        ("MOVW_SABS_G0", "one-1", -0x10000, 0xffff, 1),
        ("MOVW_SABS_G1", "one-1", -1 << 32, (1 << 32) - 1, 1),
        ("MOVW_PREL_G0", "here", -0x10000, 0xffff, 1),
        ("LD_PREL_LO19", "here", -1 << 20, (1 << 20) - 4, 4),
        ("ADR_PREL_LO21", "here", -1 << 20, (1 << 20) - 1, 1),
        ("ADR_PREL_PG_HI21", "here", -1 << 32, (1 << 32) - 1, 1),
        ("TSTBR14", "here", -1 << 15, (1 << 15) - 4, 4),
        ("CONDBR19", "here", -1 << 20, (1 << 20) - 4, 4),
        ("PREL32", "here", -1 << 31, (1 << 31) - 1, 1),
    ];
    for (kind, symbol, lowest, highest, step) in ranges {
        let (_, field, _) = TYPES.iter().find(|known| known.0 == kind).unwrap();
        let with = |addend: i64| {
            assemble_arm64(&format!(
                "{PREAMBLE} .globl here
                 here: .reloc ., R_AARCH64_{kind}, {symbol}{addend:+}; {field}"
            ))
        };
        for (inside, outside) in [(lowest, lowest - step), (highest, highest + step)] {
            assert_linked_like(LD, &without_erratum(), &with(inside));
            refused(&without_erratum(), &with(outside), &[kind, "does not fit"]);
        }
    }
}

/// Asserts that the `section` of `module` holds, from `offset` on, what GNU's tools make of `code`.
#[track_caller]
fn assert_holds(module: &Module, section: &str, offset: usize, code: &str) {
    let sections = module.sections.iter().map(|(name, placed)| {
        let name = String::from_utf8_lossy(name).replace('.', "_");
        format!("{name} = {:#x};", placed.address)
    });
    let imports = ["first", "second", "third"].map(|n| format!("{n} = {:#x};", address_of(n)));
    let start = module.section(section).address + offset as u64;
    let script: String = sections.chain(imports).collect();
    let script = format!("{script} SECTIONS {{ .text {start:#x} : {{ *(.text) }} }}");
    let expected = make(
        &format!("{LD} -T script in -o elf && aarch64-linux-gnu-objcopy -O binary elf out"),
        &[("in", &assemble_arm64(code)), ("script", script.as_bytes())],
    );
    assert_eq!(module.bytes(section)[offset..][..expected.len()], expected);
}

fn veneer(target: &str) -> String {
    format!("adrp x16, {target}; add x16, x16, :lo12:{target}; br x16;")
}

#[test]
fn far_branches_share_veneers_in_their_own_area() {
    let module = accepted(&arm64_kernel(), &arm64(&[]));
    let calls = "bl _plt; bl _plt + 12; bl _plt + 24; b _plt + 24";
    assert_holds(&module, ".text", 16, calls);
    assert_holds(
        &module,
        ".plt",
        0,
        &["first", "second", "third"].map(veneer).concat(),
    );
    assert_holds(&module, ".init.text", 0, "bl _init_plt; b _init_plt + 12");
    assert_holds(
        &module,
        ".init.plt",
        0,
        &["third", "_text + 8"].map(veneer).concat(),
    );
}

#[test]
fn a_symbol_with_a_veneer_late_in_text_gets_one_in_init_too() {
    let many: String = (0..50).map(|n| format!("bl import{n};")).collect();
    let module = accepted(
        &arm64_kernel(),
        &arm64(&[("calls:", &format!("calls: {many}"))]),
    );
    assert_holds(&module, ".init.plt", 0, &veneer("third"));
}

#[test]
fn a_call_of_an_absent_weak_import_traps() {
    let mut kernel = arm64_kernel();
    kernel.special.insert(b"absent", None);
    let module = accepted(&kernel, &arm64(&[]));
    assert_holds(&module, ".text", 32, "bl _plt + 36");
    assert_holds(&module, ".plt", 36, "brk 0x100");
}

#[test]
fn a_branch_within_reach_takes_no_veneer() {
    let mut kernel = arm64_kernel();
    let text = accepted(&kernel, &arm64(&[])).section(".text").address;
    for (distance, code) in [(-1 << 27, "bl . - (1 << 27)"), ((-1 << 27) - 4, "bl _plt")] {
        let mut near = export(b"first");
        near.address = (text + 16).wrapping_add_signed(distance);
        kernel.special.insert(b"first", Some(near));
        assert_holds(&accepted(&kernel, &arm64(&[])), ".text", 16, code);
    }
}

#[test]
fn an_adrp_at_the_end_of_a_page_becomes_an_adr_or_takes_a_veneer() {
    let module = accepted(&arm64_kernel(), &arm64(&[]));
    assert_holds(&module, ".text.erratum", 4088, "adr x5, _text; b _plt + 48");
    let detour = "adrp x7, first; add x7, x7, 0; b _text_erratum + 4096";
    assert_holds(&module, ".plt", 48, detour);
    let module = accepted(&without_erratum(), &arm64(&[]));
    assert_holds(
        &module,
        ".text.erratum",
        4088,
        "adrp x5, _text; adrp x7, first",
    );
}

#[test]
fn with_the_erratum_no_adrp_ends_a_page() {
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut source = String::from(PREAMBLE);
        for number in 0..3000 {
            if rng.u16(..300) == 0 {
                source += &format!(".section .text.{number}, \"ax\"; .balign 4\n");
            }
            let instruction = rng.choice(["adrp x0,", "bl"]).unwrap();
            source += &format!("{instruction} import{number}\n");
        }
        let module = accepted(&arm64_kernel(), &assemble_arm64(&source));
        let pages = module.memory[rsloader_link::Area::Text]
            .as_chunks::<4096>()
            .0
            .iter();
        assert!(pages.len() > 5);
        for page in pages {
            assert!(
                [page[4091], page[4095]]
                    .iter()
                    .all(|top| top & 0x9f != 0x90)
            );
        }
    }
}

/// Each line is a test: the text to replace, its replacement, and what the report must say.
macro_rules! flaws {
    ($($test:ident: $old:literal => $new:literal, $($fact:literal),+;)+) => {$(
        #[test]
        fn $test() {
            refused(&arm64_kernel(), &arm64(&[($old, $new)]), &[$($fact),+]);
        }
    )+};
}

flaws! {
    through_a_got: "adrp x0, key; add" => "adrp x0, :got:first; add", "R_AARCH64_ADR_GOT_PAGE against first";
    misaligned_access: "[x0, :lo12:key]" => "[x0, :lo12:first + 4]", "LDST64_ABS_LO12_NC", "is not aligned";
    misaligned_branch: "bl second" => "bl second + 2", "CALL26 against second", "is not aligned";
    beyond_a_veneer: "bl second" => ".reloc ., R_AARCH64_CALL26, second - (1 << 40); bl .", "does not fit";
    unknown_capability: ".hword 63" => ".hword 64", "its capability", "does not exist";
    alternative_in_data: ".word replaced - ." => ".word key - .", "the site", "not in the module's code";
    alternative_misaligned: ".word replaced - ." => ".word replaced + 2 - .", "not whole instructions";
    replacement_of_other_length: ".byte 8, 8" => ".byte 8, 4", "not as long as its site";
    replacement_in_data: "replacement - ." => "key - .", "the replacement", "not in the module's code";
    replacement_with_adr: "adrp x0, key; cbz" => "adr x0, label; cbz", "cannot reach from its site";
    replacement_with_literal: "adrp x0, key; cbz" => "ldr x0, label; cbz", "cannot reach from its site";
    replacement_out_of_reach: ".word replaced - ." => ".word init_module - .", "cannot reach from its site";
    other_callback: "alt_cb_patch_nops" => "first", "the callback, at first";
    callback_with_length: ".byte 4, 0" => ".byte 4, 4", "has a length";
    trace_site_without_nops: ".quad traced" => ".quad work", "__patchable_function_entries", "NOPs";
    trace_site_misaligned: ".quad traced" => ".quad traced + 4", "is not aligned";
    trace_site_replaced: ".word replaced - ." => ".word work - .", "overlaps";
    jump_site_is_other_code: ".word off - ." => ".word calls - .", "neither a jump to its target nor a NOP";
    jump_in_wrong_state: "key + 1" => "key", "not in the state that its key starts in";
    jump_out_of_reach: "off:\tnop" => ".pushsection .init.text, \"ax\"; off: nop; .popsection; nop", "out of a jump's reach";
    jump_site_replaced: ".word on - ." => ".word blanked - .", "overlaps";
    exit_misaligned: "cleanup_module: ret" => "ret; ret; .byte 0; cleanup_module: .byte 0, 0, 0", "the exit function", "not aligned for an instruction";
    fixup_in_data: "label - ., 2" => "key - ., 2", "__ex_table", "its fixup";
}
