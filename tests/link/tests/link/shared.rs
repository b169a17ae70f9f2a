// SPDX-License-Identifier: GPL-2.0

//! Shared objects, as GNU ld makes them with the recipe's script.

use crate::{accepted, refused};
use rsloader_link::Area;
use rsloader_link_tests::fixture::{kernel, link_shared, make, shared};
use rsloader_link_tests::kernel::{MODULES_START, Module, address_of};
use std::collections::HashMap;

/// A module, and the addresses that `nm` gives its symbols.
struct Loaded(Module, HashMap<String, u64>);

impl Loaded {
    fn new(file: &[u8]) -> Self {
        let listing = make("nm --defined-only in >out", &[("in", file)]);
        let listing = String::from_utf8(listing).unwrap();
        let symbols = listing.lines().map(|line| {
            let address = u64::from_str_radix(&line[..16], 16).unwrap();
            (line[19..].to_owned(), MODULES_START + address)
        });
        Self(accepted(&kernel(), file), symbols.collect())
    }

    fn area(&self, address: u64) -> (Area, &[u8]) {
        let found = self.0.sections.keys().find_map(|name| {
            let name = std::str::from_utf8(name).unwrap();
            let offset = address.checked_sub(self.0.section(name).address)?;
            let bytes = self.0.bytes(name).get(offset as usize..)?;
            (!bytes.is_empty()).then_some((self.0.section(name).area, bytes))
        });
        found.expect("an address in the module")
    }

    fn word(&self, address: u64) -> u64 {
        u64::from_le_bytes(*self.area(address).1.first_chunk().unwrap())
    }

    /// Where the 32-bit distance at `address` leads, from its own start.
    fn relative(&self, address: u64) -> u64 {
        let distance = i32::from_le_bytes(*self.area(address).1.first_chunk().unwrap());
        address.wrapping_add_signed(distance.into())
    }

    /// What the operand that ends an instruction refers to, so many bytes after a `symbol`.
    fn operand(&self, symbol: &str, offset: u64) -> u64 {
        self.relative(self.1[symbol] + offset) + 4
    }
}

fn edited(command: &str) -> Vec<u8> {
    make(&format!("{command} in out"), &[("in", &shared("", &[]))])
}

#[test]
fn each_part_is_in_its_area() {
    let module = Loaded::new(&shared("", &[]));
    let areas = [
        ("work", Area::Text),
        ("init_module", Area::InitText),
        ("constant", Area::Rodata),
        // These are relocated, and then constant.
        ("own_ops", Area::Rodata),
        ("parameters", Area::Rodata),
        ("sealed", Area::RoAfterInit),
        ("early", Area::InitData),
        ("number", Area::Data),
    ];
    for (name, area) in areas {
        assert_eq!(module.area(module.1[name]).0, area, "{name}");
    }
    assert_eq!(module.0.section(".got").area, Area::Rodata);
    assert_eq!(module.0.init, Some(module.1["init_module"]));
    assert_eq!(module.0.exit, Some(module.1["cleanup_module"]));
}

#[test]
fn pointers_are_relocated() {
    let more = ".data; pointers: .quad label + 3, printk + 5, __this_module; .quad jiffies - .";
    let module = Loaded::new(&shared("", &[("/* more code */", more)]));
    let at = module.1["pointers"];
    assert_eq!(module.word(at), module.1["label"] + 3);
    assert_eq!(module.word(at + 8), address_of("printk") + 5);
    let this_module = module.0.section(".gnu.linkonce.this_module").address;
    assert_eq!(module.word(at + 16), this_module);
    assert_eq!(
        module.word(at + 24).wrapping_add(at + 24),
        address_of("jiffies")
    );
    let slot = module.operand("indirect", 3);
    assert_eq!(module.word(slot), address_of("imported_data"));
}

#[test]
fn no_call_stays_indirect_whatever_the_plt() {
    // An import whose address is taken too gets its entry in .plt.got.
    let more = ".text; tail: jmp printk; taken: jmp kfree; mov kfree@GOTPCREL(%rip), %rax";
    for options in ["", "-z lazy", "-z ibtplt", "-z ibtplt -z lazy"] {
        let edits = [("/* more code */", more), ("cs call", ".byte 0x2e; call")];
        let module = Loaded::new(&shared(options, &edits));
        let sites = [
            ("traced", 1, "__fentry__"),
            ("thunked", 2, "__x86_indirect_thunk_r11"),
            ("imported_call", 1, "__SCT__might_resched"),
            ("returns", 1, "__x86_return_thunk"),
        ];
        for (site, offset, callee) in sites {
            assert_eq!(module.operand(site, offset), address_of(callee), "{site}");
        }
        for (site, callee) in [("tail", "printk"), ("taken", "kfree")] {
            let entry = module.operand(site, 1);
            assert_eq!(module.area(entry).1[0], 0xe9, "{options}");
            assert_eq!(module.relative(entry + 1) + 4, address_of(callee));
        }
        let plts = [".plt", ".plt.sec", ".plt.got"].into_iter();
        for plt in plts.filter(|name| module.0.sections.contains_key(name.as_bytes())) {
            for part in module.0.bytes(plt).chunks(8) {
                let rest = if part[0] == 0xe9 { &part[5..] } else { part };
                assert!(
                    rest.iter().all(|&byte| byte == 0xcc),
                    "{options}: {part:x?}"
                );
            }
        }
    }
}

#[test]
fn exports_are_those_declared_and_no_other_global() {
    let module = Loaded::new(&shared("", &[]));
    let table = module.0.section("__ksymtab").address;
    assert_eq!(
        module.0.bytes("__ksymtab_strings"),
        b"counter\0\0work\0NS\0"
    );
    assert_eq!(module.0.bytes("__kflagstab"), [0, 1]);
    let values = [table, table + 12].map(|at| module.relative(at));
    assert_eq!(values, [module.1["counter"], module.1["work"]]);
}

#[test]
fn what_people_do_to_a_file_changes_nothing() {
    let original = accepted(&kernel(), &shared("", &[]));
    for file in [
        edited("objcopy --strip-debug"),
        shared("--emit-relocs", &[]),
    ] {
        let module = accepted(&kernel(), &file);
        for name in [".text", ".got", ".data", "__ksymtab_strings"] {
            assert_eq!(module.bytes(name), original.bytes(name), "{name}");
        }
    }
}

/// Each line is a test: the linker's options, more code, and what the report must say.
macro_rules! refusals {
    ($($test:ident: $options:literal, $code:literal => $($fact:literal),+;)+) => {$(
        #[test]
        fn $test() {
            refused(&kernel(), &shared($options, &[("/* more code */", $code)]), &[$($fact),+]);
        }
    )+};
}

refusals! {
    own_thread_local: "", ".section .tdata, \"awT\"; mine: .long 1" => "no-runtime", "mine is a thread-local";
    imported_thread_local: "", ".text; mov errno@GOTTPOFF(%rip), %rax" => "no-runtime", "errno";
    ifunc: "", ".text; .type pick, @gnu_indirect_function; pick: ret" => "no-runtime", "pick is an ifunc";
    text_relocation: "-z notext", ".text; movabs $jiffies, %rax"
        => "text-relocation", "R_X86_64_64 against jiffies at .text+";
    per_cpu: "", ".section .data..percpu, \"aw\"; .long 1" => "needs-relocatable", "per-CPU";
    allocation_tags: "", ".section alloc_tags, \"aw\"; .long 1" => "needs-relocatable", "allocation tags";
    live_patch: "", ".section .modinfo, \"a\"; .asciz \"livepatch=Y\"" => "needs-relocatable", "live patch";
    writable_code: "--no-warn-rwx-segments", ".section .both, \"awx\"; ret" => "writable-code";
    other_library: "--no-as-needed $(gcc -print-file-name=libc.so.6)", "" => "user-library", "library libc.so.6";
    other_init: "-init=work", "" => "DT_INIT is not the function of module_init()";
    other_exit: "-fini=work", "" => "DT_FINI is not the function of module_exit()";
    linked_from_a_ko: "", ".section .gnu.linkonce.this_module, \"aw\"; .long 1" => "from a .ko";
    packed_relocations: "-z pack-relative-relocs", "" => "bad-shared-object", "packed";
    size_relocation: "", ".data; .quad jiffies@SIZE" => "R_X86_64_SIZE64 against jiffies";
    no_room_for_symbols: "--defsym=__symbols_size=0", ".altmacro; .macro one n; name\\n: nop; .endm; \
        .set i, 0; .text; .rept 2000; one %i; .set i, i + 1; .endr" => "init_data with a free page needs room";
    distance_too_far: "", ".data; .long jiffies - 0x7fffffff - ." => "relocation-overflow";
}

#[test]
fn tables_are_checked_as_in_any_file() {
    let file = shared("", &[(".long returns - .", ".long traced - .")]);
    refused(
        &kernel(),
        &file,
        &["entry 0 of .return_sites", "not a jump to the return thunk"],
    );
}

#[test]
fn build_and_imports_are_judged_as_in_any_file() {
    let file = shared("", &[("vermagic=1.0", "vermagic=2.0")]);
    refused(&kernel(), &file, &["wrong-kernel", "release 2.0"]);
    let mut kernel = kernel();
    kernel.special.insert(b"imported_data", None);
    refused(
        &kernel,
        &shared("", &[]),
        &["unknown-symbol", "imported_data"],
    );
}

#[test]
fn no_table_of_patch_sites_may_be_missing() {
    for table in [".return_sites", ".retpoline_sites", "__mcount_loc"] {
        let file = edited(&format!("objcopy --rename-section {table}=.other"));
        refused(&kernel(), &file, &["missing-table", table]);
    }
    let file = edited("objcopy --rename-section .orc_unwind_ip=.other");
    refused(&kernel(), &file, &["not-kbuild", "ORC"]);
    let file = edited("objcopy --rename-section .plt=.other");
    refused(&kernel(), &file, &["slots for calls", "entries for 0"]);
}

#[test]
fn sections_and_symbols_must_be_there() {
    refused(
        &kernel(),
        &link_shared("", &[]),
        &["missing-table", "shared.lds"],
    );
    refused(&kernel(), &edited("objcopy --strip-all"), &["no-symbols"]);
    refused(
        &kernel(),
        &edited("objcopy --discard-all"),
        &["no-symbols", ".export_symbol"],
    );
    let mut file = shared("", &[]);
    file[40..48].fill(0);
    refused(&kernel(), &file, &["missing-table", "no section table"]);
}

#[test]
fn what_is_for_user_space_is_named() {
    let build = |options: &str| {
        let source = b"int main(void) { return 0; }";
        make(&format!("gcc {options} a.c -o out"), &[("a.c", source)])
    };
    refused(
        &kernel(),
        &build("-shared -nostdlib -s"),
        &["user-library", "no .modinfo"],
    );
    refused(
        &kernel(),
        &build("-fPIE -pie"),
        &["not-relocatable", "an executable"],
    );
}
