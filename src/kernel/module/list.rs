// SPDX-License-Identifier: GPL-2.0

//! The kernel's list of modules, under `module_mutex`.

use super::exports::{prefix_of, ExportTable, Prefixes};
use super::Entry;
use crate::base::prelude::*;
use crate::kernel::{bindings, unexported, Kernel};
use crate::link::imports::{Definition, Export, Exports};
use crate::link::object::Name;
use core::cell::OnceCell;
use core::ptr;
use kernel::prelude::{c_long, c_void, Result, ERESTARTSYS, ETIMEDOUT};
use kernel::str::CStrExt;
use kernel::sync::MutexGuard;

/// What ends a wait for another load.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Wait {
    /// A fatal signal. This is for a call that cannot be restarted, as `close` cannot.
    #[default]
    Killable,
    /// Any signal.
    Interruptible,
    /// A fatal signal, or [`Self::SECONDS`].
    Limited,
}

impl Wait {
    /// How long the stock loader waits for a provider's init.
    pub(crate) const SECONDS: u32 = 30;
}

/// Proof that the current task holds `module_mutex`.
pub(crate) struct ModuleMutex {
    _guard: MutexGuard<'static, ()>,
}

impl ModuleMutex {
    pub(in crate::kernel) fn lock() -> Self {
        let _guard = unexported::module_mutex();
        Self { _guard }
    }
}

/// The links of a list, without its `head`.
///
/// # Safety
///
/// The list must be valid and constant while the iterator is used.
pub(super) unsafe fn links(
    head: *mut bindings::list_head,
) -> impl Iterator<Item = *mut bindings::list_head> {
    // SAFETY: Each link is the head or comes from the list, which the caller keeps valid.
    let after = move |link: &*mut bindings::list_head| Some(unsafe { (**link).next });
    core::iter::successors(after(&head), after).take_while(move |&link| link != head)
}

/// A module that exports something, and the range of its names.
type Exporter = (Prefixes, *mut bindings::module);

/// The list, locked.
pub(crate) struct ModuleList<'k> {
    kernel: &'k Kernel,
    /// The modules that export anything, gathered at the first need. A module's exports mostly
    /// share a prefix, so their range rules out nearly every module for a name.
    exporters: OnceCell<Option<Buffer<Exporter>>>,
    pub(in crate::kernel) locked: ModuleMutex,
}

impl Kernel {
    /// Locks the list of modules.
    pub(crate) fn modules(&self) -> ModuleList<'_> {
        ModuleList {
            kernel: self,
            exporters: OnceCell::new(),
            locked: ModuleMutex::lock(),
        }
    }

    /// Has those who [wait for modules](Self::wait_for_modules) look again.
    pub(super) fn wake_waiters(&self) {
        // SAFETY: The queue is static.
        unsafe { bindings::rsloader_wake_up_all(unexported::module_wq()) };
    }

    /// Has `kernel.modprobe` load the module `name`, and waits. Only the list shows if it did.
    pub(crate) fn request_module(&self, name: Name) {
        // SAFETY: The argument matches the format.
        unsafe {
            bindings::__request_module(true, c"%s".as_char_ptr(), name.as_c_str().as_char_ptr())
        };
    }

    /// Sleeps until `is_over`, which is asked whenever a load or unload ends. It fails with
    /// `ERESTARTSYS` for a signal, and with `ETIMEDOUT` if the `wait` is limited.
    pub(crate) fn wait_for_modules(
        &self,
        wait: Wait,
        is_over: impl Fn(&ModuleList<'_>) -> bool,
    ) -> Result {
        /// # Safety
        ///
        /// `condition` must point to a `&dyn Fn() -> bool`.
        unsafe extern "C" fn ask(condition: *mut c_void) -> bool {
            // SAFETY: The caller passes such a pointer.
            (unsafe { *condition.cast::<&dyn Fn() -> bool>() })()
        }

        let mut condition: &dyn Fn() -> bool = &|| is_over(&self.modules());
        let condition = ptr::from_mut(&mut condition).cast();
        let timeout = match wait {
            Wait::Limited => kernel::time::msecs_to_jiffies(Wait::SECONDS * 1000) as c_long,
            _ => kernel::task::MAX_SCHEDULE_TIMEOUT,
        };
        let interruptible = wait == Wait::Interruptible;
        // SAFETY: The queue is static, and `condition` outlives the call, which gives it to `ask`.
        match unsafe {
            bindings::rsloader_wait(
                unexported::module_wq(),
                Some(ask),
                condition,
                interruptible,
                timeout,
            )
        } {
            1.. => Ok(()),
            0 => Err(ETIMEDOUT),
            _ => Err(ERESTARTSYS),
        }
    }
}

impl ModuleList<'_> {
    /// The module called `name`, in whatever state.
    #[doc(alias = "find_module_all")]
    pub(crate) fn named(&self, name: &[u8]) -> Option<Entry<'_>> {
        self.entries().find(|entry| entry.is_called(name))
    }

    /// The module that [`Exports::find`] gave this `id`, if it is still there.
    pub(crate) fn with_id(&self, id: usize) -> Option<Entry<'_>> {
        self.entries().find(|entry| entry.id() == id)
    }

    /// All the modules, the latest first.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        // SAFETY: The list is locked, and each of its links is the `list` of a module.
        unsafe {
            links(unexported::modules())
                .map(|link| Entry::from_raw(kernel::container_of!(link, bindings::module, list)))
        }
    }

    fn exporters(&self) -> Option<&[Exporter]> {
        let ranges = self
            .entries()
            .filter_map(|e| Some((e.exports()?.prefixes()?, e.as_ptr())));
        self.exporters
            .get_or_init(|| Buffer::collect(ranges).ok())
            .as_deref()
    }
}

impl Exports for ModuleList<'_> {
    fn find(&self, name: &[u8]) -> Option<Export<'_>> {
        if let Some(export) = self.kernel.exports.find(name) {
            return Some(export);
        }
        let Some(exporters) = self.exporters() else {
            return self.entries().find_map(|entry| entry.find(name));
        };
        let prefix = prefix_of(name);
        let mut candidates = exporters
            .iter()
            .filter(|(prefixes, _)| prefixes.contains(&prefix));
        // SAFETY: Each was an entry of this list, which has been locked since.
        candidates.find_map(|&(_, module)| unsafe { Entry::from_raw(module) }.find(name))
    }

    fn for_each_name<'s>(&'s self, visit: &mut dyn FnMut(&'s [u8])) {
        let tables = self.entries().filter_map(Entry::exports);
        tables
            .chain([self.kernel.exports.table])
            .flat_map(ExportTable::names)
            .for_each(visit);
    }

    fn is_defined(&self, name: &[u8]) -> bool {
        Buffer::c_string(name).is_ok_and(|name| {
            // SAFETY: The name ends in a NUL.
            unsafe { unexported::kallsyms_lookup_name(name.as_ptr()) != 0 }
        })
    }

    fn definitions(&self, name: &[u8]) -> crate::link::Result<Buffer<Definition<'_>>> {
        self.defining(self.kernel, name)
    }

    fn has_module(&self, module: &[u8]) -> bool {
        self.entries()
            .any(|entry| Name::is_like(entry.name(), module))
    }
}
