// SPDX-License-Identifier: GPL-2.0

//! The kernel's list of modules, under `module_mutex`.

use super::exports::{prefix_of, ExportTable, Prefixes};
use super::lock::Held;
use super::{bindings, services, slice, Kernel};
use crate::base::buffer::Buffer;
use crate::base::text::until_nul;
use crate::link::elf::build_id_in;
use crate::link::imports::{Definition, Export, Exports, Provider};
use crate::link::object::Name;
use core::cell::OnceCell;
use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::{self, NonNull};
use kernel::prelude::{c_long, c_void, Result, ERESTARTSYS, ETIMEDOUT};
use kernel::str::CStrExt;

/// Where a listed module is in its life.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// It is being put together or taken apart, and exports nothing.
    Unformed,
    /// Its init has not returned yet.
    Coming,
    /// It is loaded.
    Live,
    /// It is being unloaded.
    Going,
}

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

/// A module in the list.
///
/// # Invariants
///
/// The list is locked for `'l`, so the module stays, and its name and exports are constant.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'l>(NonNull<bindings::module>, PhantomData<&'l Held>);

impl<'l> Entry<'l> {
    /// Its name.
    pub(crate) fn name(self) -> &'l [u8] {
        // SAFETY: By the invariant.
        until_nul(unsafe { &(*self.0.as_ptr()).name })
    }

    /// Its state, which its loader may change without the lock.
    pub(crate) fn state(self) -> State {
        // SAFETY: By the invariant.
        match unsafe { (&raw const (*self.0.as_ptr()).state).read_volatile() } {
            bindings::module_state_MODULE_STATE_LIVE => State::Live,
            bindings::module_state_MODULE_STATE_COMING => State::Coming,
            bindings::module_state_MODULE_STATE_GOING => State::Going,
            _ => State::Unformed,
        }
    }

    /// Whether a task died in its init, or in a setter before that. Then it stays as it is for good.
    pub(crate) fn has_crashed(self) -> bool {
        // SAFETY: The locked list keeps the module valid.
        unsafe { has_taint(self.as_ptr(), bindings::TAINT_DIE) }
    }

    /// Whether its load is over, for better or worse.
    pub(crate) fn is_settled(self) -> bool {
        matches!(self.state(), State::Live | State::Going) || self.has_crashed()
    }

    /// Its GNU build id, if it is live and has one.
    pub(crate) fn build_id(self) -> Option<&'l [u8]> {
        (self.state() == State::Live).then_some(())?;
        // SAFETY: A module stays live while the list is locked, and so keeps its files in sysfs.
        // Those of its notes are a list that ends in null, and each points at a note's section.
        unsafe {
            let notes = (*self.0.as_ptr())
                .notes_attrs
                .cast::<bindings::module_notes_attrs>();
            let files = notes.as_ref()?.grp.bin_attrs;
            (0..)
                .map_while(|index| files.add(index).read().as_ref())
                .find_map(|file| build_id_in(slice(file.private.cast(), file.size)))
        }
    }

    /// What tells it from every other module, as long as it is loaded.
    pub(crate) fn id(self) -> usize {
        self.0.addr().get()
    }

    /// Its count of references, which includes one for each of its [users](Self::users).
    pub(crate) fn references(self) -> usize {
        // SAFETY: By the invariant.
        usize::try_from(unsafe { bindings::module_refcount(self.0.as_ptr()) }).unwrap_or(0)
    }

    /// The ids of the modules that import from it or have it open.
    pub(crate) fn users(self) -> impl Iterator<Item = usize> + 'l {
        // SAFETY: By the invariant. The lock guards this list too, whose links are in uses.
        unsafe {
            links(&raw mut (*self.0.as_ptr()).source_list).map(|link| {
                let link = kernel::container_of!(link, bindings::module_use, source_list);
                (*link).source.addr()
            })
        }
    }

    pub(super) fn percpu_size(self) -> usize {
        // SAFETY: The list is locked, so the module stays. The stock loader sets this field while
        // the module is unformed, without the lock.
        unsafe { (&raw const (*self.0.as_ptr()).percpu_size).read_volatile() as usize }
    }

    pub(super) fn is_formed(self) -> bool {
        self.state() != State::Unformed
    }

    pub(super) fn as_provider(self) -> Provider<'l> {
        Provider {
            id: self.id(),
            name: self.name(),
            // SAFETY: By the invariant.
            is_proprietary: unsafe { has_taint(self.as_ptr(), bindings::TAINT_PROPRIETARY_MODULE) },
        }
    }

    pub(super) fn as_ptr(self) -> *mut bindings::module {
        self.0.as_ptr()
    }

    fn is_called(self, name: &[u8]) -> bool {
        // SAFETY: By the invariant.
        let field = unsafe { &(*self.0.as_ptr()).name };
        field.get(name.len()) == Some(&0) && field.starts_with(name)
    }

    fn exports(self) -> Option<ExportTable<'l>> {
        // SAFETY: By the invariant, and a module's tables are complete once it is formed.
        let table = || unsafe { ExportTable::of(self.0.as_ptr()) };
        self.is_formed().then(table)
    }

    /// Its export called `name`.
    #[inline]
    pub(crate) fn find(self, name: &[u8]) -> Option<Export<'l>> {
        let table = self.exports()?;
        table.get(table.search(name)?, Some(self.as_provider()))
    }
}

/// The id of rsloader itself.
pub(crate) fn own_id() -> usize {
    super::series::this_module().addr()
}

/// # Safety
///
/// `module` must be valid.
pub(super) unsafe fn has_taint(module: *const bindings::module, flag: u32) -> bool {
    // SAFETY: By this function's contract.
    (unsafe { (&raw const (*module).taints).read_volatile() }) & (1 << flag) != 0
}

/// The addresses of one `kind` of a module's memory.
///
/// # Safety
///
/// `module` must be valid, `kind` that of a region, and nothing may be changing that one.
pub(super) unsafe fn region_of(
    module: *const bindings::module,
    kind: bindings::mod_mem_type,
) -> Range<usize> {
    // SAFETY: By this function's contract.
    let (start, size) = unsafe {
        let region = region(module.cast_mut(), kind);
        ((*region).base.addr(), (*region).size as usize)
    };
    start..start + size
}

/// The description of one region of a module's memory.
///
/// # Safety
///
/// `module` must be valid, and `kind` that of a region.
pub(super) unsafe fn region(
    module: *mut bindings::module,
    kind: bindings::mod_mem_type,
) -> *mut bindings::module_memory {
    // SAFETY: By this function's contract, and there is an element for each kind.
    unsafe {
        let regions = (&raw mut (*module).mem).cast::<bindings::module_memory>();
        regions.add(kind as usize)
    }
}

/// Takes `module_mutex`.
pub(super) fn lock_modules() -> Held {
    // SAFETY: It is a static mutex, and the services are bound before anything can call this.
    unsafe { Held::lock(services::module_mutex()) }
}

/// The links of a list, without its `head`.
///
/// # Safety
///
/// The list must be valid and constant while the iterator is used.
unsafe fn links(head: *mut bindings::list_head) -> impl Iterator<Item = *mut bindings::list_head> {
    // SAFETY: By this function's contract.
    let after = move |link: &*mut bindings::list_head| Some(unsafe { (**link).next });
    core::iter::successors(after(&head), after).take_while(move |&link| link != head)
}

/// A module that exports something, and the range of its names.
type Exporter = (Prefixes, NonNull<bindings::module>);

/// The list, locked.
pub(crate) struct ModuleList<'k> {
    kernel: &'k Kernel,
    /// The modules that export anything, gathered at the first need. A module's exports mostly
    /// share a prefix, so their range rules out nearly every module for a name.
    exporters: OnceCell<Option<Buffer<Exporter>>>,
    _held: Held,
}

impl Kernel {
    /// Locks the list of modules.
    pub(crate) fn modules(&self) -> ModuleList<'_> {
        ModuleList {
            kernel: self,
            exporters: OnceCell::new(),
            _held: lock_modules(),
        }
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
            // SAFETY: By this function's contract.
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
                services::module_wq(),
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
            links(services::modules()).filter_map(|link| {
                let module = kernel::container_of!(link, bindings::module, list);
                Some(Entry(NonNull::new(module)?, PhantomData))
            })
        }
    }

    fn exporters(&self) -> Option<&[Exporter]> {
        let ranges = self
            .entries()
            .filter_map(|e| Some((e.exports()?.prefixes()?, e.0)));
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
        candidates.find_map(|&(_, module)| Entry(module, PhantomData).find(name))
    }

    fn for_each_name<'s>(&'s self, visit: &mut dyn FnMut(&'s [u8])) {
        let tables = self.entries().filter_map(Entry::exports);
        tables
            .chain([self.kernel.exports.table])
            .flat_map(ExportTable::names)
            .for_each(visit);
    }

    fn is_defined(&self, name: &[u8]) -> bool {
        Buffer::collect(name.iter().copied().chain([0])).is_ok_and(|name| {
            // SAFETY: The name ends in a NUL.
            unsafe { services::kallsyms_lookup_name(name.as_ptr()) != 0 }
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
