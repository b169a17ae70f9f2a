// SPDX-License-Identifier: GPL-2.0

//! What the module decides on plain values, outside the link itself.

use rsloader_link::arch::x86_64::static_call::{call, moved};
use rsloader_link::base::budget::{Charge, Machine, check_module};
use rsloader_link::base::fault::{Errno, Result};
use rsloader_link::elf::Elf;
use rsloader_link::elf::format::Symbol;
use rsloader_link::function_starts::FunctionStarts;
use rsloader_link::policy::{notifiers, parameters};
use rsloader_link_tests::fixture;

const MIB: usize = 1 << 20;

#[derive(Default)]
struct Small;

impl Machine for Small {
    fn total() -> usize {
        800 * MIB
    }

    fn available() -> usize {
        350 * MIB
    }
}

#[track_caller]
fn fails(result: Result, facts: &str) {
    let fault = result.expect_err("it succeeds").to_string();
    assert!(fault.contains(facts), "{fault}");
}

#[test]
fn files_share_half_of_the_memory_and_leave_a_reserve() {
    let charge = |size| {
        let mut charge = Charge::<Small>::default();
        charge.add(size).map(|()| charge)
    };
    fails(charge(251 * MIB).map(drop), "can spare 262144000");
    let first = charge(250 * MIB).ok().unwrap();
    fails(charge(151 * MIB).map(drop), "half of all memory");
    drop(first);
    assert!(charge(151 * MIB).is_ok());
    fails(charge(usize::MAX).map(drop), "error[too-large]");
}

#[test]
fn a_module_leaves_a_reserve() {
    assert!(check_module::<Small>(250 * MIB, 1024 * MIB).is_ok());
    fails(check_module::<Small>(251 * MIB, 1024 * MIB), "1024 MiB");
}

#[test]
fn an_unknown_parameter_gets_the_nearest_and_all() {
    let advice = |known: &[&[u8]]| parameters::advice(b"cuont", known.iter().copied()).to_string();
    assert_eq!(advice(&[]), "the module has none");
    assert_eq!(advice(&[b"a\n"]), "the module has a\\x0a");
    assert_eq!(
        advice(&[b"who", b"count"]),
        "the nearest is count; the module has who, count"
    );
}

#[test]
fn btf_is_blamed_only_where_it_can_be_the_cause() {
    let code = |file: &[u8], errno, checks_btf| {
        let elf = Elf::parse(file).ok().unwrap();
        notifiers::refusal(&elf, errno, &"", checks_btf).code().name
    };
    let assembled = |source| fixture::make(&format!("echo '{source}' | as -o out"), &[]);
    let (with, without) = (assembled(".section .BTF; .byte 1"), assembled(".byte 1"));
    assert_eq!(code(&with, Errno::EINVAL, true), "bad-btf");
    assert_eq!(code(&with, Errno::EINVAL, false), "registration-failed");
    assert_eq!(code(&with, Errno::ENOMEM, true), "registration-failed");
    assert_eq!(code(&without, Errno::EINVAL, true), "registration-failed");
}

#[test]
fn a_site_must_be_near_a_named_symbol_of_its_own_area() {
    let symbol = |name: u32, address: u64| Symbol {
        st_name: name.into(),
        st_info: 0,
        st_other: 0,
        st_shndx: 1.into(),
        st_value: address.into(),
        st_size: 0.into(),
    };
    let symbols = [
        (1, 0x1ffe),
        (1, 0x1000),
        (3, 0x1100),
        (0, 0x1200),
        (99, 0x1300),
    ];
    let symbols = symbols.map(|(name, address)| symbol(name, address));
    let starts = FunctionStarts::new(&symbols, b"\0f\0.L1\0", [0x1000..0x2000, 0x2000..0x3000]);
    let starts = starts.ok().unwrap();
    let sites = [
        0xfff, 0x1000, 0x1004, 0x1005, 0x1100, 0x1200, 0x1300, 0x1fff, 0x2000,
    ];
    let valid = sites
        .into_iter()
        .filter(|&site| starts.is_near_start(site, 4));
    assert_eq!(valid.collect::<Vec<_>>(), [0x1000, 0x1004, 0x1fff]);
}

#[test]
fn a_moved_call_keeps_its_target() {
    assert_eq!(call(0x1000, 0x1000), [0xe8, 0xfb, 0xff, 0xff, 0xff]);
    assert_eq!(moved(call(0x1000, 0x50), 0x1000, 0x20), call(0x20, 0x50));
    let nop = [0x0f, 0x1f, 0x44, 0, 0];
    assert_eq!(moved(nop, 0x1000, 0x20), nop);
}
