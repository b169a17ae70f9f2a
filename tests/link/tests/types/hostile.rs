// SPDX-License-Identifier: GPL-2.0

//! Debug data that no compiler writes.

use rsloader_link_tests::fixture::make;
use rsloader_link_tests::types::*;

/// An object that declares `__alloc_skb`, whose result is the first of the `entries`.
fn with_result(entries: &str) -> Vec<u8> {
    let source = format!(
        r#"
        call __alloc_skb
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0, 0                                   # A unit.
        .byte 2, 0x2e, 0, 3, 8, 0x49, 0x13, 0x27, 0x19, 0x3c, 0x19, 0x3f, 0x19, 0, 0
        .byte 3, 0x16, 0, 0x49, 0x13, 0, 0                       # A typedef.
        .byte 4, 0x0b, 1, 0, 0                                   # A block.
        .byte 5, 0x0b, 1, 1, 0x13, 0, 0                          # One with a sibling.
        .byte 0
        .section .debug_info
        unit: .long end - unit - 4; .short 4; .long 0; .byte 8
        .byte 1, 2; .asciz "__alloc_skb"; .long result - unit
        result: {entries}
        .byte 0
        end:
        "#
    );
    make("as in -o out", &[("in", source.as_bytes())])
}

#[test]
fn loops_and_references_to_nothing_are_refused() {
    let cases = [
        (".byte 3; .long result - unit", "form a loop"),
        (".byte 3; .long 0x7000", "refers to offset 0x7000"),
        (".byte 5; .long result - unit; .byte 0", "is damaged"),
        (".byte 9", "is damaged"),
        (".fill 100000, 1, 4", "cut short"),
    ];
    let kernel = kernel(HEADER);
    for (entries, fact) in cases {
        let faults = faults(&kernel, &with_result(entries));
        assert!(faults.last().unwrap().contains(fact), "{faults:?}");
    }
}

#[test]
fn depth_takes_no_stack() {
    let file = with_result(".fill 1000000, 1, 4; .fill 1000000, 1, 0");
    let kernel = kernel(HEADER);
    let thread = std::thread::Builder::new().stack_size(64 << 10);
    let faults = thread.spawn(move || faults(&kernel, &file)).unwrap();
    assert!(faults.join().unwrap()[0].contains("takes 0 parameters here"));
}

#[test]
fn a_section_that_claims_to_unpack_to_much_is_refused() {
    let mut file = module(HEADER, MODULE, "-g -gz=zlib");
    let size = debug_ranges(&file)[0].start + 8;
    file[size..size + 8].copy_from_slice(&(1_u64 << 29).to_le_bytes());
    assert!(faults(&kernel(HEADER), &file)[0].contains("256 times its size"));
}

#[test]
fn damaged_debug_data_is_compared_or_explained() {
    let kernel = kernel(HEADER);
    for flags in &DEBUG_FLAGS[..2] {
        let file = module(HEADER, MODULE, flags);
        let ranges = debug_ranges(&file);
        let refused = (0..3000).filter(|&seed| {
            let (mut rng, mut mutant) = (fastrand::Rng::with_seed(seed), file.clone());
            for _ in 0..rng.usize(1..4) {
                let range = rng.choice(&ranges).unwrap().clone();
                mutant[rng.usize(range)] = rng.u8(..);
            }
            !faults(&kernel, &mutant).is_empty()
        });
        // Both outcomes must be common, or the mutants prove little.
        assert!((300..2700).contains(&refused.count()));
    }
}
