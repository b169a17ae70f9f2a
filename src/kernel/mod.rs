// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers over the kernel. All of the module's `unsafe` code is here.
//!
//! They trust the addresses in a [`Linked`](module::Linked), which only the link function can make,
//! and nothing else that safe code says. "Safe" ends where a module's own code begins: once that
//! runs, it can do anything.
//!
//! docs/architecture.md has the order of the locks. None is held while a module's code runs,
//! because that may load another module.

mod arch;
mod bindings;
pub(crate) mod client;
mod fastpath;
pub(crate) mod module;
mod series;
pub(crate) mod sys;
mod unexported;

use crate::base::fault::{Errno, Fault};
use crate::link::target::{Abi, Config};
use crate::link::types::btf::Btf;
use crate::link::{Running, Target};
use kernel::prelude::*;
use module::KernelExports;
use sys::{task, workqueue};

/// The highest error number.
pub(crate) const MAX_ERRNO: i32 = bindings::MAX_ERRNO as i32;

// The linker, which cannot see the kernel's headers, has the error numbers that it needs.
const _: () = {
    macro_rules! same_errno {
        ($($name:ident)+) => { $(assert!(Errno::$name.0 == bindings::$name as i32);)+ };
    }
    same_errno!(EPERM ENOENT EINTR ENOEXEC ENOMEM EBUSY EEXIST EINVAL EFBIG);
    same_errno!(ENOPKG EBADMSG ECANCELED ENOKEY EKEYREJECTED);
};

/// The running kernel.
///
/// # Invariants
///
/// Once there has been one, all of [`unexported`] is bound. Whatever uses that is reached only
/// through a `Kernel`, or through what one has made.
pub(crate) struct Kernel {
    abi: Abi,
    btf: Btf<'static>,
    arch: arch::Linker,
    exports: KernelExports,
    vermagic: &'static [u8],
}

impl Kernel {
    /// Finds what rsloader needs of the kernel, or logs what is missing.
    pub(crate) fn new() -> Result<Self> {
        let btf = unexported::bind()?;
        let abi = Abi::from_btf(&btf).map_err(refuse_to_start)?;
        Ok(Self {
            abi,
            btf,
            arch: arch::config(),
            exports: KernelExports::new().map_err(refuse_to_start)?,
            // SAFETY: It is bound by now, and is a constant string.
            vermagic: unsafe { CStr::from_char_ptr(unexported::vermagic()) }.to_bytes(),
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
            should_stop: task::should_stop,
            in_parallel: |jobs| workqueue::on_all_cpus(jobs, |job| job()),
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
            unexported::jump_label_lock();
            let status =
                bindings::copy_from_kernel_nofault((&raw mut word).cast(), from, size_of::<u64>());
            #[cfg(CONFIG_JUMP_LABEL)]
            unexported::jump_label_unlock();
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
        unsafe { unexported::kernel_text_address(address as usize) != 0 }
    }
}

fn refuse_to_start(fault: Fault) -> Error {
    pr_err!("{}\n", format_args!("{}", fault.facts()));
    fault.into()
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        Self::from_errno(-errno.0)
    }
}

impl From<Error> for Errno {
    fn from(error: Error) -> Self {
        Self(-error.to_errno())
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.errno().into()
    }
}

impl From<kernel::alloc::AllocError> for Fault {
    fn from(_: kernel::alloc::AllocError) -> Self {
        Self::out_of_memory()
    }
}

/// Where the 32 bits at `offset` point, counted from their own address.
///
/// # Safety
///
/// `offset` must be readable. It need not be aligned, since objtool does not align its tables.
#[inline]
unsafe fn offset_to_ptr(offset: *const i32) -> *const u8 {
    // SAFETY: The caller says that it is readable.
    let distance = unsafe { offset.read_unaligned() } as isize;
    core::ptr::with_exposed_provenance(offset.expose_provenance().wrapping_add_signed(distance))
}

/// The string at `pointer`, or the empty one for null.
///
/// # Safety
///
/// Unless it is null, it must be a string that is not written to for `'a`.
unsafe fn string<'a>(pointer: *const c_char) -> &'a CStr {
    match pointer.is_null() {
        true => c"",
        // SAFETY: It is not null, and so the caller says that it is a string.
        false => unsafe { CStr::from_char_ptr(pointer) },
    }
}

/// The `count` items at `items`, which may be null if there are none.
///
/// # Safety
///
/// Unless `count` is 0, they must be valid, and not written to, for `'a`.
unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    match count {
        0 => &[],
        // SAFETY: There are some, and so the caller says that they are valid.
        _ => unsafe { core::slice::from_raw_parts(items, count) },
    }
}
