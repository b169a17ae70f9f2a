// SPDX-License-Identifier: GPL-2.0

//! The modules that a client has open, and what it takes from them.

use super::Client;
use crate::base::prelude::*;
use crate::kernel::module::{Entry, ModuleList, ModuleMutex, ModuleUse};
use crate::kernel::{bindings, string};
use crate::link::policy::Importer;
use kernel::prelude::{c_void, GFP_KERNEL};

pub(super) struct Opened {
    /// The id of the module.
    handle: usize,
    held: ModuleUse,
    count: usize,
}

/// An export that a client may use. Only [`Client::take`] makes one, so its address is real.
pub(crate) struct Symbol(pub(super) *mut c_void);

impl Client {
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
        opened.reserve(1, GFP_KERNEL)?;
        // SAFETY: `close_all` ends the use before the client's module is freed.
        let held = unsafe { ModuleUse::new(self.module, entry) }?;
        let open = held.map(|held| Opened {
            handle,
            held,
            count: 1,
        });
        Ok(open
            .and_then(|open| opened.push_within_capacity(open).ok())
            .map(|()| handle))
    }

    /// The module that it has open as `handle`.
    pub(crate) fn opened<'l>(&self, handle: usize, list: &'l ModuleList<'_>) -> Option<Entry<'l>> {
        let opened = self.opened.lock();
        let is_open = opened.iter().flatten().any(|open| open.handle == handle);
        list.with_id(handle).filter(|_| is_open)
    }

    /// Undoes one [`Self::open`], unless there was none.
    pub(super) fn close(&self, handle: usize) -> Option<()> {
        let (locked, mut opened) = (ModuleMutex::lock(), self.opened.lock());
        let opened = Option::as_mut(&mut opened)?;
        let (at, open) = (0..)
            .zip(opened.iter_mut())
            .find(|(_, open)| open.handle == handle)?;
        open.count -= 1;
        if open.count == 0 {
            opened.remove(at).ok()?.held.end(&locked);
        }
        Some(())
    }

    /// Closes all, for good.
    pub(super) fn close_all(&self) {
        let locked = ModuleMutex::lock();
        let opened = self.opened.lock().take().into_iter().flatten();
        opened.for_each(|open| open.held.end(&locked));
    }

    /// Whether it carries the proprietary taint.
    pub(crate) fn is_proprietary(&self) -> bool {
        self.module().has_taint(bindings::TAINT_PROPRIETARY_MODULE)
    }

    /// Marks it as a user of what is GPL-only, and returns whether it may be one.
    pub(super) fn use_gpl_only(&self) -> bool {
        let (_locked, may) = (ModuleMutex::lock(), !self.is_proprietary());
        // SAFETY: The module outlasts the client, and the lock guards the field.
        unsafe { (*self.module).using_gplonly_symbols |= may };
        may
    }

    /// Takes the export `name` of `provider`, if that has one, under the rules of an import.
    pub(crate) fn take(&self, provider: Entry<'_>, name: &[u8]) -> Result<Option<Symbol>> {
        let Some(export) = provider.find(name) else {
            return Ok(None);
        };
        // SAFETY: The string is null or lasts for as long as anything is open. An entry shows that
        // the list is locked, which guards the flag.
        let (namespaces, uses_gpl_only) = unsafe {
            let namespaces = string((*self.module).imported_namespaces);
            (namespaces, &mut (*self.module).using_gplonly_symbols)
        };
        let importer = Importer {
            name: self.name.as_bytes(),
            namespaces: namespaces.to_bytes(),
            is_proprietary: self.is_proprietary(),
            uses_gpl_only: *uses_gpl_only,
        };
        importer.may_take(name, &export)?;
        *uses_gpl_only |= export.is_gpl_only;
        if export.is_proprietary() {
            self.module().add_taint(bindings::TAINT_PROPRIETARY_MODULE);
        }
        Ok(Some(Symbol(export.address as *mut c_void)))
    }
}
