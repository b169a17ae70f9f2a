// SPDX-License-Identifier: GPL-2.0

//! Filling a module's memory.

use crate::base::buffer::Buffer;
use crate::base::fault::{ensure, Report, Result};
use crate::link::elf::format::STT_FUNC;
use crate::link::elf::Home;
use crate::link::image::{PerArea, Region, Span};
use crate::link::imports::Bindings;
use crate::link::object::{exports, EntryPoint};
use crate::link::relocate::{relocate, NOT_LOADED};
use crate::link::tables::{self, Checker};
use crate::link::target::Job;
use crate::link::{Area, Image, Layout, Object, Running, Target};

/// A module whose sections are copied and relocated. Nothing in them is checked yet.
pub struct Relocated<'l, 'a> {
    /// The file.
    pub object: &'l Object<'a>,
    /// Its layout.
    pub layout: &'l Layout<'a>,
    /// Its imports.
    pub bindings: &'l Bindings,
    /// The address of each symbol.
    addresses: Buffer<u64>,
}

/// Proof that a module's memory is complete and checked, so that the kernel may be given it.
#[non_exhaustive]
pub struct Linked<'l, 'a> {
    /// The file.
    pub object: &'l Object<'a>,
    /// Its layout.
    pub layout: &'l Layout<'a>,
    /// The address of each area.
    pub bases: PerArea<u64>,
    /// The functions that are called through a pointer.
    pub entry: EntryPoints,
}

/// The addresses of a module's functions that the kernel calls.
#[derive(Clone, Copy)]
pub struct EntryPoints {
    /// Its init function.
    pub init: Option<u64>,
    /// Its exit function.
    pub exit: Option<u64>,
    /// Its `rsloader_main`.
    pub main: Option<u64>,
    /// Whether that has a landing pad that the kernel will seal, as objtool has it do with every
    /// function whose address the module does not take. The loader must restore it.
    pub is_main_sealed: bool,
}

impl<'l, 'a> Relocated<'l, 'a> {
    /// Writes every byte of `image`. It fails at once if `report` holds a fault.
    pub fn write(
        object: &'l Object<'a>,
        layout: &'l Layout<'a>,
        bindings: &'l Bindings,
        image: &mut Image<'_>,
        report: &mut Report,
    ) -> Result<Self> {
        report.verdict()?;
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
        Ok(Self {
            object,
            layout,
            bindings,
            addresses,
        })
    }

    /// The address of the symbol with this `number`, unless its section is not loaded.
    #[inline]
    pub fn address(&self, number: usize) -> Option<u64> {
        self.addresses
            .get(number)
            .copied()
            .filter(|&at| at != NOT_LOADED)
    }

    /// Checks and completes `image`, which a live patch's relocations may have changed since.
    ///
    /// Without a `kernel`, an import is taken to be what the module uses it as.
    pub fn finish(
        self,
        image: &mut Image<'_>,
        kernel: Option<&dyn Running>,
        report: &mut Report,
    ) -> Result<Linked<'l, 'a>> {
        let Self { object, layout, .. } = self;
        let entry = self.check(image, kernel, report)?;
        object.target.arch.finish(&object.target, layout, image)?;
        layout.kallsyms.write_core(object, image)?;
        Ok(Linked {
            object,
            layout,
            bases: PerArea(Area::ALL.map(|area| image[area].address)),
            entry,
        })
    }

    /// Checks the tables and the entry points.
    #[inline(never)]
    fn check(
        &self,
        image: &Image<'_>,
        kernel: Option<&dyn Running>,
        report: &mut Report,
    ) -> Result<EntryPoints> {
        let mut checker = Checker::new(self.object, self.layout, self.bindings, image, kernel)?;
        let checked = tables::check(&mut checker, report);
        report.record(checked);
        let [init, exit] = self.object.entry_points()?;
        let mut entry_point = |point, what, also, may_be_sealed| {
            let address = report.record(self.function(&mut checker, point?, what, also))?;
            let is_sealed = checker.landing_pad(what, address, may_be_sealed);
            let is_sealed = is_sealed.map_err(|flaw| checker.fault(format_args!(""), flaw));
            Some((address, report.record(is_sealed)?))
        };
        let init = entry_point(init, "the init function", Area::InitText, false);
        let exit = entry_point(exit, "the exit function", Area::Text, false);
        let main = entry_point(self.object.main, "rsloader_main", Area::Text, true);
        report.verdict()?;
        Ok(EntryPoints {
            init: init.map(|(address, _)| address),
            exit: exit.map(|(address, _)| address),
            main: main.map(|(address, _)| address),
            is_main_sealed: main.is_some_and(|(_, is_sealed)| is_sealed),
        })
    }

    /// The address of the function `what`, which must be in the module's text or in `also`.
    fn function(
        &self,
        checker: &mut Checker<'_>,
        EntryPoint { symbol, addend }: EntryPoint,
        what: &'static str,
        also: Area,
    ) -> Result<u64> {
        let address = self.address(symbol).unwrap_or(NOT_LOADED);
        let address = address.wrapping_add_signed(addend);
        let area = checker.locate(address).map(|(area, _)| area);
        ensure!(
            area == Some(Area::Text) || area == Some(also),
            BAD_SYMBOL,
            "{what} is not in code that is there when it is called"
        );
        let symbols = self.object.symbols.entries;
        let starts_here = |number: usize| {
            self.address(number) == Some(address)
                && symbols.get(number).is_some_and(|s| s.kind() == STT_FUNC)
        };
        ensure!(
            starts_here(symbol) || (0..symbols.len()).any(starts_here),
            BAD_SYMBOL,
            "{what} is at {}, where no function starts",
            checker.place(address)
        );
        Ok(address)
    }
}

impl Linked<'_, '_> {
    /// The address at which `span` starts.
    pub fn address(&self, span: Span) -> u64 {
        self.bases[span.area].wrapping_add(span.offset as u64)
    }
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
        (object.target.side_by_side)(&mut jobs)?;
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
    for (_, symbol, home) in object.symbols.iter() {
        let value = symbol.st_value.get();
        addresses.push(match home {
            Home::Section(section) => layout
                .input_span(section)
                .map_or(NOT_LOADED, |span| start(span).wrapping_add(value)),
            Home::Absolute => value,
            Home::Undefined | Home::Livepatch => 0,
            Home::Common => NOT_LOADED,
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
