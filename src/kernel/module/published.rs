// SPDX-License-Identifier: GPL-2.0

//! The last stage: a module that is in sysfs, and that only its init keeps from being live.

use super::section_table::SectionTable;
use super::tenant::{Lease, Main};
use super::{providers, set_state, step, Announced, Host};
use crate::base::fault::{Fault, Report, Result};
use crate::kernel::module_list::region;
use crate::kernel::{bindings, series, services};
use crate::link::object::Name;
use crate::link::LoadInfo;
use core::mem::ManuallyDrop;
use core::ptr;
use kernel::prelude::{c_int, KBox, GFP_KERNEL};
use kernel::sync::Arc;
use kernel::types::ScopeGuard;

/// # Invariants
///
/// The module is in sysfs. It holds nothing of its file's, nor of rsloader's.
pub(crate) struct Published<'k> {
    /// Its stages unwind as `load_module` does, and from here on the kernel has another order.
    announced: ManuallyDrop<Announced<'k>>,
    name: Name,
    main: Option<Main>,
}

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
        // SAFETY: The folder is there, and `klp_info` is null unless the headers were copied.
        let in_sysfs = ScopeGuard::new(|| unsafe {
            free_livepatch_elf(module);
            services::mod_sysfs_teardown(module);
        });
        #[cfg(CONFIG_LIVEPATCH)]
        super::livepatch::keep_elf(&announced, linked)?;
        // SAFETY: The link has checked the tags, and the module is formed.
        unsafe {
            #[cfg(CONFIG_CODE_TAGGING)]
            step(
                "registering its allocation tags",
                services::codetag_load_module(module),
            )?;
            let tracepoint = services::__tracepoint_module_load();
            bindings::rsloader_trace(tracepoint, Some(fire_load), module);
        }
        in_sysfs.dismiss();
        Ok(Self {
            announced: ManuallyDrop::new(announced),
            name: linked.object.name,
            // SAFETY: The link has checked that it is a function.
            main: unsafe {
                core::mem::transmute::<u64, Option<Main>>(linked.entry.main.unwrap_or(0))
            },
        })
    }

    /// The id that it has in the list of modules.
    pub(crate) fn id(&self) -> usize {
        self.announced.as_ptr().addr()
    }

    /// Runs the module's constructors and init, and returns what init does. Unless that is
    /// negative, the module is live, and the kernel's to unload. If it holds rsloader, it is a
    /// tenant of the `host`.
    pub(crate) fn start(self, host: &Arc<impl Host + 'static>) -> Result<c_int> {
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
                unsafe { Lease::new(module, self.name, self.main, host.clone()) }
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

/// # Safety
///
/// `module` must be valid, and livepatch be done with it.
unsafe fn free_livepatch_elf(module: *mut bindings::module) {
    #[cfg(CONFIG_LIVEPATCH)]
    // SAFETY: The pointer is null unless `keep_elf` has made the copy.
    unsafe {
        if !(*module).klp_info.is_null() {
            services::free_module_elf(module);
        }
    }
}

/// The end of `do_init_module` after a failure, and `free_module`.
impl Drop for Published<'_> {
    fn drop(&mut self) {
        let (module, listed) = (
            self.announced.as_ptr(),
            &self.announced.formed.patched.listed,
        );
        // SAFETY: The module went through every stage and never became live. Each is undone here,
        // once, since the stages are not dropped; the last owns the memory, which nothing uses then.
        unsafe {
            set_state(module, bindings::module_state_MODULE_STATE_GOING);
            // Let those finish who found the module while its init ran.
            series::synchronize_rcu();
            bindings::module_put(module);
            self.announced
                .announce(bindings::module_state_MODULE_STATE_GOING);
            #[cfg(CONFIG_LIVEPATCH)]
            services::klp_module_going(module);
            #[cfg(CONFIG_DYNAMIC_FTRACE)]
            services::ftrace_release_mod(module);

            let tracepoint = services::__tracepoint_module_free();
            bindings::rsloader_trace(tracepoint, Some(fire_free), module);
            #[cfg(CONFIG_CODE_TAGGING)]
            services::codetag_unload_module(module);
            services::mod_sysfs_teardown(module);
            let list = listed.kernel.modules();
            set_state(module, bindings::module_state_MODULE_STATE_UNFORMED);
            drop(list);
            services::module_arch_cleanup(module);
            providers::release(module, &listed.kernel.modules());
            services::module_destroy_params((*module).kp, (*module).num_kp);
            free_livepatch_elf(module);

            let list = listed.kernel.modules();
            listed.unlink(&list);
            #[cfg(CONFIG_GENERIC_BUG)]
            services::module_bug_cleanup(module);
            #[cfg(CONFIG_MODULE_UNLOAD_TAINT_TRACKING)]
            services::try_add_tainted_module(module);
            drop(list);
            series::synchronize_rcu();
            drop(ptr::read(&listed.unlisted));
            bindings::rsloader_wake_up_all(services::module_wq());
        }
    }
}
