// SPDX-License-Identifier: GPL-2.0

//! Reading the tables of exports: the kernel's own, and those of modules.

use super::{Entry, State};
use crate::base::prelude::*;
use crate::kernel::{bindings, offset_to_ptr, slice, unexported};
use crate::link::imports::{Export, Provider};
use crate::link::names::NameIndex;
use core::cmp::Ordering;
use kernel::prelude::{c_char, CStr};
use kernel::str::CStrExt;

/// A table of exports.
///
/// # Invariants
///
/// The entries are sorted by name, and their names and namespaces are strings that live for `'t`.
#[derive(Clone, Copy)]
pub(super) struct ExportTable<'t> {
    entries: &'t [bindings::kernel_symbol],
    flags: &'t [u8],
    crcs: &'t [u32],
}

/// The range of the [`prefix_of`] some names.
pub(super) type Prefixes = core::ops::RangeInclusive<u64>;

/// The first eight bytes of `name`, as a number that is ordered as names are.
pub(super) fn prefix_of(name: &[u8]) -> u64 {
    let padded = || core::array::from_fn(|at| name.get(at).copied().unwrap_or(0));
    u64::from_be_bytes(name.first_chunk().copied().unwrap_or_else(padded))
}

/// Where a self-relative `offset` points.
fn target(offset: &i32) -> *const c_char {
    // SAFETY: A reference is readable.
    unsafe { offset_to_ptr(offset) }
}

impl<'t> ExportTable<'t> {
    /// # Safety
    ///
    /// `module` must be a module whose tables are set and checked, and which lives for `'t`.
    pub(super) unsafe fn of(module: *const bindings::module) -> Self {
        // SAFETY: The caller keeps the module. Its three tables are constant and parallel.
        unsafe {
            let (count, crcs) = ((*module).num_syms as usize, (*module).crcs);
            let has_crcs = cfg!(CONFIG_MODVERSIONS) && !crcs.is_null();
            Self {
                entries: slice((*module).syms.cast(), count),
                flags: slice((*module).flagstab, count),
                crcs: slice(crcs, if has_crcs { count } else { 0 }),
            }
        }
    }

    /// The names, in order.
    pub(super) fn names(self) -> impl Iterator<Item = &'t [u8]> {
        self.entries.iter().map(Self::name)
    }

    /// The range of its names, unless it is empty.
    pub(super) fn prefixes(self) -> Option<Prefixes> {
        let (first, last) = (self.entries.first()?, self.entries.last()?);
        Some(prefix_of(Self::name(first))..=prefix_of(Self::name(last)))
    }

    /// The name of `entry`, which must be of such a table.
    fn name(entry: &bindings::kernel_symbol) -> &'t [u8] {
        // SAFETY: The name of an entry is a string that lives for `'t`.
        unsafe { CStr::from_char_ptr(target(&entry.name_offset)) }.to_bytes()
    }

    /// The position of the export called `name`.
    #[inline]
    pub(super) fn search(self, name: &[u8]) -> Option<usize> {
        self.entries
            .binary_search_by(|entry| Self::compare(entry, name))
            .ok()
    }

    /// The export at `position`.
    pub(super) fn get(self, position: usize, provider: Option<Provider<'t>>) -> Option<Export<'t>> {
        let entry = self.entries.get(position)?;
        Some(Export {
            address: target(&entry.value_offset).addr() as u64,
            is_gpl_only: u32::from(*self.flags.get(position)?) & bindings::KSYM_FLAG_GPL_ONLY != 0,
            namespace: match entry.namespace_offset {
                0 => b"",
                // SAFETY: A namespace that is there is a string that lives for `'t`.
                _ => unsafe { CStr::from_char_ptr(target(&entry.namespace_offset)) }.to_bytes(),
            },
            crc: self.crcs.get(position).copied(),
            provider,
        })
    }

    /// Compares the name of `entry`, which must be of such a table, without measuring it first.
    #[inline]
    fn compare(entry: &bindings::kernel_symbol, name: &[u8]) -> Ordering {
        let mut next = target(&entry.name_offset);
        for &wanted in name {
            // SAFETY: The name is a string, and no byte before this one was the NUL.
            match unsafe { next.read() } {
                0 => return Ordering::Less,
                byte if byte != wanted => return byte.cmp(&wanted),
                _ => next = next.wrapping_add(1),
            }
        }
        // SAFETY: No byte before this one was the NUL either.
        unsafe { next.read() }.cmp(&0)
    }
}

impl<'l> Entry<'l> {
    pub(super) fn exports(self) -> Option<ExportTable<'l>> {
        // SAFETY: The locked list keeps the module, whose tables are complete once it is formed.
        (self.state() != State::Unformed).then(|| unsafe { ExportTable::of(self.as_ptr()) })
    }

    /// Its export called `name`.
    #[inline]
    #[doc(alias = "find_exported_symbol_in_section")]
    pub(crate) fn find(self, name: &[u8]) -> Option<Export<'l>> {
        let table = self.exports()?;
        table.get(table.search(name)?, Some(self.as_provider()))
    }
}

/// The kernel's own exports, which nearly all imports are, indexed by a hash of their names.
pub(in crate::kernel) struct KernelExports {
    pub(super) table: ExportTable<'static>,
    index: NameIndex,
}

impl KernelExports {
    /// What is unexported must be bound.
    pub(in crate::kernel) fn new() -> Result<Self> {
        let (start, stop) = (
            unexported::__start___ksymtab(),
            unexported::__stop___ksymtab(),
        );
        let count = (stop.addr() - start.addr()) / size_of::<bindings::kernel_symbol>();
        // SAFETY: The linker makes the three tables constant, sorted and parallel.
        let table = unsafe {
            ExportTable {
                entries: slice(start, count),
                flags: slice(unexported::__start___kflagstab(), count),
                #[cfg(CONFIG_MODVERSIONS)]
                crcs: slice(unexported::__start___kcrctab(), count),
                #[cfg(not(CONFIG_MODVERSIONS))]
                crcs: &[],
            }
        };
        let index = NameIndex::new(count, table.names().zip(0..))?;
        Ok(Self { table, index })
    }

    /// The export called `name`.
    pub(super) fn find(&self, name: &[u8]) -> Option<Export<'static>> {
        let mut positions = self
            .index
            .candidates(name)
            .map(|position| position as usize);
        let position = positions.find(|&position| {
            let entry = self.table.entries.get(position);
            entry.is_some_and(|entry| ExportTable::compare(entry, name).is_eq())
        })?;
        self.table.get(position, None)
    }
}
