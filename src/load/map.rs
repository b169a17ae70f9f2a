// SPDX-License-Identifier: GPL-2.0

//! A dry run's load map.

use crate::base::prelude::*;
use crate::kernel::module::ModuleList;
use crate::kernel::Kernel;
use crate::link::{Area, LoadInfo};
use core::fmt::{self, Write};

/// The `region`, `section`, `typed`, `untyped` and `needs` lines of the report.
pub(super) fn describe(
    kernel: &Kernel,
    linked: &LoadInfo<'_>,
    list: &ModuleList<'_>,
) -> Result<Buffer<u8>> {
    let shows_addresses = kernel.shows_addresses();
    let shown = |address: u64| if shows_addresses { address } else { 0 };
    let (layout, mut lines) = (&linked.layout, Buffer::new());
    let mut write = || -> fmt::Result {
        for area in Area::ALL.into_iter().filter(|&area| layout.sizes[area] > 0) {
            let (address, size) = (shown(linked.bases[area]), layout.sizes[area]);
            writeln!(lines, "region {address:#x} {size} {}", area.name())?;
        }
        for output in layout.outputs().iter().filter(|o| o.span.size > 0) {
            let (address, size) = (shown(linked.address(output.span)), output.span.size);
            let name = Escaped(output.name);
            writeln!(lines, "section {address:#x} {size} {name}")?;
        }
        write!(lines, "{}", linked.types.lines())?;
        let ids = linked.imports.providers.iter();
        let mut providers = ids.filter_map(|&id| list.with_id(id));
        providers.try_for_each(|provider| writeln!(lines, "needs {}", Escaped(provider.name())))
    };
    write().map_err(|_| Fault::out_of_memory())?;
    Ok(lines)
}
