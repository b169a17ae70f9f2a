// SPDX-License-Identifier: GPL-2.0

//! The reader of DWARF, and the comparison of its types with a kernel's.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use rsloader_link::elf::Elf;
use rsloader_link::types::btf::Btf;
use rsloader_link_tests::types::{HEADER, btf_of, debug_ranges, faults, kernel};
use std::sync::LazyLock;

static MOCK: LazyLock<Btf<'_>> = LazyLock::new(|| kernel(HEADER));
static REAL: LazyLock<Btf<'_>> = LazyLock::new(|| {
    let path = std::env::var("VMLINUX").expect("$VMLINUX");
    btf_of(std::fs::read(path).expect("a kernel at $VMLINUX").leak())
});

fuzz_target!(|file: &[u8]| {
    let is_real = Elf::parse(file).is_ok_and(|elf| elf.find(b".modinfo").is_some());
    faults(if is_real { &REAL } else { &MOCK }, file);
});

// Most changes stay within one debug section, and leave the rest of the file where it is.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    match rng.choice(debug_ranges(&data[..size])) {
        Some(range) if rng.u8(..16) != 0 => {
            let len = range.len();
            fuzzer_mutate(&mut data[range], len, len);
            size.min(max_size)
        }
        _ => rsloader_fuzz::mutate(data, size, max_size, seed),
    }
});
