// SPDX-License-Identifier: GPL-2.0

//! A dry run's load map.

use crate::base::buffer::Buffer;
use crate::base::fault::{Fault, Result};
use crate::base::text::Escaped;
use crate::kernel::module::ModuleList;
use crate::kernel::Kernel;
use crate::link::{Area, LoadInfo};
use core::fmt::{self, Write};

struct Lines(Buffer<u8>);

impl Write for Lines {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0
            .extend_from_slice(text.as_bytes())
            .map_err(|_| fmt::Error)
    }
}

/// The `region`, `section` and `needs` lines of the report.
pub(super) fn describe(
    kernel: &Kernel,
    linked: &LoadInfo<'_>,
    list: &ModuleList<'_>,
) -> Result<Buffer<u8>> {
    let shows_addresses = kernel.shows_addresses();
    let shown = |address: u64| if shows_addresses { address } else { 0 };
    let mut lines = Lines(Buffer::new());
    let mut write = || -> fmt::Result {
        for area in Area::ALL
            .into_iter()
            .filter(|&area| linked.layout.sizes[area] > 0)
        {
            let (address, size) = (shown(linked.bases[area]), linked.layout.sizes[area]);
            writeln!(lines, "region {address:#x} {size} {}", area.name())?;
        }
        for output in linked
            .layout
            .outputs()
            .iter()
            .filter(|output| output.span.size > 0)
        {
            let (address, size) = (shown(linked.address(output.span)), output.span.size);
            writeln!(
                lines,
                "section {address:#x} {size} {}",
                Escaped(output.name)
            )?;
        }
        let mut providers = linked
            .imports
            .providers
            .iter()
            .filter_map(|&id| list.with_id(id));
        providers.try_for_each(|provider| writeln!(lines, "needs {}", Escaped(provider.name())))
    };
    write().map_err(|_| Fault::out_of_memory())?;
    Ok(lines.0)
}
