// SPDX-License-Identifier: GPL-2.0

//! Writes the mock kernel's module into the current folder, in both forms.

use rsloader_link_tests::fixture;

fn main() -> std::io::Result<()> {
    std::fs::write("fixture.o", fixture::bare(&[]))?;
    std::fs::write("fixture.ko", fixture::ko(&[]))
}
