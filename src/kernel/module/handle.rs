// SPDX-License-Identifier: GPL-2.0

//! Looking at a `struct module`.

use super::list::{links, ModuleMutex};
use super::memory::AREAS;
use crate::base::prelude::*;
use crate::kernel::{bindings, slice};
use crate::link::elf::build_id_in;
use crate::link::imports::Provider;
use crate::link::Area;
use core::marker::PhantomData;
use core::ops::Range;
use kernel::prelude::{KBox, __GFP_ZERO, GFP_KERNEL};

/// Where a listed module is in its life.
#[derive(Clone, Copy, PartialEq, Eq)]
#[doc(alias = "module_state")]
#[repr(u32)]
pub(crate) enum State {
    /// It is being put together or taken apart, and exports nothing.
    Unformed = bindings::module_state_MODULE_STATE_UNFORMED,
    /// Its init has not returned yet.
    Coming = bindings::module_state_MODULE_STATE_COMING,
    /// It is loaded.
    Live = bindings::module_state_MODULE_STATE_LIVE,
    /// It is being unloaded.
    Going = bindings::module_state_MODULE_STATE_GOING,
}

/// A module that a `Keeper` keeps from being freed.
///
/// # Invariants
///
/// The struct is valid for `'m`, and its name is constant.
pub(crate) struct Module<'m, Keeper = ()>(*mut bindings::module, PhantomData<&'m Keeper>);

/// A module in the list, which is locked for `'l`.
pub(crate) type Entry<'l> = Module<'l, ModuleMutex>;

impl<Keeper> Copy for Module<'_, Keeper> {}

impl<Keeper> Clone for Module<'_, Keeper> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'m, Keeper> Module<'m, Keeper> {
    /// # Safety
    ///
    /// `module` must be valid, with a constant name, for `'m`. For an [`Entry`] it must be in the
    /// list, and that be locked.
    pub(in crate::kernel) unsafe fn from_raw(module: *mut bindings::module) -> Self {
        Self(module, PhantomData)
    }

    pub(in crate::kernel) fn as_ptr(self) -> *mut bindings::module {
        self.0
    }

    /// What tells it from every other module, as long as it is loaded.
    pub(crate) fn id(self) -> usize {
        self.0.addr()
    }

    /// Its name.
    pub(crate) fn name(self) -> &'m [u8] {
        until_nul(self.name_field())
    }

    pub(super) fn is_called(self, name: &[u8]) -> bool {
        self.name_field().get(name.len()) == Some(&0) && self.name_field().starts_with(name)
    }

    fn name_field(self) -> &'m [u8] {
        // SAFETY: The struct is valid and its name constant for `'m`.
        unsafe { &(*self.0).name }
    }

    /// Its state, which its loader may change without the lock.
    pub(crate) fn state(self) -> State {
        // SAFETY: The struct is valid, and the field holds one of the four states.
        unsafe { (&raw const (*self.0).state).cast::<State>().read_volatile() }
    }

    /// # Safety
    ///
    /// The module must be ready for what the kernel does to modules in that `state`.
    pub(super) unsafe fn set_state(self, state: State) {
        // SAFETY: The struct is valid, and the caller answers for what others make of the state.
        unsafe { (&raw mut (*self.0).state).write_volatile(state as u32) };
    }

    /// Whether it has the taint `flag`.
    pub(in crate::kernel) fn has_taint(self, flag: u32) -> bool {
        // SAFETY: The struct is valid, and the word is only ever changed atomically.
        (unsafe { (&raw const (*self.0).taints).read_volatile() }) & (1 << flag) != 0
    }

    pub(in crate::kernel) fn add_taint(self, flag: u32) {
        // SAFETY: The struct is valid, and the bit is one of this word's.
        unsafe { bindings::set_bit((flag % usize::BITS) as usize, &raw mut (*self.0).taints) };
    }

    /// Whether a task died in its init, or in a setter before that. Then it stays as it is for good.
    pub(crate) fn has_crashed(self) -> bool {
        self.has_taint(bindings::TAINT_DIE)
    }

    /// Whether its load is over, for better or worse.
    pub(crate) fn is_settled(self) -> bool {
        matches!(self.state(), State::Live | State::Going) || self.has_crashed()
    }

    /// The addresses of one `area` of its memory, as they are just now.
    pub(in crate::kernel) fn area(self, area: Area) -> Range<usize> {
        // SAFETY: The struct is valid, and has a region for each type. Its loader may be setting
        // these fields.
        let (start, size) = unsafe {
            let regions = (&raw const (*self.0).mem).cast::<bindings::module_memory>();
            let (start, size) = match AREAS.get(area as usize).map(|_| regions.add(area as usize)) {
                Some(region) => (&raw const (*region).base, &raw const (*region).size),
                None if area == Area::PerCpu => (
                    &raw const (*self.0).percpu,
                    &raw const (*self.0).percpu_size,
                ),
                None => return 0..0,
            };
            (start.read_volatile().addr(), size.read_volatile() as usize)
        };
        start..start + size
    }
}

impl<'l> Entry<'l> {
    /// Its GNU build id, if it is live and has one.
    pub(crate) fn build_id(self) -> Option<&'l [u8]> {
        (self.state() == State::Live).then_some(())?;
        // SAFETY: A module stays live while the list is locked, and so keeps its files in sysfs.
        // Those of its notes are a list that ends in null, and each points at a note's section.
        unsafe {
            let notes = (*self.0).notes_attrs.cast::<bindings::module_notes_attrs>();
            let files = notes.as_ref()?.grp.bin_attrs;
            (0..)
                .map_while(|index| files.add(index).read().as_ref())
                .find_map(|file| build_id_in(slice(file.private.cast(), file.size)))
        }
    }

    /// Its count of references, which includes one for each of its [users](Self::users).
    pub(crate) fn references(self) -> usize {
        // SAFETY: The struct is valid, and the call only reads a counter.
        usize::try_from(unsafe { bindings::module_refcount(self.0) }).unwrap_or(0)
    }

    /// The ids of the modules that import from it or have it open.
    pub(crate) fn users(self) -> impl Iterator<Item = usize> + 'l {
        // SAFETY: `module_mutex` guards this list too, whose links are in uses.
        unsafe {
            links(&raw mut (*self.0).source_list).map(|link| {
                let link = kernel::container_of!(link, bindings::module_use, source_list);
                (*link).source.addr()
            })
        }
    }

    pub(super) fn as_provider(self) -> Provider<'l> {
        Provider {
            id: self.id(),
            name: self.name(),
            is_proprietary: self.has_taint(bindings::TAINT_PROPRIETARY_MODULE),
        }
    }
}

/// Makes the zeroed `module` an unformed one called `name`.
pub(super) fn set_name(module: &mut bindings::module, name: &[u8]) {
    module.state = State::Unformed as u32;
    // A name was measured against this field, and the last byte stays zero in any case.
    let room = module.name.len() - 1;
    for (to, from) in module.name.iter_mut().take(room).zip(name) {
        *to = *from;
    }
}

/// An unformed module that has a name and nothing else.
pub(in crate::kernel) fn placeholder(name: &[u8]) -> Result<KBox<bindings::module>> {
    let module = KBox::<bindings::module>::new_uninit(GFP_KERNEL | __GFP_ZERO);
    // SAFETY: The flag has zeroed it, which is valid for this C struct.
    let mut module = unsafe { module?.assume_init() };
    set_name(&mut module, name);
    Ok(module)
}
