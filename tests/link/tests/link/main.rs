// SPDX-License-Identifier: GPL-2.0

//! The linker's behaviour, on the host and against a mock kernel.

mod arm64;
mod bare;
mod decisions;
mod docs;
mod files;
mod imports;
mod names;
mod policy;
mod properties;
mod relocations;
mod shared;
mod streams;
mod tables;

use rsloader_link_tests::kernel::{Kernel, Module};

#[track_caller]
fn accepted(kernel: &Kernel, file: &[u8]) -> Module {
    kernel
        .link(file)
        .unwrap_or_else(|report| panic!("{report}"))
}

/// Asserts that `file` is refused with a report that holds each of the `facts`.
#[track_caller]
fn refused(kernel: &Kernel, file: &[u8], facts: &[&str]) {
    let Err(report) = kernel.link(file) else {
        panic!("it links, and should be refused with {facts:?}");
    };
    let report = report.to_string();
    for fact in facts {
        assert!(report.contains(fact), "no \"{fact}\" in:\n{report}");
    }
}
