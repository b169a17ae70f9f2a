// SPDX-License-Identifier: GPL-2.0

//! A whole link, with the checks of the tables.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use rsloader_link_tests::properties;

fuzz_target!(|file: &[u8]| {
    properties::link(rsloader_fuzz::kernel_for(file), file);
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    rsloader_fuzz::mutate(data, size, max_size, seed)
});
