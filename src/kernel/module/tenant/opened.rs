// SPDX-License-Identifier: GPL-2.0

//! The modules that a tenant has open, and what it takes from them.

use super::Tenant;
use crate::base::fault::{Fault, Result};
use crate::kernel::bindings;
use crate::kernel::module::providers::{begin_use, end_use};
use crate::kernel::module_list::{has_taint, lock_modules, Entry, ModuleList};
use crate::link::imports::Export;
use crate::link::policy::Importer;
use kernel::prelude::{CStr, GFP_KERNEL};
use kernel::str::CStrExt;

/// # Invariants
///
/// `link` is from [`begin_use`], for the module whose id is `handle`.
pub(super) struct Opened {
    handle: usize,
    link: *mut bindings::module_use,
    count: usize,
}

// SAFETY: Any task that holds `module_mutex` may end a use.
unsafe impl Send for Opened {}

impl Tenant {
    /// Opens the module of `entry` once more if both are live, and returns its handle.
    pub(crate) fn open(&self, entry: Entry<'_>) -> Result<Option<usize>> {
        let (handle, mut opened) = (entry.id(), self.opened.lock());
        let Some(opened) = &mut *opened else {
            return Ok(None);
        };
        if let Some(open) = opened.iter_mut().find(|open| open.handle == handle) {
            open.count = open.count.saturating_add(1);
            return Ok(Some(handle));
        }
        // SAFETY: By the invariant, and `close_all` is called before the tenant is dropped.
        let Some(link) = (unsafe { begin_use(self.module, entry) })? else {
            return Ok(None);
        };
        let open = Opened {
            handle,
            link,
            count: 1,
        };
        opened.push(open, GFP_KERNEL).map_err(|_| {
            // SAFETY: An entry shows that the list is locked, and nothing else has the link.
            unsafe { end_use(link) };
            Fault::out_of_memory()
        })?;
        Ok(Some(handle))
    }

    /// The module that it has open as `handle`.
    pub(crate) fn opened<'l>(&self, handle: usize, list: &'l ModuleList<'_>) -> Option<Entry<'l>> {
        let is_open = self
            .opened
            .lock()
            .iter()
            .flatten()
            .any(|open| open.handle == handle);
        list.with_id(handle).filter(|_| is_open)
    }

    /// Undoes one [`Self::open`], and returns whether there was one.
    pub(super) fn close(&self, handle: usize) -> bool {
        let (_list, mut opened) = (lock_modules(), self.opened.lock());
        let Some(opened) = &mut *opened else {
            return false;
        };
        let Some(open) = opened.iter_mut().find(|open| open.handle == handle) else {
            return false;
        };
        open.count -= 1;
        if open.count == 0 {
            // SAFETY: The list is locked, and the link is forgotten next.
            unsafe { end_use(open.link) };
            opened.retain(|open| open.count > 0);
        }
        true
    }

    /// Closes all, for good.
    pub(super) fn close_all(&self) {
        let _list = lock_modules();
        for open in self.opened.lock().take().into_iter().flatten() {
            // SAFETY: The list is locked, and the link is taken out of the vector.
            unsafe { end_use(open.link) };
        }
    }

    /// Whether it carries the proprietary taint.
    pub(crate) fn is_proprietary(&self) -> bool {
        // SAFETY: By the invariant.
        unsafe { has_taint(self.module, bindings::TAINT_PROPRIETARY_MODULE) }
    }

    /// Marks it as a user of what is GPL-only, and returns whether it may be one.
    pub(super) fn use_gpl_only(&self) -> bool {
        let (_list, may) = (lock_modules(), !self.is_proprietary());
        // SAFETY: By the invariant, and the lock of the list guards the field.
        unsafe { (*self.module).using_gplonly_symbols |= may };
        may
    }

    /// Takes `export`, which is called `name`, under the rules of an import and with its marks.
    pub(crate) fn take(&self, name: &[u8], export: &Export<'_>, _: &ModuleList<'_>) -> Result {
        let module = self.module;
        // SAFETY: By the invariant. The string is null or lasts for as long as anything is open, and
        // the lock of the list guards `using_gplonly_symbols`.
        unsafe {
            let namespaces = (*module).imported_namespaces;
            let namespaces = (!namespaces.is_null()).then(|| CStr::from_char_ptr(namespaces));
            let importer = Importer {
                name: self.name.as_bytes(),
                namespaces: namespaces.unwrap_or_default().to_bytes(),
                is_proprietary: self.is_proprietary(),
                uses_gpl_only: (*module).using_gplonly_symbols,
            };
            importer.may_take(name, export)?;
            (*module).using_gplonly_symbols |= export.is_gpl_only;
            if export.is_proprietary() {
                let flag = bindings::TAINT_PROPRIETARY_MODULE as usize;
                bindings::set_bit(flag, &raw mut (*module).taints);
            }
        }
        Ok(())
    }
}
