// SPDX-License-Identifier: GPL-2.0

//! Patching a module's static calls while its code is still writable.
//!
//! The kernel's notifier patches them as if they were running, and interrupts every CPU three times
//! for each. It passes over a site that is right already, and corrects any that is not, so all that
//! is at stake here is time.

use crate::base::prelude::*;
use crate::kernel::module::Unformed;
use crate::kernel::{bindings, offset_to_ptr, unexported, Kernel};
use crate::link::arch::x86_64::static_call::{call, moved, Instruction};
use crate::link::{Area, Result, Running};
use kernel::ffi::c_void;

#[derive(Clone, Copy)]
struct Site {
    address: usize,
    key: usize,
}

/// Gives the sites the instructions that their keys call for now. Tail calls are few, and are left.
///
/// # Safety
///
/// The module's code must be writable, and nothing may run it.
pub(in crate::kernel) unsafe fn patch(unformed: &Unformed<'_, '_>) -> Result {
    let (module, linked) = (unformed.module().as_ptr(), unformed.linked);
    // SAFETY: The module is valid, and these fields are constant.
    let (table, count) = unsafe { ((*module).static_call_sites, (*module).num_static_call_sites) };
    let calls = (0..count as usize).filter_map(|index| {
        // SAFETY: The entry is in the module's memory.
        let (address, key) = unsafe {
            let entry = table.add(index);
            (
                offset_to_ptr(&raw const (*entry).addr).addr(),
                offset_to_ptr(&raw const (*entry).key).addr(),
            )
        };
        (key & bindings::STATIC_CALL_SITE_TAIL as usize == 0).then_some(Site {
            address,
            key: key & !(bindings::STATIC_CALL_SITE_FLAGS as usize),
        })
    });
    let mut sites = Buffer::collect(calls)?;
    sort_by_key(&mut sites, |site| site.key)?;

    let text = linked.bases[Area::Text] as usize;
    let text = text..text + linked.layout.sizes[Area::Text];
    for alike in sites.chunk_by(|one, other| one.key == other.key) {
        let Some(first) = alike.first() else { continue };
        let Some(function) = function_of(unformed.kernel, first.key) else {
            continue;
        };
        let model = match text.contains(&function) {
            true => call(first.address, function),
            // SAFETY: The link has found a call there, in the module's code.
            false => unsafe { patch_by_kernel(first.address, function) },
        };
        for site in alike {
            let instruction = moved(model, first.address, site.address);
            // SAFETY: The link has found a call there, and the code is writable. The kernel accepts any call at a
            // site, and whatever else it has itself written at one.
            unsafe { (site.address as *mut Instruction).write(instruction) };
        }
    }
    Ok(())
}

/// The function that a site's `key` stands for. If that is not exported, the site has a trampoline
/// in its place.
fn function_of(kernel: &Kernel, key: usize) -> Option<usize> {
    let start = unexported::__start_static_call_tramp_key();
    // SAFETY: The two symbols bound a constant table.
    let key = unsafe {
        let count = unexported::__stop_static_call_tramp_key().offset_from(start);
        let mut entries = (0..count).map(|index| start.offset(index));
        let entry = entries.find(|&entry| offset_to_ptr(&raw const (*entry).tramp).addr() == key);
        entry.map_or(key, |entry| offset_to_ptr(&raw const (*entry).key).addr())
    };
    let field = key.wrapping_add(core::mem::offset_of!(bindings::static_call_key, func));
    kernel.word(field as u64).map(|function| function as usize)
}

/// Has the kernel patch one site, and returns the result. Only it knows which of its functions it
/// replaces with some other instruction than a call.
///
/// # Safety
///
/// `site` must be a static call that is no tail call, and that nothing runs.
unsafe fn patch_by_kernel(site: usize, function: usize) -> Instruction {
    let (site, no_trampoline) = (site as *mut c_void, core::ptr::null_mut());
    // SAFETY: The site is such a call, and has that many bytes.
    unsafe {
        bindings::arch_static_call_transform(site, no_trampoline, function as *mut c_void, false);
        site.cast::<Instruction>().read()
    }
}
