// SPDX-License-Identifier: GPL-2.0

//! Writes the mock kernels' modules into the current folder.

use rsloader_link_tests::fixture;

fn main() -> std::io::Result<()> {
    std::fs::write("fixture.o", fixture::bare(&[]))?;
    std::fs::write("fixture-arm64.o", fixture::arm64(&[]))?;
    std::fs::write("fixture.so", fixture::shared("", &[]))?;
    std::fs::write("fixture.ko", fixture::ko(&[]))
}
