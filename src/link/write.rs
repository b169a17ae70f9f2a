// SPDX-License-Identifier: GPL-2.0

//! Filling a module's memory.

use crate::base::prelude::*;
use crate::link::elf::Shndx;
use crate::link::image::Region;
use crate::link::imports::Bindings;
use crate::link::object::exports;
use crate::link::relocate::{relocate, NOT_LOADED};
use crate::link::target::Job;
use crate::link::{Area, Image, Layout, Object, Target};

/// Copies and relocates the sections into `image`, and returns the address of each symbol.
#[inline(never)]
pub(super) fn write(
    object: &Object<'_>,
    layout: &Layout<'_>,
    bindings: &Bindings,
    image: &mut Image<'_>,
    report: &mut Report,
) -> Result<Buffer<u64>> {
    copy_sections(object, layout, image)?;
    let addresses = symbol_addresses(object, layout, bindings, image)?;
    match &object.shared {
        None => relocate(object, layout, &addresses, image, report)?,
        Some(shared) => shared.relocate(object, layout, &addresses, image)?,
    }
    exports::write(&object.exports, &object.target, layout, &addresses, image)?;
    layout
        .kallsyms
        .write_init(object, layout, &addresses, image)?;
    Ok(addresses)
}

/// Copies what the file holds and zeroes the rest, so that no byte is written twice.
fn copy_sections(object: &Object<'_>, layout: &Layout<'_>, image: &mut Image<'_>) -> Result {
    let mut results = Area::ALL.map(|_| Ok(()));
    let areas = Area::ALL.into_iter().zip(&mut image.0).zip(&mut results);
    let mut jobs = areas
        .filter(|((_, region), _)| !region.bytes.is_empty())
        .map(|((area, region), result)| move || *result = fill(object, layout, area, region));
    if layout.sizes.0.iter().sum::<usize>() < Target::LARGE {
        jobs.for_each(|mut job| job());
    } else {
        let mut jobs = Buffer::collect(&mut jobs)?;
        let mut jobs = Buffer::collect(jobs.iter_mut().map(|job| job as Job<'_>))?;
        (object.target.in_parallel)(&mut jobs)?;
    }
    results.into_iter().collect()
}

/// [`copy_sections`] for one `area`.
fn fill(object: &Object<'_>, layout: &Layout<'_>, area: Area, region: &mut Region<'_>) -> Result {
    let outputs = layout.outputs().iter().filter(|o| o.span.area == area);
    let mut written = 0;
    for (section, span) in outputs.flat_map(|output| layout.parts(object, output)) {
        if section.data.len() != span.size || span == layout.this_module {
            continue;
        }
        region.bytes_mut(span)?.copy_from_slice(section.data);
        region.clear(core::mem::replace(&mut written, span.range().end)..span.offset);
        object.target.checkpoint()?;
    }
    region.clear(written..region.bytes.len());
    Ok(())
}

#[doc(alias = "simplify_symbols")]
fn symbol_addresses(
    object: &Object<'_>,
    layout: &Layout<'_>,
    bindings: &Bindings,
    image: &Image<'_>,
) -> Result<Buffer<u64>> {
    let mut addresses = Buffer::with_capacity(object.symbols.entries.len())?;
    addresses.push(0)?;
    // The value of a symbol is an offset in its section, or in the whole of a shared object.
    let base = layout.frame.as_ref().map(|frame| frame.base(image));
    let start = |span| base.unwrap_or_else(|| image.address(span));
    for (_, symbol, shndx) in object.symbols.iter() {
        let value = symbol.st_value.get();
        addresses.push(match shndx {
            Shndx::Section(section) => layout
                .input_span(section)
                .map_or(NOT_LOADED, |span| start(span).wrapping_add(value)),
            Shndx::Absolute => value,
            Shndx::Undefined | Shndx::Livepatch => 0,
            Shndx::Common => NOT_LOADED,
        })?;
    }
    let own = bindings
        .this_module
        .map(|symbol| (symbol, image.address(layout.this_module)));
    let imports = bindings.imports.iter().map(|b| (b.symbol, b.address));
    for (symbol, address) in imports.chain(own) {
        if let Some(slot) = addresses.get_mut(symbol) {
            *slot = address;
        }
    }
    Ok(addresses)
}
