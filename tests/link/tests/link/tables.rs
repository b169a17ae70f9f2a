// SPDX-License-Identifier: GPL-2.0

//! One edit at a time to a module that has every table.

use crate::{accepted, refused};
use rsloader_link::Running;
use rsloader_link::arch::X86_64;
use rsloader_link_tests::fixture::{bare, kernel, ko};
use rsloader_link_tests::kernel::X86_64_KERNEL;
use rsloader_link_tests::kernel::address_of;
use std::collections::HashMap;

/// Each line is a test: the text to replace, its replacement, and what the report must say.
macro_rules! flaws {
    ($($test:ident: $old:literal => $new:literal, $($fact:literal),+;)+) => {$(
        #[test]
        fn $test() {
            refused(&kernel(), &ko(&[($old, $new)]), &[$($fact),+]);
        }
    )+};
}

flaws! {
    ragged_table: ".quad traced" => ".quad traced; .byte 0", "__mcount_loc has 9 bytes";
    table_that_is_sorted_is_read_only: "\"__trace_printk_fmt\") string" => "\"__trace_printk_fmt\") const string",
        "__trace_printk_fmt put it in the module's rodata";
    table_in_code: "__ex_table, \"a\"" => "__ex_table, \"ax\"", "__ex_table put it in the module's text";
    note_in_each_cpu: "percpu, \"aw\"" => "percpu, \"aw\", @note", ".data..percpu is a note";

    alternative_in_data: "replaced - ." => "file - .", "entry 0 of .altinstructions", "not in the module's code";
    alternative_feature: ".short 63, 0" => ".short 64, 0", "its feature", "does not exist";
    alternative_too_short: ".byte 5, 5" => ".byte 4, 5", "shorter than its replacement";
    alternative_too_long: ".byte 5, 5" => ".byte 255, 5", "is too long";
    alternative_cuts_site: ".byte 5, 5" => ".byte 7, 5", "the site", "not whole instructions";
    replacement_cut: ".byte 5, 5" => ".byte 5, 2", "the replacement", "not whole instructions";
    replacement_elsewhere: "replacement - ." => "work - .", "not in .altinstr_replacement";
    replacement_jumps_out: "lfence; xchg %ax, %ax" => "lfence; jz . + 20", "short jump out of itself";
    direct_call_of_other_code: "call *pv_ops+8(%rip)" => ".fill 6, 1, 0x90", "not a call through a pointer";
    direct_call_through_nothing: "pv_ops+8(%rip)" => "pv_ops+0x10000000(%rip)", "pointer that can be read";
    direct_call_to_other_code: "call BUG_func" => "call work", "not a call of BUG_func";
    retpoline_to_other_code: "thunked - ." => "called - .", ".retpoline_sites", "not a branch to a retpoline";
    retpoline_of_stack_pointer: "thunk_r11" => "thunk_rsp", "not a branch to a retpoline";
    return_to_other_code: "jmp __x86_return_thunk" => "jmp printk", "not a jump to the return thunk";
    return_twice: "returns - ." => "returns - ., returns - .", "entry 1 of .return_sites", "overlaps";
    call_site_is_no_call: "., called - ." => "., faults - .", "entry 1 of .call_sites", "is not a call";
    callee_without_padding: "call helper" => "call first_byte", ".text+0x0", "has no padding";
    seal_without_endbr: "seal, \"a\", .long helper" => "seal, \"a\", .long label", "is not an ENDBR";
    lock_site_without_prefix: "locked - ." => "label - .", ".smp_locks", "is not a lock prefix";
    cfi_site_without_hash: "movl $0x1234" => "movl $0", "not a kCFI preamble";
    orc_address_in_data: "text_end - ." => "file - .", "entry 0 of .orc_unwind_ip";
    orc_tables_differ: "2, 0x00)" => "2, 0x00, 0, 0)", ".orc_unwind 10";
    trace_site_is_other_call: ".quad traced" => ".quad called", "not a call of __fentry__";
    trace_site_twice: ".quad traced" => ".quad traced, traced", "overlaps";
    trace_sites_all_null: ".quad traced" => ".quad 0", "__mcount_loc", "NULL";
    jump_site_is_other_code: "long_nop - ." => "called - .", "neither a jump to its target nor a NOP";
    jump_to_other_target: "short_jump - ., label" => "short_jump - ., faults", "entry 1 of __jump_table";
    jump_into_init: "long_nop - ., label" => "long_nop - ., in_init", "is freed before the site";
    jump_in_wrong_state: "own_key + 1" => "own_key", "not in the state that its key starts in";
    jump_site_is_replaced: "replaced - ." => "long_nop - .", "__jump_table", "overlaps";
    key_in_rodata: "own_key + 1" => "constant + 1", "the static key, at .rodata", "not in writable data";
    key_in_init: "own_key + 1" => "early + 1", "the static key, at .init.data";
    key_with_pointer: ".type = 0" => ".type = 2", "neither true nor false";
    key_in_struct_module: "own_key + 1" => "__this_module + 16 + 1", "struct module", "the static key";
    static_call_is_no_call: "static_called - ." => "faults - .", "is not a call";
    static_call_is_no_tail_call: "call_key - ." => "call_key + 1 - .", "is not a tail call";
    static_call_key_is_other_import: "., __SCT__might_resched - ." => "., printk - .", "key, at printk";
    static_call_key_has_sites: "{ helper, 1 }" => "{ helper, 8 }", "already has sites";
    static_call_to_data: "{ helper, 1 }" => "{ &own_key, 1 }", "its func", "is not a function";
    fixup_in_data: "faults - ., label" => "faults - ., file", "__ex_table", "its fixup, at .rodata";
    bug_without_file: "0, file - ." => "0, work - .", "__bug_table", "its file, at .text+0x10";
    blacklist_of_data: ".quad helper" => ".quad file", "_kprobe_blacklist";
    injection_into_data: ".quad work, 1" => ".quad file, 1", "_error_injection_whitelist";
    constructor_in_data: "\"aw\", .quad work)" => "\"aw\", .quad file)", "the constructor";
    two_tables_of_constructors: "/* more code */" => "TABLE(.ctors, \"aw\", .quad work)", "both .ctors and";

    init_without_endbr: "endbr64 /* of init */" => "nop", "error[no-endbr]: the init function, at .init.text+0x10";
    exit_sealed: "seal, \"a\", .long helper" => "seal, \"a\", .long cleanup_module", "the exit function", "sealed";
    init_inside_a_function: ".init = init_module" => ".init = init_module + 4", "where no function starts";
    exit_in_init: "FUNCTION(cleanup_module)" => ".section .init.text, \"ax\"; FUNCTION(cleanup_module)", "the exit function is not in code";

    exports_misaligned: "TABLE(__ksymtab, \"a\", .balign 4;" => "TABLE(.odd, \"a\", .balign 4; .byte 0); TABLE(__ksymtab, \"a\",",
        "entry 0 of __ksymtab", "is not aligned";
    constructors_misaligned: "TABLE(.init_array," => "TABLE(.odd, \"aw\", .balign 8; .byte 0); TABLE(.ctors,",
        "entry 0 of .ctors", "is not aligned";
    exports_unsorted: ".asciz \"counter\"" => ".asciz \"zebra\"", "entry 1 of __ksymtab", "does not sort";
    export_twice: ".asciz \"counter\"" => ".asciz \"work\"", "does not sort";
    export_of_an_import: ".long counter - ." => ".long printk - .", "its value, at printk";
    export_name_elsewhere: "name1 - ." => "printk - .", "its name, at printk";
    export_flags_short: ".byte 0, 1)" => ".byte 0)", "__kflagstab", "one entry for each export";
    export_flags_missing: "TABLE(__kflagstab" => "TABLE(other", "has no __kflagstab";

    parameter_twice: "{ \"text\"" => "{ \"number\"", "entry 1 of __param", "another parameter's";
    parameter_with_slash: "{ \"text\"" => "{ \"a/b\"", "not fit for a file";
    parameter_name_in_init: "{ \"text\"" => "{ (char *)early", "its name, at .init.data";
    parameter_writable_by_all: "0644" => "0666", "exceeds 0664";
    parameter_of_other_module: "&number, &__this_module" => "&number, printk", "is not this one";
    parameter_without_ops: "&own_ops, 0" => "0, 0", "its ops, at NULL";
    parameter_calls_data: ".get = work" => ".get = &own_key", "its get", "is not a function";
    parameter_calls_without_endbr: ".get = work" => ".get = trampoline", "error[no-endbr]", "its get";
    parameter_is_constant: "&number, &" => "constant, &", "its variable, at .rodata";
    parameter_points_nowhere: "*text = \"default\"" => "*text = (char *)8", "its first value";
    parameter_buffer_too_long: "sizeof(buffer)" => "100000", "its variable";
    parameter_array_too_long: "numbers, 3," => "numbers, 100000,", "its variable";
    parameter_array_overfull: "count, numbers" => "count = 4, numbers", "exceeds the array's length";
    parameter_elements_too_small: "sizeof(int)" => "2", "do not suit their ops";
    parameter_is_a_key: "&number, &" => "&own_key, &", "its variable", "the static key";
    too_many_parameters: "{ \"early\"" => "[9000] = { \"early\"", "error[too-large]: __param has 9001 entries";

    tracepoint_has_probes: ".ext = &ext" => ".funcs = work", "its funcs", "is not zero";
    tracepoint_without_name: "{ \"point\"" => "{ 0", "its name, at NULL";
    tracepoint_trampoline: "&call_key, trampoline" => "&call_key, work", "its trampoline", "is other code";
    event_twice: "{ &event }" => "{ &event, &event }", "used as the event and as the event";
    event_of_a_probe: ".flags = 8" => ".flags = 24", "are a probe's";
    event_with_a_number: "{ .funcs" => "{ .type = 5, .funcs", "its number";
    event_format_constant: "char format[]" => "const char format[]", "its print_fmt";
    event_hook_is_other_import: "trace_event_reg, trace_event_raw_init" => "trace_event_reg, printk", "its raw_init";
    event_system_undefined: "\"system\", work" => "\"TRACE_SYSTEM\", work", "was never defined";
    event_fields_linked: "{ class.fields, class.fields }" => "{ class.fields, 0 }", "no empty list";
    event_field_without_name: "{ \"int\", \"value\" }" => "{ \"int\", 0 }", "its name, at NULL";
    eval_longer_than_name: "\"ONE\", 1" => "\"ONE\", -100", "shorter than the value";
    format_is_code: "{ \"traced\"" => "{ work", "__trace_printk_fmt";
    raw_event_without_tracepoint: ".tp = &point" => ".tp = printk", "__bpf_raw_tp_map";

    srcu_twice: "{ &srcu }" => "{ &srcu, &srcu }", "is used as";
    srcu_in_use: "needed = -1" => "needed = 0", "says that it is in use";
    debug_site_without_format: "\"debugged\"" => "0", "__dyndbg", "its format";
    debug_site_key: "{ 1, 1 }" => "{ 0, 1 }", "neither true nor false";
    debug_classes_too_many: "class_names, 1" => "class_names, -1", "its class_names";
    printk_without_function: "\"printed\", \"work\"" => "\"printed\", 0", ".printk_index";
    suite_name_without_end: "\"suite\"" => "\"12345678\"", "has no end";
    suite_without_cases: "\"suite\", cases" => "\"suite\", 0", "its test_cases";
    tag_with_counters: ".counters = 0" => ".counters = work", "its counters";
    tags_misbounded: "/* more data */" => "int __start_alloc_tags = 1;", "__start_alloc_tags is not at offset 0";
}

#[test]
fn string_without_an_end() {
    let unended = ".section .last, \"a\"; unended: .ascii \"abc\"";
    let file = ko(&[
        ("/* more code */", unended),
        ("0, file - .", "0, unended - ."),
    ]);
    refused(&kernel(), &file, &["its file, at .last+0x0, has no end"]);
}

#[test]
fn flaws_in_different_tables_come_together() {
    let file = bare(&[("0644", "0666"), (".quad traced", ".quad called")]);
    refused(&kernel(), &file, &["__param", "__mcount_loc"]);
}

#[test]
fn endbr_is_needed_only_under_ibt() {
    let mut kernel = kernel();
    kernel.arch = Box::new(X86_64 {
        ibt: false,
        ..X86_64_KERNEL
    });
    accepted(&kernel, &ko(&[("endbr64 /* of init */", "nop")]));
}

#[test]
fn trace_sites_are_nops_where_objtool_lists_them() {
    let mut kernel = kernel();
    kernel.arch = Box::new(X86_64 {
        ftrace_nops: true,
        ..X86_64_KERNEL
    });
    refused(&kernel, &ko(&[]), &["is not a NOP"]);
    let nop = ("call __fentry__", ".byte 0x0f, 0x1f, 0x44, 0x00, 0x00");
    accepted(&kernel, &ko(&[nop, ("traced - ., ", "")]));
}

#[test]
fn replacements_of_every_encoding_are_measured() {
    let instructions = [
        "movabs $1, %rax",
        "movw $1, 8(%rax,%rbx,4)",
        "testl $1, 0x100(%rsp)",
        "notl (%rdi)",
        "lock addl $0, -4(%rsp)",
        "popcnt %rdi, %rax",
        "crc32q %rdi, %rax",
        "rep movsb",
        "stac",
        "pextrd $1, %xmm0, %eax",
        "shlx %eax, %ebx, %ecx",
        "vzeroupper",
        "vpaddd %zmm0, %zmm1, %zmm2",
        "movq %gs:0x28, %rax",
        "movabs 0x1234, %al",
        "btl $3, %eax",
        "jz 1f; nop; 1:",
        "enter $1, $2",
    ];
    let tests = instructions.map(|instruction| {
        format!(
            ".text; 7: .fill 16, 1, 0x90; .section .altinstr_replacement; 8: {instruction}; 9:\n\
             .section .altinstructions; .long 7b - ., 8b - .; .short 0, 0; .byte 16, 9b - 8b\n"
        )
    });
    accepted(&kernel(), &ko(&[("/* more code */", &tests.concat())]));
    for test in tests.iter().filter(|test| !test.contains("jz")) {
        let cut = test.replace("9b - 8b", "9b - 8b - 1");
        refused(
            &kernel(),
            &ko(&[("/* more code */", &cut)]),
            &["not whole instructions"],
        );
    }
}

/// Every import is code, except for the words that are listed.
struct Memory(HashMap<u64, u64>);

impl Running for Memory {
    fn word(&self, address: u64) -> Option<u64> {
        Some(
            self.0
                .get(&address)
                .copied()
                .unwrap_or(0x9090_9090_9090_9090),
        )
    }

    fn is_text(&self, address: u64) -> bool {
        address >> 32 == 0xffff_ffff && !self.0.contains_key(&address)
    }

    fn is_writable(&self, address: u64) -> bool {
        address == address_of("imported_key")
    }
}

#[test]
fn imports_must_be_what_the_running_kernel_has() {
    let with_key = |kind| {
        let key = address_of("imported_key");
        let mut words = HashMap::from([(key, 0), (key + 8, kind), (address_of("pv_ops") + 8, 0)]);
        for name in [
            "param_ops_int",
            "param_ops_charp",
            "param_ops_string",
            "param_array_ops",
        ] {
            let (ops, function) = (address_of(name), address_of("printk"));
            words.extend([
                (ops, 0),
                (ops + 8, function),
                (ops + 16, function),
                (ops + 24, 0),
            ]);
        }
        let mut kernel = kernel();
        kernel.running = Some(Box::new(Memory(words)));
        kernel
    };
    let (sound, kernel) = (ko(&[]), with_key(0));
    accepted(&kernel, &sound);
    refused(
        &with_key(1),
        &sound,
        &["not in the state that its key starts in"],
    );
    refused(
        &with_key(address_of("printk")),
        &sound,
        &["at imported_key, is something else"],
    );
    refused(
        &kernel,
        &ko(&[("imported_key", "printk")]),
        &["at printk, is something else"],
    );
    refused(
        &kernel,
        &ko(&[("&own_ops, 0", "printk, 0")]),
        &["its ops, at printk"],
    );
    refused(
        &kernel,
        &ko(&[(".get = work", ".get = param_ops_int")]),
        &["is not a function"],
    );
    refused(
        &kernel,
        &ko(&[("&number, &", "param_ops_int, &")]),
        &["its variable, at param_ops_int"],
    );
}

#[test]
fn types_must_refer_to_types_that_exist_and_end() {
    let with_array_of = |element: u32| {
        let btf = |name, record: &str| {
            format!(
                ".section {name}; .long 0x1eb9f, 24, 0, 2f - 1f, 2f - 1f, 1; 1: .long {record}; 2: .byte 0\n"
            )
        };
        let integer = btf(".BTF.base", "0, 1 << 24, 4, 32");
        let array = btf(
            ".BTF",
            &format!("0, 3 << 24, 0, {element}, 1, 8,  0, 10 << 24, 2"),
        );
        ko(&[("/* more code */", &(integer + &array))])
    };
    accepted(&kernel(), &with_array_of(1));
    refused(
        &kernel(),
        &with_array_of(3),
        &["bad-btf", "type 2 of .BTF is an array of itself"],
    );
    refused(
        &kernel(),
        &with_array_of(4),
        &["refers to type 4, and there are 4"],
    );
}

#[test]
fn a_module_without_tags_has_their_bounds_in_no_loaded_section() {
    let bounds = ".section .empty, \"w\"; __start_alloc_tags: __stop_alloc_tags:";
    accepted(
        &kernel(),
        &ko(&[
            ("/* more code */", bounds),
            (".codetag.alloc_tags", ".other"),
        ]),
    );
}
