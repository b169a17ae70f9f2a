// SPDX-License-Identifier: GPL-2.0

//! The memory of a shared object, whose areas must keep their distances.
//!
//! The kernel frees each area on its own, so each is an allocation of its own, at an address of our
//! choice. A window that is free is found by reserving it, and must be given up before it can be
//! filled. If someone else takes a part of it in between, the search starts again.

use super::memory::{Allocation, AREAS};
use crate::base::prelude::*;
use crate::kernel::{bindings, unexported, Kernel};
use crate::link::image::PerArea;
use crate::link::layout::Frame;
use kernel::page::PAGE_SIZE;

/// The room that each attempt leaves below its window, in MiB. Others take the lowest free
/// address, so that is where they land.
const SLACK: [usize; 8] = [0, 4, 4, 16, 16, 16, 64, 64];

/// Allocates areas of these `sizes` as `frame` places them. They are writable and not executable.
#[inline(never)]
pub(super) fn allocate(
    kernel: &Kernel,
    frame: &Frame,
    sizes: &PerArea<usize>,
) -> Result<PerArea<Allocation>> {
    ensure!(
        PAGE_SIZE == Frame::PAGE,
        NEEDS_RELOCATABLE,
        "a shared object is laid out in pages of {} bytes, and the kernel's have {PAGE_SIZE}",
        Frame::PAGE
    );
    // Otherwise each area would have a tag of its own in its address, or no shadow.
    ensure!(
        !cfg!(CONFIG_KASAN) || cfg!(all(CONFIG_KASAN_GENERIC, CONFIG_KASAN_VMALLOC)),
        NEEDS_RELOCATABLE,
        "a shared object goes with KASAN only if that is generic, with CONFIG_KASAN_VMALLOC"
    );
    // Two of these searches at once would keep choosing the same window.
    let _alone = kernel.modules();
    let windows = SLACK.into_iter();
    let mut bases = windows.map_while(|slack| find(slack << 20, frame.extent()));
    bases
        .find_map(|base| fill(base, frame, sizes))
        .ok_or_else(|| {
            fault!(
            MODULE_AREA_FULL,
            "the shared object spans {} bytes, for which there is no memory, or no room in one \
             piece in the module area of {} MiB",
            frame.extent(),
            bindings::RSLOADER_MODULE_AREA_SIZE >> 20
        )
        })
}

/// The address of `size` bytes that were free just now, as were `slack` bytes below them.
fn find(slack: usize, size: usize) -> Option<usize> {
    // SAFETY: It reserves addresses and maps nothing. The reservation is ours until it is freed.
    unsafe {
        let reservation = unexported::execmem_vmap(slack + size);
        (!reservation.is_null()).then(|| bindings::rsloader_release_area(reservation) + slack)
    }
}

/// Allocates all areas from `base` on, or none.
fn fill(base: usize, frame: &Frame, sizes: &PerArea<usize>) -> Option<PerArea<Allocation>> {
    let mut areas = PerArea::<Allocation>::default();
    let is_complete = AREAS.into_iter().all(|area| {
        let Some(origin) = frame.origin(area) else {
            return true;
        };
        let allocation = allocate_at(base + origin, sizes[area].next_multiple_of(PAGE_SIZE));
        allocation
            .map(|allocation| areas[area] = allocation)
            .is_some()
    });
    if !is_complete {
        for area in areas.0 {
            // SAFETY: It is null, or was just allocated and is known to no one else.
            unsafe { bindings::vfree(area.start()) };
        }
    }
    is_complete.then_some(areas)
}

/// What `execmem_alloc` does for a module's data, in a range that has room at one address only.
fn allocate_at(address: usize, size: usize) -> Option<Allocation> {
    // SAFETY: It fails if the range, with the guard page that it adds, is not free. Before that it
    // reclaims the addresses that were freed lazily, as our reservation was.
    let start = unsafe {
        unexported::__vmalloc_node_range_noprof(
            size,
            PAGE_SIZE,
            address,
            address + size + PAGE_SIZE,
            bindings::GFP_KERNEL | bindings::__GFP_NOWARN,
            bindings::rsloader_data_protection(),
            bindings::VM_FLUSH_RESET_PERMS as usize,
            bindings::NUMA_NO_NODE,
            core::ptr::null(),
        )
    };
    // SAFETY: It was just allocated.
    (!start.is_null()).then(|| unsafe { Allocation::new(start, size, false) })
}
