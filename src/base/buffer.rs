// SPDX-License-Identifier: GPL-2.0

//! A vector whose growth can fail: `KVVec` in the kernel, `Vec` on the host.

use crate::base::fault::{Fault, Result};
use core::ops::{Deref, DerefMut};

#[cfg(MODULE)]
mod storage {
    use kernel::alloc::flags::{__GFP_NOWARN, GFP_KERNEL};
    pub use kernel::alloc::KBox as Box;
    pub(super) use kernel::alloc::KVVec as Vec;

    pub(super) fn boxed<T>(value: T) -> Option<Box<T>> {
        Box::new(value, GFP_KERNEL).ok()
    }

    pub(super) fn reserve<T>(items: &mut Vec<T>, more: usize) -> bool {
        items.reserve(more, GFP_KERNEL | __GFP_NOWARN).is_ok()
    }

    pub(super) fn push_reserved<T>(items: &mut Vec<T>, item: T) -> bool {
        items.push_within_capacity(item).is_ok()
    }

    pub(super) fn append_reserved<T: Clone>(items: &mut Vec<T>, more: &[T]) -> bool {
        items.extend_from_slice(more, GFP_KERNEL).is_ok()
    }

    pub(super) fn resize_reserved<T: Clone>(items: &mut Vec<T>, len: usize, item: T) -> bool {
        items.resize(len, item, GFP_KERNEL).is_ok()
    }
}

#[cfg(not(MODULE))]
mod storage {
    pub use alloc::boxed::Box;
    pub(super) use alloc::vec::Vec;

    pub(super) fn boxed<T>(value: T) -> Option<Box<T>> {
        Some(Box::new(value))
    }

    pub(super) fn reserve<T>(items: &mut Vec<T>, more: usize) -> bool {
        items.try_reserve(more).is_ok()
    }

    pub(super) fn push_reserved<T>(items: &mut Vec<T>, item: T) -> bool {
        items.push(item);
        true
    }

    pub(super) fn append_reserved<T: Clone>(items: &mut Vec<T>, more: &[T]) -> bool {
        items.extend_from_slice(more);
        true
    }

    pub(super) fn resize_reserved<T: Clone>(items: &mut Vec<T>, len: usize, item: T) -> bool {
        items.resize(len, item);
        true
    }
}

pub use storage::Box;

/// What `make` returns, on the heap. The kernel's stack is small, and only this frame holds it there.
#[inline(never)]
pub fn boxed<T>(make: impl FnOnce() -> Result<T>) -> Result<Box<T>> {
    storage::boxed(make()?).ok_or_else(Fault::out_of_memory)
}

/// The fewest items that a buffer makes room for, which spares short ones from growing at all.
const FIRST_CAPACITY: usize = 16;

/// A growable slice that reports a lack of memory as a fault.
pub struct Buffer<T>(storage::Vec<T>);

impl<T> Buffer<T> {
    /// An empty buffer, which holds no memory.
    pub const fn new() -> Self {
        Self(storage::Vec::new())
    }

    /// An empty buffer with room for `capacity` items.
    pub fn with_capacity(capacity: usize) -> Result<Self> {
        let mut buffer = Self::new();
        buffer.reserve(capacity)?;
        Ok(buffer)
    }

    /// A buffer of all the `items`.
    pub fn collect(items: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut buffer = Self::new();
        buffer.extend(items)?;
        Ok(buffer)
    }

    /// Appends one item.
    #[inline]
    pub fn push(&mut self, item: T) -> Result {
        if self.0.len() == self.0.capacity() {
            self.reserve(FIRST_CAPACITY)?;
        }
        fitted(storage::push_reserved(&mut self.0, item))
    }

    /// Appends all the `items`.
    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) -> Result {
        let mut items = items.into_iter();
        self.reserve(items.size_hint().0)?;
        items.try_for_each(|item| self.push(item))
    }

    /// Drops the items from `len` on.
    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// Drops the items that are not `wanted`.
    pub fn retain(&mut self, wanted: impl Fn(&T) -> bool) {
        self.0.retain(|item| wanted(item));
    }

    fn reserve(&mut self, more: usize) -> Result {
        fitted(storage::reserve(&mut self.0, more))
    }
}

impl<T: Clone> Buffer<T> {
    /// A buffer of `len` copies of `item`.
    pub fn filled(item: T, len: usize) -> Result<Self> {
        let mut buffer = Self::with_capacity(len)?;
        fitted(storage::resize_reserved(&mut buffer.0, len, item))?;
        Ok(buffer)
    }

    /// A buffer that is a copy of `items`.
    pub fn copied(items: &[T]) -> Result<Self> {
        let mut buffer = Self::new();
        buffer.extend_from_slice(items)?;
        Ok(buffer)
    }

    /// Appends a copy of `items`.
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result {
        self.reserve(items.len())?;
        fitted(storage::append_reserved(&mut self.0, items))
    }
}

impl Buffer<u8> {
    /// A copy of `text`, and a NUL.
    pub fn c_string(text: &[u8]) -> Result<Self> {
        Self::collect(text.iter().copied().chain([0]))
    }
}

impl core::fmt::Write for Buffer<u8> {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        let written = self.extend_from_slice(text.as_bytes());
        written.map_err(|_| core::fmt::Error)
    }
}

#[inline]
fn fitted(did_fit: bool) -> Result {
    did_fit.then_some(()).ok_or_else(Fault::out_of_memory)
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}
