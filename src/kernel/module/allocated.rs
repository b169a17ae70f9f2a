// SPDX-License-Identifier: GPL-2.0

//! A complete module that the kernel does not know of yet.

use super::handle::set_name;
use super::{sections, Memory, Module};
use crate::base::prelude::*;
use crate::kernel::module::Admitted;
use crate::kernel::{bindings, series, unexported};
use crate::link::{Area, LoadInfo};
use core::mem::transmute;
use kernel::prelude::{c_char, c_int, KBox};

type Init = unsafe extern "C" fn() -> c_int;
type Exit = unsafe extern "C" fn();

/// # Invariants
///
/// The memory holds a checked link, and the struct in it describes that. The strings
/// in `version`, `srcversion` and `imported_namespaces` are null or its own.
pub(super) struct Allocated(KBox<Memory>);

// SAFETY: The module belongs to no task, and no stage holds a lock between calls.
unsafe impl Send for Allocated {}

impl Allocated {
    /// Fills in the `struct module`.
    ///
    /// # Safety
    ///
    /// `linked` must describe the checked link in `memory`, of the file that was `admitted`.
    pub(super) unsafe fn new(
        mut memory: KBox<Memory>,
        linked: &LoadInfo<'_>,
        admitted: &Admitted<'_>,
    ) -> Result<Self> {
        let descriptor = linked.layout.kallsyms.init_descriptor;
        ensure!(
            descriptor.area == Area::InitData
                && descriptor.size == size_of::<bindings::mod_kallsyms>(),
            BAD_SYMBOL,
            "the room for struct mod_kallsyms does not suit the kernel's"
        );
        memory.spread_percpu();

        // SAFETY: `Memory` has checked the place and owns it, and all zeroes
        // is a valid `struct module`.
        let module = unsafe {
            memory.module.write_bytes(0, 1);
            &mut *memory.module
        };
        set_name(module, linked.object.name.as_bytes());
        memory.describe(module);
        sections::tables(module, linked);
        // SAFETY: The layout has made aligned room for the descriptor. The link has checked that
        // the two addresses are those of functions, and no address is null.
        unsafe {
            module
                .kallsyms
                .write(sections::kallsyms(linked, linked.layout.kallsyms.init));
            module.init = transmute::<u64, Option<Init>>(linked.entry.init.unwrap_or(0));
            module.exit = transmute::<u64, Option<Exit>>(linked.entry.exit.unwrap_or(0));
        }
        #[cfg(CONFIG_MODULE_SIG)]
        {
            module.sig_ok = admitted.is_verified();
        }
        #[cfg(CONFIG_LIVEPATCH)]
        {
            module.klp = linked.object.info.livepatch;
        }
        #[cfg(CONFIG_STACKTRACE_BUILD_ID)]
        if let Some(id) = linked.object.elf.build_id() {
            if let Some(room) = module.build_id.get_mut(..id.len()) {
                room.copy_from_slice(id);
            }
        }

        let info = &linked.object.info;
        let allocated = Self(memory);
        module.version = lines(info.version.as_slice())?;
        module.srcversion = lines(info.srcversion.as_slice())?;
        module.imported_namespaces = lines(&info.namespaces)?;
        allocated.initialise();
        Ok(allocated)
    }

    /// What needs the struct to be at its final address.
    fn initialise(&self) {
        let module = self.0.module;
        // SAFETY: The module is ours alone, and its exception table is checked and still writable.
        unsafe {
            // One count stands for being loaded, and one is held until init has returned.
            (*module).refcnt.counter = 2;
            bindings::INIT_LIST_HEAD(&raw mut (*module).source_list);
            bindings::INIT_LIST_HEAD(&raw mut (*module).target_list);
            unexported::init_param_lock(module);
            let table = (*module).extable;
            unexported::sort_extable(table, table.wrapping_add((*module).num_exentries as usize));
            // It looks at the module alone.
            #[cfg(CONFIG_DEBUG_KMEMLEAK)]
            unexported::kmemleak_load_module(module, core::ptr::null());
        }
    }

    /// Leaves the memory and the strings to the kernel.
    ///
    /// # Safety
    ///
    /// It must not be used or dropped afterwards.
    pub(super) unsafe fn disown(&self) {
        // SAFETY: The box is not used again, and a `Memory` owns nothing but the areas by now.
        core::mem::forget(KBox::into_inner(unsafe { core::ptr::read(&self.0) }));
    }

    pub(super) fn module(&self) -> Module<'_> {
        // SAFETY: It owns the struct, and has given that its name.
        unsafe { Module::from_raw(self.0.module) }
    }
}

/// A string from `kmalloc` with line breaks between the `texts`, or null if there are none.
fn lines(texts: &[&[u8]]) -> Result<*const c_char> {
    if texts.is_empty() {
        return Ok(core::ptr::null());
    }
    let bytes = texts
        .iter()
        .flat_map(|text| b"\n".iter().chain(*text))
        .skip(1);
    // sysfs shows one page, which is also as many namespaces as `dlsym` honours.
    let bytes = Buffer::collect(bytes.copied().take(kernel::page::PAGE_SIZE))?;
    // SAFETY: It copies these bytes, and adds the NUL.
    let string =
        unsafe { bindings::kmemdup_nul(bytes.as_ptr(), bytes.len(), bindings::GFP_KERNEL) };
    (!string.is_null())
        .then_some(string.cast_const())
        .ok_or_else(Fault::out_of_memory)
}

impl Drop for Allocated {
    fn drop(&mut self) {
        // SAFETY: It owns the strings. Where sysfs has freed one, it has left null.
        unsafe {
            let module = &*self.0.module;
            for string in [
                module.version,
                module.srcversion,
                module.imported_namespaces,
                series::kept_arguments(module),
            ] {
                bindings::kfree(string.cast());
            }
        }
    }
}
