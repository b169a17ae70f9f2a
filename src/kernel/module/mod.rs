// SPDX-License-Identifier: GPL-2.0

//! What `kernel/module/` has: the list of modules, and the way of one from memory to being live.
//!
//! Each stage consumes the one before it, and undoes its own part when it is dropped, before the
//! stage inside it does. So a load that fails at any point unwinds as `load_module`'s labels do.
//!
//! | Stage | What the kernel has of the module |
//! |---|---|
//! | [`Linked`] | Nothing; its memory is relocated and checked |
//! | [`Allocated`] | Nothing; its `struct module` is filled in |
//! | [`Unformed`] | Its name, its addresses, its hold on other modules, its taints |
//! | [`Finalized`] | Its code is patched for this CPU, and known to ftrace |
//! | [`Formed`] | Its exports and bug table; its pages are protected |
//! | [`Coming`] | Whatever the notifiers take: tracepoints, static keys, BTF and more |
//! | [`Ready`] | Its folder in sysfs |
//!
//! [`Ready::start`] runs init and, if that succeeds, leaves everything to the kernel.

mod allocated;
#[cfg(CONFIG_DEBUG_INFO_BTF_MODULES)]
mod btf;
mod claim;
mod coming;
mod environment;
mod exports;
mod formed;
mod handle;
mod init;
mod kallsyms;
mod list;
#[cfg(CONFIG_LIVEPATCH)]
mod livepatch;
mod memory;
mod module_use;
mod params;
pub(super) mod sections;
mod shared_object;
mod signing;
mod sysfs;
mod taint;
mod unformed;

pub(crate) use claim::Claim;
pub(crate) use environment::Linked;
pub(crate) use handle::{Entry, State};
pub(crate) use init::Ready;
pub(crate) use list::{ModuleList, Wait};
pub(crate) use signing::Admitted;
pub(crate) use unformed::Unformed;

pub(super) use exports::KernelExports;
pub(super) use formed::Formed;
pub(super) use handle::{placeholder, Module};
pub(super) use list::ModuleMutex;
pub(super) use module_use::ModuleUse;

use super::bindings;
use crate::base::prelude::*;
use crate::link::section_table::SectionTable;
use allocated::Allocated;
use coming::Coming;
use formed::Finalized;
use kernel::prelude::c_int;
use memory::Memory;
use module_use::Providers;

/// Turns the `status` of one `step` of the kernel's into a fault.
fn step(what: &str, status: c_int) -> Result {
    kernel::error::to_result(status).map_err(|error| {
        fault!(REGISTRATION_FAILED, "{what} fails with {error:?}").with_errno(error)
    })
}

/// A `load_info` that says no more than where the file is.
fn load_info(bytes: *const [u8]) -> bindings::load_info {
    // SAFETY: The struct is integers and pointers, for which all zeroes is valid.
    let mut info: bindings::load_info = unsafe { core::mem::zeroed() };
    (info.hdr, info.len) = (bytes.cast_mut().cast(), bytes.len());
    info
}

/// A `load_info` that points into `table`.
fn load_info_of(table: &mut SectionTable) -> bindings::load_info {
    let count = table.count();
    let mut info = load_info(core::ptr::from_mut(table.bytes_mut()));
    info.sechdrs = info.hdr.wrapping_add(1).cast();
    info.secstrings = info.sechdrs.wrapping_add(count).cast();
    info
}
