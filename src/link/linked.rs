// SPDX-License-Identifier: GPL-2.0

//! The order of a link, and the proof that it was followed.

use crate::base::buffer::{boxed, Box, Buffer};
use crate::base::prelude::*;
use crate::link::image::{PerArea, Span};
use crate::link::object::exports;
use crate::link::policy::signature;
use crate::link::relocate::{survey_relocations, NOT_LOADED};
use crate::link::tables::{self, Checker, EntryPoints, Record};
use crate::link::types::TypeCheck;
use crate::link::write::write;
use crate::link::{Area, Environment, Imports, Layout, Object};

/// How far a link has come.
#[derive(Clone, Copy)]
pub enum Step<'s, 'a> {
    /// The file is valid, and has a name.
    Parsed(&'s Object<'a>),
    /// It was built for this kernel.
    Matched(&'s Object<'a>),
    /// Each of its sections has a place.
    LaidOut,
    /// Its imports are found, and their types agree. It has no memory yet.
    Resolved(&'s Object<'a>, &'s Layout<'a>),
}

/// Links the file of `environment` into its memory, and checks all that the kernel will trust.
///
/// `reached` hears of each step. It may wait or refuse, but has no say in what is linked. The fault
/// that stops the link is returned, and any others are in the `report`.
#[doc(alias = "load_module")]
#[inline(never)]
pub fn link<'a, E: Environment<'a>>(
    mut environment: E,
    report: &mut Report,
    mut reached: impl FnMut(Step<'_, 'a>) -> Result,
) -> Result<Linked<'a, E>> {
    let (file, target) = (environment.file(), environment.target());
    let object = boxed(|| Object::parse(file, target, environment.force(), report))?;
    reached(Step::Parsed(&object))?;
    signature::check_forced(&object, || environment.enforcement())?;
    object.check_build(report);
    // Whatever else is wrong with a file for another kernel follows from that.
    report.verdict()?;
    reached(Step::Matched(&object))?;

    let layout = boxed(|| Layout::new(&object, report))?;
    reached(Step::LaidOut)?;

    let imports = environment.resolve(&object, report)?;
    if report.errno().is_some() {
        survey_relocations(&object, &layout, report);
        report.verdict()?;
    }
    let types = TypeCheck::run(&environment, &object, &imports, report)?;
    imports.note_unexported(&object, report);
    reached(Step::Resolved(&object, &layout))?;

    environment.allocate(&object, &layout)?;
    let bindings = &imports.bindings;
    let symbols = write(&object, &layout, bindings, &mut environment.image(), report)?;
    environment.relocate_livepatch(&object, &layout)?;
    let (bases, entry) = finish(
        &mut environment,
        &object,
        &layout,
        &imports,
        &symbols,
        report,
    )?;
    let info = LoadInfo {
        has_retpolines: object.has_retpolines()?,
        object,
        layout,
        imports,
        types,
        bases,
        entry,
        symbols,
    };
    Ok(Linked { environment, info })
}

/// Checks the relocated image, and then completes it.
#[inline(never)]
fn finish<'a>(
    environment: &mut dyn Environment<'a>,
    object: &Object<'a>,
    layout: &Layout<'a>,
    imports: &Imports,
    symbols: &[u64],
    report: &mut Report,
) -> Result<(PerArea<u64>, EntryPoints)> {
    let (kernel, unknown) = (environment.running(), environment.unknown_tables());
    let image = &mut environment.image();
    let entry = {
        let mut checker = Checker::new(object, layout, &imports.bindings, image, kernel)?;
        let checked = tables::check(&mut checker, unknown, report);
        report.record(checked);
        tables::check_entry_points(&mut checker, symbols, report)?
    };
    object.target.arch.finish(&object.target, layout, image)?;
    layout.kallsyms.write_core(object, image)?;
    Ok((PerArea(Area::ALL.map(|area| image[area].address)), entry))
}

/// Proof that the memory of an environment holds its file, linked and checked.
///
/// It owns the environment, and lends out nothing that can be changed.
pub struct Linked<'a, E> {
    environment: E,
    info: LoadInfo<'a>,
}

impl<'a, E: Environment<'a>> Linked<'a, E> {
    /// The environment that it was linked in.
    pub fn environment(&self) -> &E {
        &self.environment
    }

    /// What is where.
    pub fn info(&self) -> &LoadInfo<'a> {
        &self.info
    }

    /// The names in its table of exports.
    pub fn exports(&mut self) -> Result<Buffer<&[u8]>> {
        let Some(table) = self.info.layout.span(exports::TABLE) else {
            return Ok(Buffer::new());
        };
        let abi = self.info.object.target.abi.kernel_symbol;
        let areas = PerArea(self.environment.image().0.map(|region| Record {
            address: region.address,
            bytes: region.bytes,
        }));
        let entries = areas[table.area].part(table.range()).split(abi.size);
        Buffer::collect(entries.filter_map(|entry| {
            let name = entry.at(abi.name).pointer();
            let onwards = |area: &Record<'_>| area.offset_of(name);
            let mut found = areas.0.iter().filter_map(|a| a.bytes.get(onwards(a)?..));
            found.next().map(until_nul)
        }))
    }
}

/// What a link has found out about a file, and where it has put it.
#[doc(alias = "load_info")]
pub struct LoadInfo<'a> {
    /// The file.
    pub object: Box<Object<'a>>,
    /// Its layout.
    pub layout: Box<Layout<'a>>,
    /// Its imports.
    pub imports: Imports,
    /// What came of checking its types.
    pub types: TypeCheck<'a>,
    /// Whether its indirect branches are safe from Spectre v2.
    pub has_retpolines: bool,
    /// The address of each area.
    pub bases: PerArea<u64>,
    /// The functions that are called through a pointer.
    pub entry: EntryPoints,
    symbols: Buffer<u64>,
}

impl LoadInfo<'_> {
    /// The address at which `span` starts.
    pub fn address(&self, span: Span) -> u64 {
        self.bases[span.area].wrapping_add(span.offset as u64)
    }

    /// The address of the symbol with this `number`, unless its section is not loaded.
    pub fn symbol_address(&self, number: usize) -> Option<u64> {
        self.symbols
            .get(number)
            .copied()
            .filter(|&at| at != NOT_LOADED)
    }
}
