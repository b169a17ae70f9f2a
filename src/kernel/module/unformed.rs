// SPDX-License-Identifier: GPL-2.0

//! A module that has its name in the kernel's list, and the steps from there to its init.

use super::{module_use, Allocated, Claim, Coming, Finalized, Formed};
use super::{Linked, Module, ModuleMutex, Ready};
use crate::base::prelude::*;
use crate::kernel::{bindings, series, unexported, Kernel};
use crate::link::{Area, LoadInfo};

/// A module that is listed and tainted, and none of whose code has run.
///
/// # Invariants
///
/// It is in the list and in the tree of addresses, and holds its providers. `linked` describes its
/// memory: the later stages take the link from here, so none can be given another module's.
pub(crate) struct Unformed<'k, 'l> {
    pub(in crate::kernel) kernel: &'k Kernel,
    pub(in crate::kernel) linked: &'l LoadInfo<'l>,
    pub(super) allocated: Allocated,
}

impl<'k: 'l, 'l> Unformed<'k, 'l> {
    /// Takes the memory out of `linked`, and lists it as a module. If its name is taken, other than
    /// by its own `claim`, the memory is freed.
    #[doc(alias = "add_unformed_module")]
    #[inline(never)]
    pub(crate) fn new<'a>(
        linked: &'l Linked<'k, 'a>,
        claim: Option<Claim<'_>>,
        report: &mut Report,
    ) -> Result<Option<Self>>
    where
        'k: 'a,
    {
        let (environment, linked) = (linked.environment(), linked.info());
        let parts = environment.memory.take().zip(environment.providers.take());
        let (memory, mut providers) = parts
            .filter(|_| !environment.is_dry_run)
            .ok_or_else(|| fault!(BAD_REQUEST, "the link has no module to load"))?;
        // SAFETY: All three come from one `Linked`.
        let allocated = unsafe { Allocated::new(memory, linked, &environment.admitted) }?;

        let (kernel, module) = (environment.kernel, allocated.module());
        let list = kernel.modules();
        let namesake = list.named(module.name());
        if namesake.is_some_and(|other| Some(other.id()) != claim.as_ref().map(Claim::id)) {
            return Ok(None);
        }
        let areas = Area::ALL.into_iter().filter(|&area| area != Area::PerCpu);
        // SAFETY: The lock guards the list and the tree, and `drop` takes the module out again.
        unsafe {
            let tree = unexported::mod_tree();
            for range in areas
                .map(|area| module.area(area))
                .filter(|r| !r.is_empty())
            {
                (*tree).addr_min = (*tree).addr_min.min(range.start);
                (*tree).addr_max = (*tree).addr_max.max(range.end);
            }
            let link = &raw mut (*module.as_ptr()).list;
            bindings::rsloader_list_add_rcu(link, unexported::modules());
            #[cfg(CONFIG_MODULES_TREE_LOOKUP)]
            unexported::mod_tree_insert(module.as_ptr());
            providers.hand_to(module, &list.locked);
        }
        drop(list);
        let unformed = Self {
            kernel,
            linked,
            allocated,
        };
        unformed.taint(environment.admitted.is_verified(), report);
        Ok(Some(unformed))
    }

    /// Does all that is left before init, and sets the module's parameters from `params`.
    #[inline(never)]
    pub(crate) fn register(self, params: &[u8], report: &mut Report) -> Result<Ready<'k>> {
        let finalized = Finalized::new(self)?;
        let formed = Formed::new(finalized, report)?;
        let coming = Coming::new(formed)?;
        coming.set_parameters(params, report)?;
        coming.add_to_sysfs(report)
    }
}

impl Unformed<'_, '_> {
    pub(in crate::kernel) fn module(&self) -> Module<'_> {
        self.allocated.module()
    }
}

/// Takes `module` out of the list and the tree, where readers under RCU may still be.
///
/// # Safety
///
/// It must be in both.
pub(super) unsafe fn unlink(module: Module<'_>, _locked: &ModuleMutex) {
    // SAFETY: The caller says that it is in both, and the lock guards both.
    unsafe {
        bindings::rsloader_list_del_rcu(&raw mut (*module.as_ptr()).list);
        #[cfg(CONFIG_MODULES_TREE_LOOKUP)]
        unexported::mod_tree_remove(module.as_ptr());
    }
}

impl Drop for Unformed<'_, '_> {
    fn drop(&mut self) {
        let locked = ModuleMutex::lock();
        // SAFETY: The module is listed, and the later stages have seen to it that no code runs.
        unsafe {
            module_use::release(self.module(), &locked);
            unlink(self.module(), &locked);
        }
        drop(locked);
        self.kernel.wake_waiters();
        // Backtraces and kallsyms walk the lists without the lock.
        series::synchronize_rcu();
    }
}
