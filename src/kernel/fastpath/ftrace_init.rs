// SPDX-License-Identifier: GPL-2.0

//! Preparing a module's functions for ftrace, on arm64 with `CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS`.
//!
//! `ftrace_module_init` treats the code as if it were running: for each function it maps a page
//! twice, flushes the TLB twice and cleans the caches. Here the code is still writable and is
//! cleaned afterwards as a whole, so two stores do.

use crate::base::buffer::Buffer;
use crate::base::sort::sort;
use crate::kernel::{bindings, unexported};
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};
use kernel::page::PAGE_SIZE;
use kernel::prelude::*;
use kernel::sync::MutexGuard;

/// `mov x9, lr`, which saves the return address from the call of a tracer.
const SAVE_LINK: u32 = 0xaa1e_03e9;

/// The four NOPs that an entry of the table points to.
#[repr(C)]
struct Site {
    tracer: *const bindings::ftrace_ops,
    save_link: u32,
    call: u32,
}

/// # Invariants
///
/// It owns the `1 << order` pages of `records`, of which `index` are filled, and has no `next`.
struct Group(KBox<bindings::ftrace_page>);

impl Group {
    /// Disabled records for as many of the first `sites` as fill a block of pages, and the rest.
    fn new(sites: &[usize]) -> Option<(Self, &[usize])> {
        const PER_PAGE: usize = PAGE_SIZE / size_of::<bindings::dyn_ftrace>();
        let order = sites.len().div_ceil(PER_PAGE).checked_ilog2()?;
        let (own, rest) = sites.split_at_checked(sites.len().min(PER_PAGE << order))?;
        let page = bindings::ftrace_page {
            next: ptr::null_mut(),
            records: ptr::null_mut(),
            index: own.len() as c_int,
            order: order as c_int,
        };
        let mut page = KBox::new(page, GFP_KERNEL).ok()?;
        // SAFETY: It returns null if the order is too large.
        page.records = ptr::NonNull::new(unsafe { bindings::rsloader_zeroed_pages(order) })?
            .as_ptr()
            .cast();
        for (index, site) in own.iter().enumerate() {
            // SAFETY: The pages have room for these records, and zeroes are a valid one.
            let record = unsafe { &mut *page.records.add(index) };
            record.ip = site + core::mem::offset_of!(Site, call);
            record.flags = bindings::FTRACE_FL_DISABLED as usize;
        }
        Some((Self(page), rest))
    }

    /// Gives the records to ftrace, which frees them in `ftrace_release_mod`.
    fn append(self, _locked: &MutexGuard<'_, ()>) {
        let group = core::mem::ManuallyDrop::new(self);
        // SAFETY: The box is not used again. The counts are only statistics. The lock guards the end
        // of the list, whose last page has no `next`; who reads it without that sees a whole page.
        unsafe {
            let page = KBox::into_raw(ptr::read(&group.0));
            *unexported::ftrace_number_of_pages() += 1 << (*page).order;
            *unexported::ftrace_number_of_groups() += 1;
            *unexported::ftrace_update_tot_cnt() += (*page).index as usize;
            let last = unexported::ftrace_pages().replace(page);
            AtomicPtr::from_ptr(&raw mut (*last).next).store(page, Ordering::Release);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: It owns the pages, which ftrace has not been given.
        unsafe { bindings::free_pages(self.0.records.addr(), self.0.order as u32) };
    }
}

/// Does what `ftrace_module_init` does, or else nothing but to sort the table.
///
/// # Safety
///
/// `module` must be unformed, with checked sites and writable code, and not known to ftrace.
pub(in crate::kernel) unsafe fn prepare_sites(module: *mut bindings::module) -> Option<()> {
    // SAFETY: The module is valid, and these fields are constant.
    let (table, count) = unsafe { ((*module).ftrace_callsites, (*module).num_ftrace_callsites) };
    (count > 0 && table.is_aligned()).then_some(())?;
    // SAFETY: Nothing else uses the table, and nothing is protected yet.
    let table = unsafe { core::slice::from_raw_parts_mut(table, count as usize) };
    sort(table).ok()?;
    // A linker leaves 0 for a function that it dropped.
    let sites = table.get(table.partition_point(|&site| site == 0)..)?;

    let (mut groups, mut rest) = (Buffer::new(), sites);
    while !rest.is_empty() {
        let group;
        (group, rest) = Group::new(rest)?;
        groups.push(Some(group)).ok()?;
    }

    let held = unexported::ftrace_lock();
    // SAFETY: The lock guards both.
    let is_working = unsafe {
        unexported::ftrace_disabled().read_volatile() == 0
            && !unexported::ftrace_pages().read().is_null()
    };
    is_working.then_some(())?;
    for &site in sites {
        // SAFETY: The link has found these NOPs, aligned, in the module's code.
        let site = unsafe { &mut *ptr::with_exposed_provenance_mut::<Site>(site) };
        (site.tracer, site.save_link) = (unexported::ftrace_nop_ops(), SAVE_LINK);
    }
    let groups = groups.iter_mut().filter_map(Option::take);
    groups.for_each(|group| group.append(&held));
    Some(())
}
