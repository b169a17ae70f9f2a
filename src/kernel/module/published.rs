// SPDX-License-Identifier: GPL-2.0

//! The last stage: a module that is in sysfs, and that only its init keeps from being live.

use super::section_table::SectionTable;
use super::tenant::{Lease, Main};
use super::{set_state, step, Announced, Host};
use crate::base::fault::{Fault, Report, Result};
use crate::kernel::module_list::region;
use crate::kernel::{bindings, services};
use crate::link::object::Name;
use crate::link::LoadInfo;
use core::ptr;
use kernel::prelude::{c_int, KBox, GFP_KERNEL};
use kernel::sync::Arc;

/// # Invariants
///
/// The module is in sysfs. It holds nothing of its file's, nor of rsloader's.
pub(crate) struct Published<'k> {
    announced: Announced<'k>,
    name: Name,
    main: Option<Main>,
    /// Whether `module_load` was traced and the allocation tags are in use.
    is_traced: bool,
}

// SAFETY: No stage holds a lock, or anything else of a task's.
unsafe impl Send for Published<'_> {}

impl<'k> Published<'k> {
    /// Makes the module's folder in sysfs, and fires the tracepoint.
    pub(super) fn new(
        announced: Announced<'k>,
        linked: &LoadInfo<'_>,
        report: &mut Report,
    ) -> Result<Self> {
        let mut sections = SectionTable::for_sysfs(linked, report)?;
        let (info, module) = (sections.info(), announced.as_ptr());
        // SAFETY: The link has checked the parameters, and the sections have names of their own.
        let status =
            unsafe { services::mod_sysfs_setup(module, &info, (*module).kp, (*module).num_kp) };
        step(
            "making its folder in /sys/module, which built-in code may have",
            status,
        )?;
        let mut published = Self {
            announced,
            name: linked.object.name,
            // SAFETY: The link has checked that it is a function.
            main: unsafe {
                core::mem::transmute::<u64, Option<Main>>(linked.entry.main.unwrap_or(0))
            },
            is_traced: false,
        };

        #[cfg(CONFIG_LIVEPATCH)]
        super::livepatch::keep_elf(&published.announced, linked)?;
        // SAFETY: The link has checked the tags, and the module is formed.
        unsafe {
            #[cfg(CONFIG_CODE_TAGGING)]
            step(
                "registering its allocation tags",
                services::codetag_load_module(module),
            )?;
            #[cfg(CONFIG_TRACEPOINTS)]
            bindings::rsloader_trace(
                services::__tracepoint_module_load(),
                Some(fire_load),
                module,
            );
        }
        published.is_traced = true;
        Ok(published)
    }

    /// The id that it has in the list of modules.
    pub(crate) fn id(&self) -> usize {
        self.announced.as_ptr().addr()
    }

    /// Runs the module's constructors and init, and returns what init does. Unless that is
    /// negative, the module is live, and the kernel's to unload. If it holds rsloader, it is a
    /// tenant of the `host`.
    pub(crate) fn start(self, host: Arc<dyn Host>) -> Result<c_int> {
        // This is allocated first because nothing may fail once init has succeeded.
        let leftovers = KBox::new_uninit(GFP_KERNEL).map_err(|_| Fault::out_of_memory())?;
        let module = self.announced.as_ptr();
        let lease = self
            .announced
            .formed
            .patched
            .listed
            .holds_rsloader
            .then(|| {
                // SAFETY: Init is still to run. If it fails, the lease is dropped before `self` is.
                unsafe { Lease::new(module, self.name, self.main, host) }
            });
        let lease = lease.transpose()?;
        // SAFETY: The link has checked that these are functions, and the module is ready to run.
        let status = unsafe {
            #[cfg(CONFIG_CONSTRUCTORS)]
            for constructor in crate::kernel::slice((*module).ctors, (*module).num_ctors as usize)
                .iter()
                .flatten()
            {
                constructor();
            }
            (*module)
                .init
                .map_or(0, |init| services::do_one_initcall(init))
        };
        if status >= 0 {
            let thread = lease.and_then(Lease::keep);
            self.go_live(leftovers);
            thread.inspect(|thread| thread.wake_up());
        }
        Ok(status)
    }

    fn go_live(self, leftovers: KBox<core::mem::MaybeUninit<bindings::mod_initfree>>) {
        let module = self.announced.as_ptr();
        let kernel = self.announced.formed.patched.listed.kernel;
        // SAFETY: Init has succeeded, and our reference keeps the module from being unloaded.
        unsafe {
            self.announced
                .announce(bindings::module_state_MODULE_STATE_LIVE);
            bindings::kobject_uevent(
                &raw mut (*module).mkobj.kobj,
                bindings::kobject_action_KOBJ_ADD,
            );
            // What init has started asynchronously may still be running in init's code.
            if !(*module).async_probe_requested {
                bindings::async_synchronize_full();
            }
            #[cfg(CONFIG_DYNAMIC_FTRACE)]
            {
                let text = region(module, bindings::mod_mem_type_MOD_INIT_TEXT);
                let (start, size) = ((*text).base, (*text).size as usize);
                services::ftrace_free_mem(module, start, start.wrapping_byte_add(size));
            }
        }
        // From here on the kernel owns all that the stages do.
        core::mem::forget(self);

        let list = kernel.modules();
        // SAFETY: The list is locked, so the module stays even without our reference. The kernel's
        // worker frees the box and init's memory once no reader of the old symbols is left.
        unsafe {
            bindings::module_put(module);
            let leftovers = KBox::into_raw(KBox::write(leftovers, detach_init(module)));
            if bindings::rsloader_llist_add(&raw mut (*leftovers).node, services::init_free_list())
            {
                bindings::rsloader_schedule_work(services::init_free_wq());
            }
        }
        drop(list);
        // SAFETY: The queue is static.
        unsafe { bindings::rsloader_wake_up_all(services::module_wq()) };
    }
}

/// Ends what was only for init, and returns the memory of that.
///
/// # Safety
///
/// The list must be locked, and `module` must have just become live.
unsafe fn detach_init(module: *mut bindings::module) -> bindings::mod_initfree {
    // SAFETY: By this function's contract.
    unsafe {
        services::trim_init_extable(module);
        bindings::rsloader_publish_kallsyms(module, &raw mut (*module).core_kallsyms);
        if let Err(error) =
            kernel::error::to_result(services::module_enable_rodata_ro_after_init(module))
        {
            kernel::pr_warn!("a module's ro_after_init data stays writable: {error:?}\n");
        }
        #[cfg(CONFIG_MODULES_TREE_LOOKUP)]
        services::mod_tree_remove_init(module);
        let take = |kind| {
            let region = region(module, kind);
            (*region).size = 0;
            (&raw mut (*region).base).replace(ptr::null_mut())
        };
        bindings::mod_initfree {
            node: pin_init::zeroed(),
            init_text: take(bindings::mod_mem_type_MOD_INIT_TEXT),
            init_data: take(bindings::mod_mem_type_MOD_INIT_DATA),
            init_rodata: take(bindings::mod_mem_type_MOD_INIT_RODATA),
        }
    }
}

/// # Safety
///
/// Only for `rsloader_trace` to call, with a formed module.
#[cfg(CONFIG_TRACEPOINTS)]
unsafe extern "C" fn fire_load(module: *mut bindings::module) {
    // SAFETY: By this function's contract.
    unsafe { services::__traceiter_module_load(ptr::null_mut(), module) };
}

/// # Safety
///
/// As for [`fire_load`].
#[cfg(CONFIG_TRACEPOINTS)]
unsafe extern "C" fn fire_free(module: *mut bindings::module) {
    // SAFETY: By this function's contract.
    unsafe { services::__traceiter_module_free(ptr::null_mut(), module) };
}

impl Drop for Published<'_> {
    fn drop(&mut self) {
        let module = self.announced.as_ptr();
        // SAFETY: By the invariant, and the module never became live.
        unsafe {
            set_state(module, bindings::module_state_MODULE_STATE_GOING);
            if self.is_traced {
                // Let those finish who found the module while its init ran.
                crate::kernel::series::synchronize_rcu();
                #[cfg(CONFIG_TRACEPOINTS)]
                bindings::rsloader_trace(
                    services::__tracepoint_module_free(),
                    Some(fire_free),
                    module,
                );
                #[cfg(CONFIG_CODE_TAGGING)]
                services::codetag_unload_module(module);
                #[cfg(CONFIG_MODULE_UNLOAD_TAINT_TRACKING)]
                {
                    let _list = self.announced.formed.patched.listed.kernel.modules();
                    services::try_add_tainted_module(module);
                }
            }
            #[cfg(CONFIG_LIVEPATCH)]
            if !(*module).klp_info.is_null() {
                services::free_module_elf(module);
            }
            services::mod_sysfs_teardown(module);
        }
    }
}
