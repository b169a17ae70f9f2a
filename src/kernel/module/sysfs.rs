// SPDX-License-Identifier: GPL-2.0

//! The end of `load_module`: the module's folder in sysfs.

use super::{load_info_of, step, Coming, Ready};
use crate::base::prelude::*;
use crate::kernel::unexported;
use crate::link::section_table::SectionTable;
use core::mem::ManuallyDrop;
use kernel::types::ScopeGuard;

impl<'k> Coming<'k, '_> {
    /// Makes the module's folder, and gives livepatch and the allocation profiler their parts.
    #[doc(alias = "mod_sysfs_setup")]
    pub(super) fn add_to_sysfs(self, report: &mut Report) -> Result<Ready<'k>> {
        let mut sections = SectionTable::for_sysfs(self.0.linked, report)?;
        let (info, module) = (load_info_of(&mut sections), self.0.module().as_ptr());
        // SAFETY: The link has checked the parameters, and the sections have names of their own.
        let status =
            unsafe { unexported::mod_sysfs_setup(module, &info, (*module).kp, (*module).num_kp) };
        step(
            "making its folder in /sys/module, which built-in code may have",
            status,
        )?;
        // SAFETY: The folder is there, and livepatch has not looked at the module.
        let in_sysfs = ScopeGuard::new(|| unsafe {
            #[cfg(CONFIG_LIVEPATCH)]
            super::livepatch::free_elf(module);
            unexported::mod_sysfs_teardown(module);
        });
        #[cfg(CONFIG_LIVEPATCH)]
        super::livepatch::copy_elf(&self.0)?;
        #[cfg(CONFIG_CODE_TAGGING)]
        // SAFETY: The link has checked the tags, and the module is formed.
        step("registering its allocation tags", unsafe {
            unexported::codetag_load_module(module)
        })?;
        in_sysfs.dismiss();
        // SAFETY: The module has been through every stage, and none of those will be dropped.
        Ok(unsafe { Ready::new(&ManuallyDrop::new(self).0) })
    }
}
