// SPDX-License-Identifier: GPL-2.0

//! Where everything goes. For a `.ko` that is exactly where the stock loader would put it.

mod frame;
mod rules;

pub use frame::Frame;
pub use rules::{PERCPU_SECTION, TAGS_SECTION};

use crate::base::prelude::*;
use crate::link::arch::{Plan, SyntheticSection};
use crate::link::elf::format::{index, SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE};
use crate::link::elf::format::{SHT_NOBITS, SHT_NOTE, SHT_PROGBITS};
use crate::link::elf::Section;
use crate::link::image::{PerArea, Span};
use crate::link::kallsyms::Kallsyms;
use crate::link::object::{exports, THIS_MODULE_SECTION};
use crate::link::{Area, Object};
use core::ops::Range;

/// `struct module` is aligned to a cache line, which BTF does not record.
const MODULE_ALIGN: usize = 64;

/// A section of the module in memory: all the file's sections of one name, or one made here.
#[derive(Clone)]
pub struct Output<'a> {
    /// Its name.
    pub name: &'a [u8],
    /// Its `SHT_*`.
    pub kind: u32,
    /// Its `SHF_*`.
    pub flags: u64,
    /// Its alignment.
    pub align: usize,
    /// Its place.
    pub span: Span,
    /// Its parts, in [`Layout::inputs`].
    inputs: Range<usize>,
}

/// A section of the file that is loaded, in the order in which sections are joined.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Input<'a> {
    /// The name's length comes first because it settles most comparisons.
    output: (usize, &'a [u8]),
    /// Constructors run in the order of their priority, which is a suffix of their section's name.
    priority: u32,
    index: usize,
}

/// The bytes that each area has given out so far.
#[derive(Default)]
pub(crate) struct Cursors(PerArea<usize>);

impl Cursors {
    /// The next `size` bytes of `area`, for the section called `name`.
    pub(crate) fn take(
        &mut self,
        area: Area,
        size: usize,
        align: usize,
        name: &[u8],
    ) -> Result<Span> {
        let offset = self.0[area].checked_next_multiple_of(align.max(1));
        let end = offset.and_then(|offset| offset.checked_add(size));
        let (Some(offset), Some(end @ ..=MAX_IMAGE)) = (offset, end) else {
            return Err(fault!(
                MODULE_AREA_FULL,
                "section {}, of {size} bytes aligned to {align}, takes the module's {} past the \
                 limit of {MAX_IMAGE} bytes",
                Escaped(name),
                area.name()
            ));
        };
        self.0[area] = end;
        Ok(Span { area, offset, size })
    }
}

/// The place of every part of a module.
///
/// # Invariants
///
/// No two outputs overlap or share a name, and each lies within its area's size.
pub struct Layout<'a> {
    /// In the order of the file, and so in that of their offsets within each area.
    outputs: Buffer<Output<'a>>,
    inputs: Buffer<Input<'a>>,
    /// For each section of the file, its place if it is loaded.
    spans: Buffer<Option<Span>>,
    /// The size of each area.
    pub sizes: PerArea<usize>,
    /// The place of `struct module`.
    pub this_module: Span,
    /// The module's own symbol tables.
    pub kallsyms: Kallsyms,
    /// Where the areas of a shared object must be. Those of other files may be anywhere.
    pub frame: Option<Frame>,
}

impl<'a> Layout<'a> {
    /// Lays out `object`.
    #[doc(alias = "layout_sections")]
    pub fn new(object: &Object<'a>, report: &mut Report) -> Result<Self> {
        let inputs = inputs(object)?;
        let plan = object.target.arch.plan(object)?;
        let mut outputs = join(object, &inputs, &plan)?;
        add_missing(object, &mut outputs)?;
        add_synthetic(&plan, &mut outputs)?;

        let mut cursors = Cursors::default();
        let mut spans = Buffer::filled(None, object.elf.section_count())?;
        let mut this_module = None;
        let mut frame = object.shared.as_ref().map(|_| Frame::default());
        for output in outputs.iter_mut() {
            if output.flags & SHF_WRITE != 0 && output.flags & SHF_EXECINSTR != 0 {
                let name = Escaped(output.name);
                report.add(fault!(
                    WRITABLE_CODE,
                    "section {name} is writable and executable"
                ));
            }
            if let (Some(frame), false) = (&mut frame, output.inputs.is_empty()) {
                let section = frame.pin(
                    object,
                    output,
                    sections(object, &inputs, output),
                    &mut cursors,
                )?;
                if let Some(slot) = spans.get_mut(section) {
                    *slot = Some(output.span);
                }
                continue;
            }
            let has_bytes = || sections(object, &inputs, output).any(|s| s.header.sh_size != 0);
            let area = rules::area(output.name, output.flags, object.target.config, has_bytes);
            let is_struct = output.name == THIS_MODULE_SECTION;
            output.align = output.align.max(if is_struct { MODULE_ALIGN } else { 1 });
            output.span = cursors.take(area, output.span.size, output.align, output.name)?;
            for section in sections(object, &inputs, output) {
                let (size, align) = (
                    index(section.header.sh_size.get()),
                    alignment(section, &plan)?,
                );
                let span = cursors.take(area, size, align, output.name)?;
                output.span.size = span.range().end - output.span.offset;
                if let Some(slot) = spans.get_mut(section.index) {
                    *slot = Some(span);
                }
            }
            if is_struct {
                this_module = Some(output.span);
            }
        }
        let this_module = this_module.filter(|span| span.area == Area::Data);
        let this_module = this_module
            .ok_or_else(|| fault!(BAD_SECTION, "struct module is not in writable data"))?;
        let kallsyms = Kallsyms::reserve(object, &spans, &outputs, &mut cursors)?;
        if let Some(frame) = &mut frame {
            frame.close(&cursors.0)?;
        }
        Ok(Self {
            frame,
            outputs,
            inputs,
            spans,
            sizes: cursors.0,
            this_module,
            kallsyms,
        })
    }

    /// The module's sections.
    pub fn outputs(&self) -> &[Output<'a>] {
        &self.outputs
    }

    /// The module's section called `name`.
    pub fn output(&self, name: &[u8]) -> Option<&Output<'a>> {
        self.outputs.iter().find(|output| output.name == name)
    }

    /// The place of the module's section called `name`.
    pub fn span(&self, name: &[u8]) -> Option<Span> {
        self.output(name).map(|output| output.span)
    }

    /// The place of the file's section with this `index`, if it is loaded.
    #[inline]
    pub fn input_span(&self, index: usize) -> Option<Span> {
        *self.spans.get(index)?
    }

    /// The sections of the file that make up `output`, with their places.
    pub fn parts<'s>(
        &'s self,
        object: &'s Object<'a>,
        output: &Output<'a>,
    ) -> impl Iterator<Item = (Section<'a>, Span)> + 's {
        sections(object, &self.inputs, output)
            .filter_map(|section| Some((section, self.input_span(section.index)?)))
    }
}

fn sections<'a, 's>(
    object: &'s Object<'a>,
    inputs: &'s [Input<'a>],
    output: &Output<'a>,
) -> impl Iterator<Item = Section<'a>> + 's {
    let inputs = inputs.get(output.inputs.clone()).unwrap_or_default();
    inputs
        .iter()
        .filter_map(|input| object.elf.section(input.index))
}

fn alignment(section: Section<'_>, plan: &Plan) -> Result<usize> {
    let align = index(section.header.sh_addralign.get()).max(1);
    ensure!(
        align.is_power_of_two(),
        BAD_SECTION,
        "section {section} is aligned to {align}, which is no power of two"
    );
    let least = plan.alignments.get(section.index);
    Ok(least.map_or(align, |&least| align.max(least.into())))
}

fn inputs<'a>(object: &Object<'a>) -> Result<Buffer<Input<'a>>> {
    let mut inputs = Buffer::with_capacity(object.elf.section_count())?;
    let mut name_bytes = 0;
    for section in object
        .elf
        .sections()
        .filter(|s| rules::is_loaded(s, object))
    {
        object.target.pace(section.index)?;
        let name = section.name();
        name_bytes += name.len();
        ensure!(
            name_bytes <= MAX_ALL_NAMES,
            TOO_LARGE,
            "the names of the sections have more than the limit of {MAX_ALL_NAMES} bytes"
        );
        if let Some((output, priority)) = rules::destination(name, object) {
            inputs.push(Input {
                output: (output.len(), output),
                priority,
                index: section.index,
            })?;
        }
    }
    sort(&mut inputs)?;
    Ok(inputs)
}

/// One output for each name, with no size yet.
fn join<'a>(object: &Object<'a>, inputs: &[Input<'a>], plan: &Plan) -> Result<Buffer<Output<'a>>> {
    let mut ranges = Buffer::with_capacity(inputs.len())?;
    let mut start = 0;
    for group in inputs.chunk_by(|one, other| one.output == other.output) {
        if let Some(first) = group.first() {
            ranges.push((first.index, first.output.1, start, group.len()))?;
        }
        start += group.len();
    }
    sort_by_key(&mut ranges, |&(index, ..)| index)?;

    let mut outputs = Buffer::with_capacity(ranges.len())?;
    for &(_, name, start, len) in ranges.iter() {
        let mut output = Output::new(name, SHT_NOBITS, 0, 1, 0);
        output.inputs = start..start + len;
        for section in sections(object, inputs, &output) {
            let kind = section.header.sh_type.get();
            if output.kind == SHT_NOBITS || output.kind == SHT_NOTE && kind != SHT_NOBITS {
                output.kind = kind;
            }
            output.flags |= section.header.sh_flags.get();
            output.align = output.align.max(alignment(section, plan)?);
        }
        outputs.push(output)?;
    }
    Ok(outputs)
}

/// Adds the sections that modpost would have given a bare object.
fn add_missing<'a>(object: &Object<'a>, outputs: &mut Buffer<Output<'a>>) -> Result {
    if !object.is_bare() {
        return Ok(());
    }
    let abi = object.target.abi;
    let count = object.exports.len();
    let strings = object.exports.iter().map(|e| e.strings_size()).sum();
    let made = [
        (
            THIS_MODULE_SECTION,
            SHF_WRITE,
            MODULE_ALIGN,
            abi.module.size,
        ),
        (exports::TABLE, 0, 8, count * abi.kernel_symbol.size),
        (exports::FLAGS, 0, 1, count),
        (exports::STRINGS, 0, 1, strings),
    ];
    for (name, flags, align, size) in made {
        ensure!(
            outputs.iter().all(|output| output.name != name),
            BAD_SECTION,
            "the object has a section {}, which modpost makes, and no struct module",
            Escaped(name)
        );
        if size > 0 {
            outputs.push(Output::new(name, SHT_PROGBITS, flags, align, size))?;
        }
    }
    Ok(())
}

/// Adds the machine's own sections. Where the file has a placeholder for one, it takes that place.
fn add_synthetic(plan: &Plan, outputs: &mut Buffer<Output<'_>>) -> Result {
    for &SyntheticSection { name, align, size } in plan.sections.iter() {
        let output = Output::new(name, SHT_NOBITS, SHF_EXECINSTR, align, size);
        match outputs.iter_mut().find(|output| output.name == name) {
            Some(placeholder) => *placeholder = output,
            None => outputs.push(output)?,
        }
    }
    Ok(())
}

impl<'a> Output<'a> {
    fn new(name: &'a [u8], kind: u32, flags: u64, align: usize, size: usize) -> Self {
        Self {
            name,
            kind,
            flags: flags | SHF_ALLOC,
            align,
            span: Span {
                area: Area::Data,
                offset: 0,
                size,
            },
            inputs: 0..0,
        }
    }
}
