// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers over the kernel's services. All of rsloader's `unsafe` code is here.
//!
//! "Safe" ends where a module's own code begins: once that runs, it can do anything.
//!
//! docs/architecture.md has the order of the locks. None is held while a module's
//! code runs, because that may load another module.

pub(crate) mod audit;
mod bindings;
pub(crate) mod caller;
pub(crate) mod contents;
mod definitions;
mod exports;
pub(crate) mod file;
mod kthread;
mod lock;
pub(crate) mod misc;
pub(crate) mod module;
pub(crate) mod module_list;
pub(crate) mod notifier;
mod oops;
pub(crate) mod policy;
mod series;
mod services;
pub(crate) mod uapi;
pub(crate) mod unpack;
pub(crate) mod usage;
pub(crate) mod worker;

use crate::base::fault::{Errno, Fault};
use crate::link::target::{Abi, Config};
use crate::link::{Running, Target};
use exports::KernelExports;
use kernel::prelude::*;

/// The highest error number.
pub(crate) const MAX_ERRNO: i32 = bindings::MAX_ERRNO as i32;

// The linker, which cannot see the kernel's headers, has the error numbers that it needs.
const _: () = {
    macro_rules! same_errno {
        ($($name:ident)+) => { $(assert!(Errno::$name.0 == bindings::$name as i32);)+ };
    }
    same_errno!(EPERM ENOENT EINTR ENOEXEC ENOMEM EBUSY EEXIST EINVAL EFBIG);
    same_errno!(ENOPKG EBADMSG ENOKEY EKEYREJECTED);
};

/// The running kernel.
///
/// # Invariants
///
/// While one exists, every entry of [`services`] is bound. So whatever is reached only through one,
/// or through what one has made, may use them.
pub(crate) struct Kernel {
    abi: Abi,
    arch: module::arch::Linker,
    exports: KernelExports,
    vermagic: &'static [u8],
}

impl Kernel {
    /// Finds what rsloader needs of the kernel, or logs what is missing.
    pub(crate) fn new() -> Result<Self> {
        let btf = services::bind()?;
        let abi = Abi::from_btf(&btf).map_err(refuse_to_start)?;
        Ok(Self {
            abi,
            arch: module::arch::config(),
            exports: KernelExports::new().map_err(refuse_to_start)?,
            // SAFETY: The services are bound, and this one is a constant string.
            vermagic: unsafe { CStr::from_char_ptr(services::vermagic()) }.to_bytes(),
        })
    }

    /// What the linker needs to know of it.
    pub(crate) fn target(&self) -> Target<'_> {
        Target {
            arch: &self.arch,
            abi: &self.abi,
            config: Config {
                modversions: cfg!(CONFIG_MODVERSIONS),
                force_load: cfg!(CONFIG_MODULE_FORCE_LOAD),
                allow_missing_namespaces: cfg!(CONFIG_MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS),
                livepatch: cfg!(CONFIG_LIVEPATCH),
                allocation_tags: self.keeps_tags_apart(),
            },
            vermagic: self.vermagic,
            should_stop: caller::should_stop,
            in_parallel: |jobs| worker::on_all_cpus(jobs, |job| job()),
        }
    }
}

impl Running for Kernel {
    fn word(&self, address: u64) -> Option<u64> {
        let (mut word, from) = (0_u64, address as *const c_void);
        // The word may be in a static key, which another load changes in several steps.
        // SAFETY: The copy writes that many bytes, and fails where it cannot read them.
        let status = unsafe {
            #[cfg(CONFIG_JUMP_LABEL)]
            services::jump_label_lock();
            let status =
                bindings::copy_from_kernel_nofault((&raw mut word).cast(), from, size_of::<u64>());
            #[cfg(CONFIG_JUMP_LABEL)]
            services::jump_label_unlock();
            status
        };
        (status == 0).then_some(word)
    }

    fn is_writable(&self, address: u64) -> bool {
        // SAFETY: It only walks the kernel's page tables.
        unsafe { bindings::rsloader_is_writable(address as usize) }
    }

    fn is_text(&self, address: u64) -> bool {
        // SAFETY: It only compares the address.
        unsafe { services::kernel_text_address(address as usize) != 0 }
    }
}

fn refuse_to_start(fault: Fault) -> Error {
    pr_err!("{}\n", format_args!("{}", fault.facts()));
    error_of(fault.errno())
}

/// The kernel's form of a fault's error number.
pub(crate) fn error_of(errno: Errno) -> Error {
    Error::from_errno(-errno.0)
}

/// A fault's form of the kernel's `error`.
pub(crate) fn errno_of(error: Error) -> Errno {
    Errno(-error.to_errno())
}

/// The `count` items at `items`, which may be null if there are none.
///
/// # Safety
///
/// Unless `count` is 0, they must be valid, and not written to, for `'a`.
unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    match count {
        0 => &[],
        // SAFETY: By this function's contract.
        _ => unsafe { core::slice::from_raw_parts(items, count) },
    }
}
