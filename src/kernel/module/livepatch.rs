// SPDX-License-Identifier: GPL-2.0

//! A live patch has relocations against unexported symbols, which the livepatch core applies: those
//! against the kernel now, and those against a module whenever that is there.

use super::section_table::{loaded, SectionTable};
use super::{stand_in, step, Announced, Memory};
use crate::base::buffer::Buffer;
use crate::base::fault::Result;
use crate::kernel::services;
use crate::link::elf::format::{SHF_ALLOC, SHF_RELA_LIVEPATCH, SHT_NULL};
use crate::link::image::Span;
use crate::link::{Layout, LoadInfo, Object};

/// The file's sections under their own numbers, which its relocations use, at their final
/// addresses.
fn all_sections(
    object: &Object<'_>,
    layout: &Layout<'_>,
    address: impl Fn(Span) -> u64,
) -> Result<SectionTable> {
    let rows = (1..object.elf.section_count()).map(|index| {
        let symbols =
            (index == object.symbols.section.index).then_some(layout.kallsyms.init.symbols);
        match (
            object.elf.section(index),
            symbols.or(layout.input_span(index)),
        ) {
            (Some(section), Some(span)) => {
                let mut header = *section.header;
                header.sh_addr.set(address(span));
                header.sh_flags |= SHF_ALLOC;
                (section.name(), header)
            }
            _ => (&b""[..], loaded(SHT_NULL, 0, 0, 0)),
        }
    });
    SectionTable::new(object.elf.header(), &Buffer::collect(rows)?)
}

/// Has the livepatch core apply those of the module's relocations that refer to the kernel itself.
///
/// # Safety
///
/// The link must have relocated `object` into `memory`, as `layout` says.
pub(super) unsafe fn relocate_against_kernel(
    memory: &mut Memory,
    object: &Object<'_>,
    layout: &Layout<'_>,
) -> Result {
    let is_loaded = |index| layout.input_span(index).is_some();
    let mut tables = object
        .elf
        .relocations()
        .filter(|(table, target)| {
            table.header.has(SHF_RELA_LIVEPATCH)
                && is_loaded(table.index)
                && is_loaded(target.index)
        })
        .peekable();
    if tables.peek().is_none() {
        return Ok(());
    }
    let image = memory.image();
    let mut sections = all_sections(object, layout, |span| image.address(span))?;
    let names =
        core::ptr::with_exposed_provenance(image.address(layout.kallsyms.init.strings) as usize);
    let (info, mut patch) = (sections.info(), stand_in(object.name.as_bytes())?);
    tables.try_for_each(|(table, _)| {
        // SAFETY: The link has checked these relocations, and the memory that they write to is
        // borrowed and writable. Of the module it reads only the name, and that it is unformed.
        let status = unsafe {
            services::klp_apply_section_relocs(
                &raw mut *patch,
                info.sechdrs,
                info.secstrings,
                names,
                object.symbols.section.index as u32,
                table.index as u32,
                core::ptr::null(),
            )
        };
        step("applying a live patch's relocations", status)
    })
}

/// Gives the livepatch core the copy of the headers that it needs later, if the module is a patch.
pub(super) fn keep_elf(announced: &Announced<'_>, linked: &LoadInfo<'_>) -> Result {
    if !linked.object.info.livepatch {
        return Ok(());
    }
    let mut sections = all_sections(&linked.object, &linked.layout, |span| linked.address(span))?;
    let (mut info, module) = (sections.info(), announced.as_ptr());
    info.index.sym = linked.object.symbols.section.index as u32;
    // SAFETY: It copies the table, and the module is ours.
    let status = unsafe { services::copy_module_elf(module, &mut info) };
    if status != 0 {
        // SAFETY: The module is ours. The kernel has freed the copy and left the pointer to it.
        unsafe { (*module).klp_info = core::ptr::null_mut() };
    }
    step("keeping a live patch's headers", status)
}
