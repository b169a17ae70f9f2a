// SPDX-License-Identifier: GPL-2.0

//! Making a listed module fit to run.

use super::section_table::SectionTable;
use super::{arch, set_state, step, Listed};
use crate::base::fault::{Report, Result};
use crate::kernel::{bindings, series, services};
use crate::link::imports::check_unique;
use crate::link::{Area, LoadInfo};

/// # Invariants
///
/// `module_finalize` has run on the module, and ftrace may have records of it, all disabled.
pub(crate) struct Patched<'k> {
    pub(super) listed: Listed<'k>,
}

impl<'k> Patched<'k> {
    /// Has the kernel patch the module's code for this CPU, and has every CPU see the result.
    pub(super) fn new(listed: Listed<'k>, linked: &LoadInfo<'_>) -> Result<Self> {
        let names = arch::PATCH_SECTIONS.iter().chain(series::PATCH_SECTIONS);
        let mut sections = SectionTable::of(linked, names.copied())?;
        let (info, module) = (sections.info(), listed.as_ptr());
        let seals = cfg!(CONFIG_X86_KERNEL_IBT) && linked.entry.is_main_sealed;
        let sealed = linked.entry.main.filter(|_| seals);
        let sealed = sealed.map(|main| main as *mut [u8; 4]);
        // SAFETY: The link has found the four bytes of an `ENDBR` there.
        let landing_pad = sealed.map(|main| (main, unsafe { main.read() }));
        // SAFETY: The link has checked these sections, and the code is still writable.
        step("patching the code", unsafe {
            services::module_finalize(info.hdr, info.sechdrs, module)
        })?;
        if let Some((main, bytes)) = landing_pad {
            // SAFETY: Likewise.
            unsafe { main.write(bytes) };
        }
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        // SAFETY: Likewise, and the module is unformed, as ftrace requires.
        unsafe {
            super::ftrace::init(module)
        };
        let patched = Self { listed };
        #[cfg(CONFIG_HAVE_STATIC_CALL_INLINE)]
        // SAFETY: Likewise.
        unsafe { arch::x86_64_static_calls::patch(&patched.listed, linked) }?;
        for area in Area::ALL.into_iter().filter(|area| area.is_text()) {
            let (start, size) = (linked.bases[area] as usize, linked.layout.sizes[area]);
            if size > 0 {
                // SAFETY: The range is the module's, and so is mapped.
                unsafe { bindings::rsloader_flush_icache(start, start + size) };
            }
        }
        Ok(patched)
    }
}

impl Drop for Patched<'_> {
    fn drop(&mut self) {
        let module = self.listed.as_ptr();
        // SAFETY: By the invariant, and no code of the module's is running.
        unsafe {
            #[cfg(CONFIG_DYNAMIC_FTRACE)]
            services::ftrace_release_mod(module);
            series::synchronize_rcu();
            services::module_arch_cleanup(module);
        }
    }
}

/// # Invariants
///
/// The module is in the list of bug tables. Unless `new` is failing, its pages are protected, and
/// its exports are visible to others, who wait for it.
pub(crate) struct Formed<'k> {
    pub(super) patched: Patched<'k>,
}

impl<'k> Formed<'k> {
    /// Claims the module's exports, and makes its code executable and its constants read-only.
    pub(super) fn new(
        patched: Patched<'k>,
        linked: &LoadInfo<'_>,
        report: &mut Report,
    ) -> Result<Self> {
        let mut bugs = SectionTable::of(linked, [&b"__bug_table"[..]])?;
        let (info, module) = (bugs.info(), patched.listed.as_ptr());
        let list = patched.listed.kernel.modules();
        check_unique(patched.listed.unlisted.exports(), &list, None, report)?;
        #[cfg(CONFIG_GENERIC_BUG)]
        // SAFETY: The link has checked the table, and the list is locked.
        unsafe {
            services::module_bug_finalize(info.hdr, info.sechdrs, module)
        };
        let formed = Self { patched };
        // Its data has never been executable.
        // SAFETY: Nothing writes to the module's code or constants after this.
        let protected = unsafe {
            step(
                "protecting the constants",
                services::module_enable_rodata_ro(module),
            )
            .and_then(|()| {
                step(
                    "protecting the code",
                    services::module_enable_text_rox(module),
                )
            })
        };
        if protected.is_ok() {
            // SAFETY: The module is complete.
            unsafe { set_state(module, bindings::module_state_MODULE_STATE_COMING) };
        }
        // Dropping `formed` takes the lock.
        drop(list);
        protected.map(|()| formed)
    }

    pub(super) fn as_ptr(&self) -> *mut bindings::module {
        self.patched.listed.as_ptr()
    }
}

impl Drop for Formed<'_> {
    fn drop(&mut self) {
        let _list = self.patched.listed.kernel.modules();
        // SAFETY: By the invariant, and the list is locked.
        unsafe {
            set_state(self.as_ptr(), bindings::module_state_MODULE_STATE_GOING);
            #[cfg(CONFIG_GENERIC_BUG)]
            services::module_bug_cleanup(self.as_ptr());
        }
    }
}
