// SPDX-License-Identifier: GPL-2.0

//! A `struct module`, from memory to a live module.
//!
//! Each stage consumes the one before it, and undoes its own part when it is dropped, before the
//! stage inside it does. So a load that fails at any point unwinds in the right order.
//!
//! | Stage | What the kernel has of the module |
//! |---|---|
//! | [`Memory`] | Nothing |
//! | [`Unlisted`] | Nothing; its struct is filled in from a [`Linked`] |
//! | [`Listed`] | Its name, its addresses, its hold on other modules, its taints |
//! | [`Patched`] | Its code is patched for this CPU, and known to ftrace |
//! | [`Formed`] | Its exports and bug table; its pages are protected |
//! | [`Announced`] | Whatever the notifiers take: tracepoints, static keys, BTF and more |
//! | [`Published`] | Its folder in sysfs |
//!
//! [`Published::start`] runs init and, if that succeeds, leaves everything to the kernel.

mod announced;
pub(super) mod arch;
mod claim;
mod describe;
mod environment;
mod formed;
#[cfg(CONFIG_DYNAMIC_FTRACE)]
mod ftrace;
mod listed;
#[cfg(CONFIG_LIVEPATCH)]
mod livepatch;
mod loading;
mod memory;
mod params;
mod providers;
mod published;
mod section_table;
mod taint;
mod tenant;
mod unlisted;
mod window;

pub(crate) use claim::Claim;
pub(crate) use environment::{interrupted, Linked};
pub(crate) use loading::Loading;
pub(crate) use published::Published;
pub(crate) use tenant::{Host, Tenant};

use announced::Announced;
use formed::{Formed, Patched};
use listed::Listed;
use memory::Memory;
use providers::Providers;
use unlisted::Unlisted;

use super::module_list::State;
use super::{bindings, errno_of, services, Kernel};
use crate::base::fault::{fault, Result};
use crate::link::object::Name;
use kernel::prelude::*;

/// Turns the `status` of one `step` of the kernel's into a fault.
fn step(what: &str, status: c_int) -> Result {
    kernel::error::to_result(status).map_err(|error| {
        fault!(REGISTRATION_FAILED, "{what} fails with {error:?}").with_errno(errno_of(error))
    })
}

impl Kernel {
    /// Gives the module `name`, whose load has crashed, the taint `D`, and ends what waits for it.
    pub(crate) fn mark_crashed(&self, name: Name) {
        let list = self.modules();
        let entry = list.named(name.as_bytes());
        let Some(entry) = entry.filter(|entry| entry.state() == State::Coming) else {
            return;
        };
        let module = entry.as_ptr();
        // SAFETY: The locked list keeps the module valid, and the flag is a bit of this word.
        unsafe { bindings::set_bit(bindings::TAINT_DIE as usize, &raw mut (*module).taints) };
        tenant::stop_program(entry);
        // SAFETY: The queue is static.
        unsafe { bindings::rsloader_wake_up_all(services::module_wq()) };
    }
}

/// Sets the state, which others read without a lock.
///
/// # Safety
///
/// `module` must be valid, and ready for what the kernel does to modules in that `state`.
unsafe fn set_state(module: *mut bindings::module, state: bindings::module_state) {
    // SAFETY: By this function's contract.
    unsafe { (&raw mut (*module).state).write_volatile(state) };
}

/// Makes the zeroed `module` an unformed one called `name`.
fn christen(module: &mut bindings::module, name: &[u8]) {
    module.state = bindings::module_state_MODULE_STATE_UNFORMED;
    // A name was measured against this field, and the last byte stays zero in any case.
    let room = module.name.len() - 1;
    for (to, from) in module.name.iter_mut().take(room).zip(name) {
        *to = *from;
    }
}

/// An unformed module that has a name and nothing else.
fn stand_in(name: &[u8]) -> Result<KBox<bindings::module>> {
    let module = KBox::<bindings::module>::new_uninit(GFP_KERNEL | __GFP_ZERO);
    let module = module.map_err(|_| crate::link::Fault::out_of_memory())?;
    // SAFETY: The flag has zeroed it, which is valid for this C struct.
    let mut module = unsafe { module.assume_init() };
    christen(&mut module, name);
    Ok(module)
}
