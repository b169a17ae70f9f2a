// SPDX-License-Identifier: GPL-2.0

//! A live patch has relocations against unexported symbols, which the livepatch core applies: those
//! against the kernel now, and those against a module whenever that is there.

use super::{load_info_of, placeholder, step, Formed, Memory};
use crate::base::prelude::*;
use crate::kernel::{bindings, unexported};
use crate::link::elf::format::SHF_RELA_LIVEPATCH;
use crate::link::section_table::SectionTable;
use crate::link::{Layout, Object};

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
    let mut sections = SectionTable::all(object, layout, |span| image.address(span))?;
    let names =
        core::ptr::with_exposed_provenance(image.address(layout.kallsyms.init.strings) as usize);
    let (info, mut patch) = (
        load_info_of(&mut sections),
        placeholder(object.name.as_bytes())?,
    );
    tables.try_for_each(|(table, _)| {
        // SAFETY: The link has checked these relocations, and the memory that they write to is
        // borrowed and writable. Of the module it reads only the name, and that it is unformed.
        let status = unsafe {
            unexported::klp_apply_section_relocs(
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
#[doc(alias = "copy_module_elf")]
pub(super) fn copy_elf(formed: &Formed<'_, '_>) -> Result {
    let linked = formed.linked;
    if !linked.object.info.livepatch {
        return Ok(());
    }
    let mut sections =
        SectionTable::all(&linked.object, &linked.layout, |span| linked.address(span))?;
    let (mut info, module) = (load_info_of(&mut sections), formed.module().as_ptr());
    info.index.sym = linked.object.symbols.section.index as u32;
    // SAFETY: It copies the table, and the module is ours.
    let status = unsafe { unexported::copy_module_elf(module, &mut info) };
    if status != 0 {
        // SAFETY: The module is ours. The kernel has freed the copy and left the pointer to it.
        unsafe { (*module).klp_info = core::ptr::null_mut() };
    }
    step("keeping a live patch's headers", status)
}

/// Undoes [`copy_elf`], if that made a copy.
///
/// # Safety
///
/// `module` must be valid, and livepatch be done with it.
pub(super) unsafe fn free_elf(module: *mut bindings::module) {
    // SAFETY: The pointer is null unless there is a copy, which nothing uses any more.
    unsafe {
        if !(*module).klp_info.is_null() {
            unexported::free_module_elf(module);
        }
    }
}
