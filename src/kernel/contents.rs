// SPDX-License-Identifier: GPL-2.0

//! Memory for whole files, and the cap on how much of it callers can make rsloader hold.

use super::caller::should_stop;
use super::{bindings, worker};
use crate::base::buffer::Buffer;
use crate::base::fault::{ensure, Fault, Result};
use crate::base::limits::MAX_IMAGE;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use kernel::page::PAGE_SIZE;

/// The sum of all [`Charge`]s.
static CHARGED: AtomicUsize = AtomicUsize::new(0);

/// Growth by less than this is not worth a look at the machine's free memory.
pub(super) const NOTICEABLE: usize = 1 << 20;

/// So many pages are worth handing to another CPU, just to clear them.
const SHARE: usize = 256;

/// The bytes that something of this `size` may still take. Taking the last pages would make the
/// next allocation of any process call the OOM killer, so the larger it is, the more it leaves to
/// others.
pub(super) fn spare_memory(size: usize) -> usize {
    // SAFETY: It only reads counters.
    let available = usize::try_from(unsafe { bindings::si_mem_available() }).unwrap_or(0);
    let reserve = size
        .saturating_mul(2)
        .min(total_memory() / 8)
        .min(256 << 20);
    (available * PAGE_SIZE).saturating_sub(reserve)
}

fn total_memory() -> usize {
    // SAFETY: It only reads a counter.
    PAGE_SIZE * unsafe { bindings::rsloader_total_pages() }
}

/// One file's share of the cap, which is half of the machine's memory.
#[derive(Default)]
pub(super) struct Charge(usize);

impl Charge {
    /// Adds `more` bytes, which are about to be allocated.
    pub(super) fn add(&mut self, more: usize) -> Result {
        ensure!(
            self.0.saturating_add(more) <= MAX_IMAGE.next_multiple_of(PAGE_SIZE),
            TOO_LARGE,
            "the file has more than the limit of {MAX_IMAGE} bytes"
        );
        self.0 += more;
        let total = CHARGED.fetch_add(more, Ordering::Relaxed) + more;
        let cap = total_memory() / 2;
        ensure!(
            total <= cap,
            OUT_OF_MEMORY,
            "with {} bytes for this file, uploads and unpacked images would hold more than the \
             limit of {cap}, which is half of all memory",
            self.0
        );
        if self.0 / NOTICEABLE != (self.0 - more) / NOTICEABLE {
            let spare = spare_memory(self.0);
            ensure!(
                more <= spare,
                OUT_OF_MEMORY,
                "the file needs at least {} bytes, and the machine can spare {}",
                self.0,
                self.0 - more + spare
            );
        }
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        CHARGED.fetch_sub(self.0, Ordering::Relaxed);
    }
}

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
        worker::on_all_cpus(&mut shares, |share| {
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
        ensure!(
            !should_stop(),
            INTERRUPTED,
            "the loading process was killed"
        );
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
        // SAFETY: By the invariant.
        unsafe { core::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Contents {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: By the invariant.
        unsafe { core::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        let start = self.start.as_ptr().cast();
        match self.backing {
            // SAFETY: By the invariant.
            Backing::Mapped { .. } => unsafe { bindings::vunmap(start) },
            // SAFETY: By the invariant.
            Backing::Vmalloc { .. } => unsafe { bindings::vfree(start) },
        }
    }
}
