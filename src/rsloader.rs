// SPDX-License-Identifier: GPL-2.0

//! rsloader: the module loader, in safe Rust. docs/architecture.md is the map.

#![deny(unsafe_code)]
// A panic is a crash in the kernel.
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unreachable,
    clippy::unwrap_used
)]

#[allow(dead_code, unreachable_pub, reason = "the host crate has it too")]
mod base;
mod device;
#[expect(unsafe_code, reason = "this is the one place for it")]
#[cfg_attr(
    not(all(
        CONFIG_LIVEPATCH,
        CONFIG_MODULE_SIG,
        CONFIG_SECURITY,
        CONFIG_UNWINDER_ORC,
        CONFIG_DEBUG_INFO_BTF_MODULES,
        CONFIG_DYNAMIC_FTRACE
    )),
    allow(unused, reason = "what these features would use")
)]
mod kernel;
#[allow(
    dead_code,
    unreachable_pub,
    unused_imports,
    reason = "it is also a crate for the host"
)]
mod link;
mod load;
mod runtime;
#[allow(dead_code, unreachable_pub, reason = "the host crate has it too")]
mod unpack;

use crate::kernel::sys::miscdevice::Registration;
use crate::kernel::sys::notifier::Notifier;
use crate::runtime::Runtime;
use ::kernel::prelude::*;

module! {
    type: Rsloader,
    name: "rsloader",
    description: "Loads the modules that are written to /dev/rsloader",
    license: "GPL",
}

struct Rsloader {
    _device: Pin<KBox<Registration<device::Session>>>,
    _notifier: Pin<KBox<Notifier<Runtime>>>,
}

impl ::kernel::Module for Rsloader {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let runtime = Runtime::new()?;
        Ok(Self {
            _notifier: KBox::pin_init(Notifier::new(runtime.clone()), GFP_KERNEL)?,
            _device: KBox::pin_init(Registration::new(runtime), GFP_KERNEL)?,
        })
    }
}
