// SPDX-License-Identifier: GPL-2.0

//! The framing of a stream, its containers and its signatures.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use rsloader_link_tests::properties;

fuzz_target!(|stream: &[u8]| {
    properties::split(stream, crc32fast::hash);
    // A fuzzer cannot keep checksums right, but it can make them zero.
    properties::split(stream, |_| 0);
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    rsloader_fuzz::mutate(data, size, max_size, seed)
});
