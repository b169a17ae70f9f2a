// SPDX-License-Identifier: GPL-2.0

//! All that differs between the kernel series that build/Kbuild.include admits.
//!
//! Each has a module with the same items, so a series that has none does not compile. series.h has
//! the part that is in C.

#[cfg(linux = "7.2")]
pub(super) use v7_2::*;
#[cfg(linux = "7.3")]
pub(super) use v7_3::*;

#[cfg(linux = "7.3")]
mod v7_3 {
    use crate::base::fault::Result;
    use crate::kernel::bindings;
    use kernel::{device::Device, faux};

    pub(in crate::kernel) use kernel::sync::rcu::synchronize_rcu;

    /// The sections that `module_finalize` acts on in this series alone.
    pub(in crate::kernel) const PATCH_SECTIONS: &[&[u8]] = &[];

    /// rsloader's own module.
    pub(in crate::kernel) const fn this_module() -> *mut bindings::module {
        kernel::module::this_module::<crate::LocalModule>().as_ptr()
    }

    /// The device that `registration` has made.
    pub(in crate::kernel) fn device_of(registration: &faux::Registration) -> &Device {
        let device: &Device<kernel::device::Bound> = registration.as_ref().as_ref();
        device
    }

    /// The string `arguments`, in memory that lasts as long as the module's setters may expect.
    ///
    /// # Safety
    ///
    /// `module` must be one that is being loaded, and this the only call for it.
    pub(in crate::kernel) unsafe fn lasting_arguments(
        _module: *mut bindings::module,
        arguments: &mut [u8],
    ) -> Result<*mut u8> {
        Ok(arguments.as_mut_ptr())
    }

    /// What [`lasting_arguments`] has left for `kfree`, or null.
    pub(in crate::kernel) fn kept_arguments(_module: &bindings::module) -> *const u8 {
        core::ptr::null()
    }
}

#[cfg(linux = "7.2")]
mod v7_2 {
    use crate::base::fault::{Fault, Result};
    use crate::kernel::bindings;
    use kernel::{device::Device, faux};

    /// The `lock` prefixes, which the kernel turns off for as long as only one CPU has run.
    pub(in crate::kernel) const PATCH_SECTIONS: &[&[u8]] = &[b".smp_locks"];

    pub(in crate::kernel) fn synchronize_rcu() {
        // SAFETY: It only waits.
        unsafe { bindings::synchronize_rcu() }
    }

    pub(in crate::kernel) const fn this_module() -> *mut bindings::module {
        crate::THIS_MODULE.as_ptr()
    }

    pub(in crate::kernel) fn device_of(registration: &faux::Registration) -> &Device {
        registration.as_ref()
    }

    /// A setter may keep a pointer to its value until the module goes, which frees the copy.
    ///
    /// # Safety
    ///
    /// `module` must be one that is being loaded, and this the only call for it.
    pub(in crate::kernel) unsafe fn lasting_arguments(
        module: *mut bindings::module,
        arguments: &mut [u8],
    ) -> Result<*mut u8> {
        let flags = bindings::GFP_KERNEL | bindings::__GFP_NOWARN;
        // SAFETY: It copies these bytes. Only this call sets the field, which is null.
        let copy = unsafe {
            (*module).args = bindings::kmemdup_nul(arguments.as_ptr(), arguments.len(), flags);
            (*module).args
        };
        (!copy.is_null())
            .then_some(copy)
            .ok_or_else(Fault::out_of_memory)
    }

    pub(in crate::kernel) fn kept_arguments(module: &bindings::module) -> *const u8 {
        module.args
    }
}
