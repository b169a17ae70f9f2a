// SPDX-License-Identifier: GPL-2.0

//! Making a listed module fit to run.

use super::exports::ExportTable;
use super::{load_info_of, step, ModuleMutex, State, Unformed};
use crate::base::prelude::*;
use crate::kernel::{arch, bindings, series, unexported};
use crate::link::imports::check_unique;
use crate::link::section_table::SectionTable;
use crate::link::Area;

/// # Invariants
///
/// `module_finalize` has run on the module, and ftrace may have records of it, all disabled.
pub(super) struct Finalized<'k, 'l>(Unformed<'k, 'l>);

impl<'k, 'l> Finalized<'k, 'l> {
    /// Has the kernel patch the module's code for this CPU, and has every CPU see the result.
    #[doc(alias = "post_relocation", alias = "module_finalize")]
    pub(super) fn new(unformed: Unformed<'k, 'l>) -> Result<Self> {
        let (linked, module) = (unformed.linked, unformed.module().as_ptr());
        let names = arch::PATCH_SECTIONS.iter().chain(series::PATCH_SECTIONS);
        let mut sections = SectionTable::of(linked, names.copied())?;
        let info = load_info_of(&mut sections);
        // `rsloader_main` is called through a pointer, so it must keep its landing pad.
        let sealed = linked.entry.main.filter(|_| linked.entry.is_main_sealed);
        let sealed = sealed.map(|main| main as *mut [u8; 4]);
        // SAFETY: The link has checked these sections, and found the four bytes of the landing pad.
        // The code is still writable.
        step("patching the code", unsafe {
            let landing_pad = sealed.map(|main| (main, main.read()));
            let status = unexported::module_finalize(info.hdr, info.sechdrs, module);
            landing_pad.inspect(|&(main, bytes)| main.write(bytes));
            status
        })?;
        let finalized = Self(unformed);
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        // SAFETY: The module is unformed and new to ftrace, with checked sites and writable code.
        unsafe {
            #[cfg(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS)]
            let is_done = crate::kernel::fastpath::ftrace_init::prepare_sites(module).is_some();
            #[cfg(not(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS))]
            let is_done = false;
            if !is_done {
                unexported::ftrace_module_init(module);
            }
        }
        #[cfg(CONFIG_HAVE_STATIC_CALL_INLINE)]
        // SAFETY: The code is still writable, and nothing runs it.
        unsafe { crate::kernel::fastpath::static_call::patch(&finalized.0) }?;
        for area in [Area::Text, Area::InitText] {
            let (start, size) = (linked.bases[area] as usize, linked.layout.sizes[area]);
            if size > 0 {
                // SAFETY: The range is the module's, and so is mapped.
                unsafe { bindings::rsloader_flush_icache(start, start + size) };
            }
        }
        Ok(finalized)
    }
}

impl Drop for Finalized<'_, '_> {
    fn drop(&mut self) {
        let module = self.0.module().as_ptr();
        // SAFETY: These undo what `new` has done, and no code of the module's is running.
        unsafe {
            #[cfg(CONFIG_DYNAMIC_FTRACE)]
            unexported::ftrace_release_mod(module);
            series::synchronize_rcu();
            unexported::module_arch_cleanup(module);
        }
    }
}

/// # Invariants
///
/// The module is in the list of bug tables. Unless `new` is failing, its pages are protected, and
/// its exports are visible to others, who wait for it.
pub(in crate::kernel) struct Formed<'k, 'l>(Finalized<'k, 'l>);

impl<'k, 'l> Formed<'k, 'l> {
    /// Claims the module's exports, and makes its code executable and its constants read-only.
    #[doc(alias = "complete_formation")]
    pub(super) fn new(finalized: Finalized<'k, 'l>, report: &mut Report) -> Result<Self> {
        let mut bugs = SectionTable::of(finalized.0.linked, [&b"__bug_table"[..]])?;
        let (info, module) = (load_info_of(&mut bugs), finalized.0.module().as_ptr());
        // Declared before the list is locked, since dropping it takes the lock.
        let formed;
        let list = finalized.0.kernel.modules();
        // SAFETY: The link has checked the tables, and the stage keeps the module.
        let exports = unsafe { ExportTable::of(module) };
        check_unique(exports.names(), &list, None, report)?;
        formed = Self(finalized);
        // SAFETY: The link has checked the bug table, and the list is locked. Nothing writes to the
        // code or the constants after this, and the data has never been executable.
        unsafe {
            #[cfg(CONFIG_GENERIC_BUG)]
            unexported::module_bug_finalize(info.hdr, info.sechdrs, module);
            step(
                "protecting the constants",
                unexported::module_enable_rodata_ro(module),
            )?;
            step(
                "protecting the code",
                unexported::module_enable_text_rox(module),
            )?;
            formed.module().set_state(State::Coming);
        }
        Ok(formed)
    }
}

impl<'k, 'l> core::ops::Deref for Formed<'k, 'l> {
    type Target = Unformed<'k, 'l>;

    fn deref(&self) -> &Self::Target {
        &self.0 .0
    }
}

impl Drop for Formed<'_, '_> {
    fn drop(&mut self) {
        let _locked = ModuleMutex::lock();
        // SAFETY: Nothing may use a module that is going. The lock guards the list of bug tables.
        unsafe {
            self.module().set_state(State::Going);
            #[cfg(CONFIG_GENERIC_BUG)]
            unexported::module_bug_cleanup(self.module().as_ptr());
        }
    }
}
