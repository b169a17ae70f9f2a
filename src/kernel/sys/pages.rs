// SPDX-License-Identifier: GPL-2.0

//! Memory for whole files.

use super::task::{checkpoint, should_stop};
use super::workqueue;
use crate::base::budget;
use crate::base::prelude::*;
use crate::kernel::bindings;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering};
use kernel::page::PAGE_SIZE;

/// So many pages are worth handing to another CPU, just to clear them.
const SHARE: usize = 256;

/// The machine that rsloader runs on.
#[derive(Default)]
pub(in crate::kernel) struct Machine;

impl budget::Machine for Machine {
    fn total() -> usize {
        // SAFETY: It only reads a counter.
        PAGE_SIZE * unsafe { bindings::rsloader_total_pages() }
    }

    fn available() -> usize {
        // SAFETY: It only reads counters.
        PAGE_SIZE * usize::try_from(unsafe { bindings::si_mem_available() }).unwrap_or(0)
    }
}

pub(super) type Charge = budget::Charge<Machine>;

/// # Invariants
///
/// It is null, or owns a page that was zeroed.
#[repr(transparent)]
struct Page(*mut bindings::page);

// SAFETY: A page belongs to no task.
unsafe impl Send for Page {}

impl Page {
    const NONE: Self = Self(core::ptr::null_mut());

    fn new() -> Result<Self> {
        // SAFETY: The flags are valid in process context.
        let page = Self(unsafe { bindings::alloc_pages(bindings::RSLOADER_GFP_BULK, 0) });
        (!page.0.is_null())
            .then_some(page)
            .ok_or_else(Fault::out_of_memory)
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: The page is ours.
            unsafe { bindings::__free_pages(self.0, 0) };
        }
    }
}

/// Bytes that arrive piece by piece. They are gathered in pages, so growing never copies them.
///
/// # Invariants
///
/// `len` bytes fit in the `pages`. None of those is null, unless [`Contents::zeroed`] is at work.
#[derive(Default)]
pub(crate) struct Pages {
    pages: Buffer<Page>,
    len: usize,
    charge: Charge,
}

impl Pages {
    /// The number of bytes so far.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The bytes so far that are in the first page.
    pub(crate) fn beginning(&mut self) -> &[u8] {
        let len = self.len.min(PAGE_SIZE);
        self.page(0).get(..len).unwrap_or_default()
    }

    /// Offers room to `write`, and keeps as many bytes of it as that says it wrote.
    pub(crate) fn append(
        &mut self,
        write: impl FnOnce(&mut [u8]) -> Result<usize>,
    ) -> Result<usize> {
        if self.len == self.pages.len() * PAGE_SIZE {
            self.grow()?;
        }
        let (page, used) = (self.len / PAGE_SIZE, self.len % PAGE_SIZE);
        let room = self.page(page).get_mut(used..).unwrap_or_default();
        let written = write(room)?.min(room.len());
        self.len += written;
        Ok(written)
    }

    /// Forgets the bytes from `len` on.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// The bytes as one slice.
    pub(crate) fn into_contents(mut self) -> Result<Contents> {
        if self.pages.is_empty() {
            self.grow()?;
        }
        let count = self.pages.len() as u32;
        // SAFETY: The pages are valid, and outlive the mapping, which `Contents` undoes first.
        let start = unsafe { bindings::rsloader_map_pages(self.pages.as_mut_ptr().cast(), count) };
        Ok(Contents {
            start: NonNull::new(start.cast()).ok_or_else(Fault::out_of_memory)?,
            len: self.len,
            backing: Backing::Mapped { _pages: self },
        })
    }

    fn page(&mut self, index: usize) -> &mut [u8] {
        self.pages.get(index).map_or(&mut [], |page| {
            // SAFETY: The page is ours and initialised, and a 64-bit kernel keeps it mapped.
            unsafe {
                core::slice::from_raw_parts_mut(
                    bindings::rsloader_page_address(page.0).cast(),
                    PAGE_SIZE,
                )
            }
        })
    }

    fn grow(&mut self) -> Result {
        self.charge.add(PAGE_SIZE)?;
        self.pages.push(Page::new()?)
    }
}

enum Backing {
    Mapped { _pages: Pages },
    Vmalloc { _charge: Charge },
}

/// The bytes of a file.
///
/// # Invariants
///
/// It owns the `len` initialised bytes at `start`, which came from `vmap` or `vmalloc` as `backing`
/// says.
pub(crate) struct Contents {
    start: NonNull<u8>,
    len: usize,
    backing: Backing,
}

impl Contents {
    /// `len` zeroes. Clearing their pages takes long enough to be shared among the CPUs.
    pub(crate) fn zeroed(len: usize) -> Result<Self> {
        let (mut all, count) = (Pages::default(), len.div_ceil(PAGE_SIZE));
        all.charge.add(len)?;
        all.pages = Buffer::collect((0..count).map(|_| Page::NONE))?;
        let mut shares = Buffer::collect(all.pages.chunks_mut(SHARE))?;
        let is_over = AtomicBool::new(false);
        workqueue::on_all_cpus(&mut shares, |share| {
            let mut fill = || {
                share
                    .iter_mut()
                    .all(|slot| Page::new().map(|page| *slot = page).is_ok())
            };
            if is_over.load(Ordering::Relaxed) || should_stop() || !fill() {
                is_over.store(true, Ordering::Relaxed);
            }
        })?;
        drop(shares);
        checkpoint()?;
        if is_over.into_inner() {
            return Err(Fault::out_of_memory());
        }
        all.len = len;
        all.into_contents()
    }

    /// Forgets the bytes from `len` on.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// # Safety
    ///
    /// `start` must be from `vmalloc`, have `len` initialised bytes, and be no one else's.
    pub(super) unsafe fn from_vmalloc(start: NonNull<u8>, len: usize, charge: Charge) -> Self {
        Self {
            start,
            len,
            backing: Backing::Vmalloc { _charge: charge },
        }
    }
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: It owns these bytes, which are initialised.
        unsafe { core::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Contents {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: It owns these bytes, which are initialised, and is borrowed mutably.
        unsafe { core::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        let start = self.start.as_ptr().cast();
        match self.backing {
            // SAFETY: The mapping is ours, and from `vmap`.
            Backing::Mapped { .. } => unsafe { bindings::vunmap(start) },
            // SAFETY: The buffer is ours, and from `vmalloc`.
            Backing::Vmalloc { .. } => unsafe { bindings::vfree(start) },
        }
    }
}
