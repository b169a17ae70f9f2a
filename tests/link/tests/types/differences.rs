// SPDX-License-Identifier: GPL-2.0

//! What is said of each kind of difference, and what is no difference.

use rsloader_link::Report;
use rsloader_link::types::btf::{Declared, Owner, Types};
use rsloader_link::types::dwarf::Unread;
use rsloader_link::types::{Name, Root, Walk};
use rsloader_link_tests::fixture::make;
use rsloader_link_tests::types::*;

fn edited(old: &str, new: &str) -> String {
    assert_eq!(HEADER.matches(old).count(), 1, "{old}");
    HEADER.replace(old, new)
}

/// The faults of the usual module, for a kernel that has `new` in the place of `old`.
fn against(old: &str, new: &str) -> Vec<String> {
    let kernel = kernel(&edited(old, new));
    let [dwarf5, dwarf4] = ["-gdwarf-5", "-gdwarf-4"].map(|flags| module(HEADER, MODULE, flags));
    assert_eq!(faults(&kernel, &dwarf4), faults(&kernel, &dwarf5));
    faults(&kernel, &dwarf5)
}

#[test]
fn the_same_headers_agree_and_each_import_is_accounted_for() {
    for flags in DEBUG_FLAGS {
        let (file, mut report) = (module(HEADER, MODULE, flags), Report::default());
        let imports = compare(&kernel(HEADER), &file, &mut report);
        assert_eq!(report.to_string(), "");
        let imports = imports.unwrap().unwrap();
        let compared = imports.iter().map(|i| (i.name, i.is_compared()));
        let expected: [(&[u8], _); 5] = [
            (b"__alloc_skb", true),
            (b"_printk", true),
            (b"copy_page", false),
            (b"init_net", true),
            (b"unexported", false),
        ];
        assert_eq!(compared.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn each_difference_is_named_with_the_way_to_it() {
    let skb = "reached from __alloc_skb";
    let cases = [
        (
            "u32 len;",
            "long _nfct; u32 len;",
            format!(
                "struct sk_buff is 88 bytes here and 96 in this kernel; the first difference is \
                 the member _nfct, which is only in this kernel; {skb}"
            ),
        ),
        (
            "*next, *prev",
            "*prev, *next",
            format!(
                "struct sk_buff differs; the first difference is the member next, at offset 0 \
                 here and at offset 8 in this kernel; {skb}"
            ),
        ),
        (
            "u32 mark; u32 tailroom;",
            "u32 mark;",
            format!(
                "an anonymous member of struct sk_buff differs; the first difference is the member \
                 tailroom, which is only here; {skb} through struct sk_buff"
            ),
        ),
        (
            "pkt_type:3",
            "pkt_type:4",
            format!(
                "struct sk_buff differs; the first difference is the member pkt_type, 3 bits wide \
                 at bit 545 here and 4 bits wide at bit 545 in this kernel; {skb}"
            ),
        ),
        (
            "int counter;",
            "unsigned counter;",
            format!(
                "the member counter of atomic_t is int here and unsigned int in this kernel; \
                 {skb} through struct sk_buff, atomic_t"
            ),
        ),
        (
            "IDLE, BUSY",
            "IDLE, WAKING, BUSY",
            format!(
                "enum state differs: the enumerator BUSY is 1 here and 2 in this kernel; {skb} \
                 through struct sk_buff, struct device"
            ),
        ),
        (
            ", FAILED = -5",
            ", BROKEN = -5",
            format!(
                "enum state differs: the enumerator FAILED is only here; {skb} through \
                 struct sk_buff, struct device"
            ),
        ),
        (
            "size, int flags",
            "size, int flags, int node",
            format!("__alloc_skb takes 2 parameters here and 3 in this kernel; {skb}"),
        ),
        (
            "unsigned int size",
            "unsigned long size",
            format!(
                "parameter 1 of __alloc_skb is unsigned int here and long unsigned int in this \
                 kernel; {skb}"
            ),
        ),
        (
            "struct sk_buff *__alloc_skb",
            "struct device *__alloc_skb",
            format!(
                "the result of __alloc_skb is a pointer to struct sk_buff here and a pointer to \
                 struct device in this kernel; {skb}"
            ),
        ),
        (
            "(*release)(struct device *)",
            "(*release)(struct device *, int)",
            format!(
                "the member release of struct file_operations takes 1 parameter here and 2 in \
                 this kernel; {skb} through struct sk_buff, struct device, struct file_operations"
            ),
        ),
        (
            "long cookie;",
            "long cookie, more;",
            "struct net is 16 bytes here and 24 in this kernel; the first difference is the \
             member more, which is only in this kernel; reached from init_net"
                .into(),
        ),
        (
            "short perm;",
            "short level, perm;",
            "struct kernel_param differs; the first difference is the member level, which is only \
             in this kernel; reached from __param_count"
                .into(),
        ),
    ];
    for (old, new, expected) in cases {
        assert_eq!(against(old, new), [expected]);
    }
}

#[test]
fn a_struct_that_has_grown_is_named_after_the_one_that_holds_it() {
    let faults = against("long owner;", "long owner, dep_map;");
    assert!(faults[0].starts_with("struct device is 32 bytes here and 40"));
    assert!(faults[1].starts_with("struct mutex is 8 bytes here and 16"));
}

#[test]
fn what_changes_no_layout_is_no_difference() {
    let edits = [
        ("u32 len;", "volatile unsigned int len;"),
        ("cb[2][24]", "cb[48]"),
        ("FAILED = -5", "FAILED = -5, LATER = 7"),
        ("struct device *dev;", "void *dev;"),
    ];
    for (old, new) in edits {
        assert_eq!(against(old, new), [""; 0], "{new}");
    }
}

#[test]
fn a_copy_of_a_private_struct_is_compared() {
    let own = "int irq; void *driver; char name[8];";
    let source = MODULE.replace(own, "void *klist, *driver; int dead;");
    let faults = faults(&kernel(HEADER), &module(HEADER, &source, "-g"));
    assert!(faults[0].starts_with("struct device_private is 24 bytes here and 32"));
}

#[test]
fn a_table_is_compared_though_another_file_hands_it_over() {
    let file = make(
        "gcc -w -c -O2 -g -DOPAQUE_OPERATIONS types.c && gcc -w -c -g table.c && \
         ld -r types.o table.o -o out",
        &[
            ("types.h", HEADER.as_bytes()),
            ("types.c", MODULE.as_bytes()),
            (
                "table.c",
                b"#include \"types.h\"\nstruct file_operations table;",
            ),
        ],
    );
    assert_eq!(faults(&kernel(HEADER), &file), [""; 0]);
    let faults = faults(
        &kernel(&edited("long (*read)", "int flags; long (*read)")),
        &file,
    );
    assert!(faults[0].starts_with("struct file_operations is 16 bytes here and 24"));
    assert!(faults[0].ends_with("reached from table"), "{faults:?}");
}

#[test]
fn debug_data_without_types_is_told_from_agreement() {
    let cases = [
        ("", Some(Unread::Absent)),
        ("-g -gsplit-dwarf", Some(Unread::Split)),
        ("-g -fdebug-types-section", Some(Unread::Split)),
        ("-g -gdwarf64", Some(Unread::Version)),
        ("-gdwarf-4 -gsplit-dwarf", None),
        ("-g1", None),
    ];
    for (flags, why) in cases {
        let file = module(HEADER, MODULE, flags);
        assert_eq!(dwarf(&file).unwrap().err(), why, "{flags}");
        let imports = compare(&kernel(HEADER), &file, &mut Report::default());
        assert!(imports.unwrap().is_none(), "{flags}");
    }
}

#[test]
fn the_bindings_of_a_rust_module_are_compared() {
    const SOURCE: &str = "
        #![no_std]
        pub mod bindings_raw {
            #[repr(C)] pub struct net { pub ifindex: i32, pub cookie_: i64 }
            #[repr(C)] pub struct device { pub _address: u8 }
        }
        #[repr(C)] pub struct slot { pub number: i32, pub flags: i32, pub more: i32 }
        #[unsafe(no_mangle)]
        pub fn init_module(_: &bindings_raw::net, _: &bindings_raw::device, _: &slot) {}";
    let command = "rustc -g -Awarnings --crate-type=lib --emit=obj bindings.rs -o out";
    let file = make(command, &[("bindings.rs", SOURCE.as_bytes())]);
    assert_eq!(faults(&kernel(HEADER), &file), [""; 0]);
    let faults = faults(
        &kernel(&edited("long cookie;", "long cookie, more;")),
        &file,
    );
    assert!(faults[0].starts_with("struct net is 16 bytes here and 24"));
}

#[test]
fn two_kernels_can_be_compared() {
    let kernels = [HEADER, &edited("IDLE, BUSY", "BUSY, IDLE")].map(kernel);
    let [old, new] = kernels.each_ref().map(Types::new);
    let ids = [&old, &new].map(
        |types| match types.declared(Owner::KERNEL, b"__alloc_skb") {
            Some(Declared::Function(id)) => id,
            other => panic!("{other:?}"),
        },
    );
    let mut walk = Walk::new(&old, &new, 1000);
    let (symbol, is_by_tag) = (Name(b"__alloc_skb"), false);
    walk.add(Root {
        symbol,
        ids,
        is_by_tag,
    })
    .unwrap();
    let difference = walk.next_difference().unwrap().unwrap();
    let sentence = walk.explain(&difference, ["before", "after"]).to_string();
    assert!(sentence.contains("IDLE is 0 before and 1 after"));
    assert!(walk.next_difference().unwrap().is_none());
}
