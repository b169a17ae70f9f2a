// SPDX-License-Identifier: GPL-2.0

//! The system's allocator, except that a lack of memory is an ordinary failure and no abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

#[global_allocator]
static ALLOCATOR: Exiting = Exiting;

struct Exiting;

fn or_exit(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        let _ = std::io::stderr().write_all(b"rsloader: out of memory; is `ulimit -v` set?\n");
        std::process::exit(1);
    }
    memory
}

// SAFETY: Each method returns what `System`'s does, or not at all, and none unwinds.
unsafe impl GlobalAlloc for Exiting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller passes a layout whose size is not zero.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller passes a layout whose size is not zero.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: The memory came from `System` with this layout, and the caller's size is valid.
        or_exit(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: The memory came from `System` with this layout.
        unsafe { System.dealloc(memory, layout) }
    }
}
