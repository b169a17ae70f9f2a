// SPDX-License-Identifier: GPL-2.0

//! Running a module's init, after which it is live, freed, or stuck in a crash.

use super::coming::notify;
use super::unformed::unlink;
use super::{module_use, Allocated, ModuleMutex, State, Unformed};
use crate::base::prelude::*;
use crate::kernel::client::{self, ExitHook, Main, Services};
use crate::kernel::{bindings, series, unexported, Kernel};
use crate::link::object::Name;
use crate::link::Area;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr;
use kernel::prelude::{c_int, KBox, GFP_KERNEL};
use kernel::sync::Arc;

/// A module that only its init keeps from being live.
///
/// # Invariants
///
/// It has been through every stage, and this alone will undo them. It borrows nothing of its file.
pub(crate) struct Ready<'k> {
    kernel: &'k Kernel,
    allocated: ManuallyDrop<Allocated>,
    name: Name,
    main: Option<Main>,
    /// Whether it holds rsloader.
    is_client: bool,
}

impl<'k> Ready<'k> {
    /// Takes the module over, and fires the tracepoint.
    ///
    /// # Safety
    ///
    /// It must have been through every stage, and none of those may be used or dropped again.
    pub(super) unsafe fn new(stage: &Unformed<'k, '_>) -> Self {
        let linked = stage.linked;
        // SAFETY: The caller gives up the module, which is formed. The link has checked that `main`
        // is a function.
        unsafe {
            let tracepoint = unexported::__tracepoint_module_load();
            bindings::rsloader_trace(tracepoint, Some(trace_load), stage.module().as_ptr());
            Self {
                kernel: stage.kernel,
                allocated: ManuallyDrop::new(ptr::read(&stage.allocated)),
                name: linked.object.name,
                main: core::mem::transmute::<u64, Option<Main>>(linked.entry.main.unwrap_or(0)),
                is_client: linked
                    .imports
                    .providers
                    .contains(&series::this_module().addr()),
            }
        }
    }

    /// The id that it has in the list of modules.
    pub(crate) fn id(&self) -> usize {
        self.allocated.module().id()
    }

    /// Runs the module's constructors and init, and returns what init does. Unless that is
    /// negative, the module is live, and the kernel's to unload. A client gets the `services`.
    #[doc(alias = "do_init_module")]
    pub(crate) fn start(self, services: &Arc<impl Services + 'static>) -> Result<c_int> {
        // This is allocated first because nothing may fail once init has succeeded.
        let freeinit = KBox::new_uninit(GFP_KERNEL)?;
        let module = self.allocated.module().as_ptr();
        // SAFETY: Init is still to run. If it fails, the hook is dropped before `self` is.
        let hook = || unsafe { ExitHook::new(module, self.name, self.main, services.clone()) };
        let hook = self.is_client.then(hook).transpose()?;
        // SAFETY: The link has checked that these are functions, and the module is ready to run.
        let status = unsafe {
            #[cfg(CONFIG_CONSTRUCTORS)]
            crate::kernel::slice((*module).ctors, (*module).num_ctors as usize)
                .iter()
                .flatten()
                .for_each(|constructor| constructor());
            (*module)
                .init
                .map_or(0, |init| unexported::do_one_initcall(init))
        };
        if status >= 0 {
            let thread = hook.and_then(ExitHook::keep);
            self.go_live(freeinit);
            thread.inspect(|thread| thread.wake_up());
        }
        Ok(status)
    }

    fn go_live(self, freeinit: KBox<MaybeUninit<bindings::mod_initfree>>) {
        // From here on the kernel owns all that the stages did.
        let this = ManuallyDrop::new(self);
        let (module, raw) = (this.allocated.module(), this.allocated.module().as_ptr());
        // SAFETY: Init has succeeded, and our reference keeps the module from being unloaded.
        unsafe {
            notify(module, State::Live);
            let added = bindings::kobject_action_KOBJ_ADD;
            bindings::kobject_uevent(&raw mut (*raw).mkobj.kobj, added);
            // What init has started asynchronously may still be running in init's code.
            if !(*raw).async_probe_requested {
                bindings::async_synchronize_full();
            }
            #[cfg(CONFIG_DYNAMIC_FTRACE)]
            {
                let text = module.area(Area::InitText);
                unexported::ftrace_free_mem(raw, text.start as *mut _, text.end as *mut _);
            }
        }
        let locked = ModuleMutex::lock();
        // SAFETY: The list is locked, so the module stays even without our reference. The kernel's
        // worker frees the box and init's memory once no reader of the old symbols is left.
        unsafe {
            bindings::module_put(raw);
            let freeinit = KBox::into_raw(KBox::write(freeinit, detach_init(raw)));
            let (list, work) = (unexported::init_free_list(), unexported::init_free_wq());
            bindings::rsloader_llist_queue(&raw mut (*freeinit).node, list, work);
        }
        drop(locked);
        // SAFETY: `this` is never dropped.
        unsafe { this.allocated.disown() };
        this.kernel.wake_waiters();
    }
}

/// Ends what was only for init, and returns the memory of that.
///
/// # Safety
///
/// The list must be locked, and `module` must have just become live.
unsafe fn detach_init(module: *mut bindings::module) -> bindings::mod_initfree {
    // SAFETY: Init has returned, and the lock keeps others from the regions and the symbols.
    unsafe {
        unexported::trim_init_extable(module);
        bindings::rsloader_publish_kallsyms(module, &raw mut (*module).core_kallsyms);
        if let Err(error) =
            kernel::error::to_result(unexported::module_enable_rodata_ro_after_init(module))
        {
            kernel::pr_warn!("a module's ro_after_init data stays writable: {error:?}\n");
        }
        #[cfg(CONFIG_MODULES_TREE_LOOKUP)]
        unexported::mod_tree_remove_init(module);
        let take = |kind| {
            let regions = (&raw mut (*module).mem).cast::<bindings::module_memory>();
            let region = regions.add(kind as usize);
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

/// The end of `do_init_module` after a failure, and `free_module`. Their order is not that in which
/// the stages unwind.
impl Drop for Ready<'_> {
    fn drop(&mut self) {
        let (module, raw) = (self.allocated.module(), self.allocated.module().as_ptr());
        // SAFETY: The module went through every stage and never became live. Each is undone here,
        // once, and the memory is freed only when no reader under RCU is left.
        unsafe {
            module.set_state(State::Going);
            // Let those finish who found the module while its init ran.
            series::synchronize_rcu();
            bindings::module_put(raw);
            notify(module, State::Going);
            #[cfg(CONFIG_LIVEPATCH)]
            unexported::klp_module_going(raw);
            #[cfg(CONFIG_DYNAMIC_FTRACE)]
            unexported::ftrace_release_mod(raw);

            bindings::rsloader_trace(
                unexported::__tracepoint_module_free(),
                Some(trace_free),
                raw,
            );
            #[cfg(CONFIG_CODE_TAGGING)]
            unexported::codetag_unload_module(raw);
            unexported::mod_sysfs_teardown(raw);
            let locked = ModuleMutex::lock();
            module.set_state(State::Unformed);
            drop(locked);
            unexported::module_arch_cleanup(raw);
            module_use::release(module, &ModuleMutex::lock());
            unexported::module_destroy_params((*raw).kp, (*raw).num_kp);
            #[cfg(CONFIG_LIVEPATCH)]
            super::livepatch::free_elf(raw);

            let locked = ModuleMutex::lock();
            unlink(module, &locked);
            #[cfg(CONFIG_GENERIC_BUG)]
            unexported::module_bug_cleanup(raw);
            #[cfg(CONFIG_MODULE_UNLOAD_TAINT_TRACKING)]
            unexported::try_add_tainted_module(raw);
            drop(locked);
            series::synchronize_rcu();
            ManuallyDrop::drop(&mut self.allocated);
        }
        self.kernel.wake_waiters();
    }
}

impl Kernel {
    /// Gives the module `name`, whose load has crashed, the taint `D`, and ends what waits for it.
    pub(crate) fn mark_crashed(&self, name: Name) {
        let list = self.modules();
        let entry = list.named(name.as_bytes());
        if let Some(entry) = entry.filter(|entry| entry.state() == State::Coming) {
            entry.add_taint(bindings::TAINT_DIE);
            client::stop_program(entry, &list.locked);
            self.wake_waiters();
        }
    }
}

/// # Safety
///
/// Only for `rsloader_trace` to call, with a formed module.
unsafe extern "C" fn trace_load(module: *mut bindings::module) {
    // SAFETY: `rsloader_trace` holds the read lock that the probes expect.
    unsafe { unexported::__traceiter_module_load(ptr::null_mut(), module) };
}

/// # Safety
///
/// As for [`trace_load`].
unsafe extern "C" fn trace_free(module: *mut bindings::module) {
    // SAFETY: `rsloader_trace` holds the read lock that the probes expect.
    unsafe { unexported::__traceiter_module_free(ptr::null_mut(), module) };
}
