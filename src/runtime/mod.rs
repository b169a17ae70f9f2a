// SPDX-License-Identifier: GPL-2.0

//! What rsloader keeps between loads: who watches them, which modules are marked for autoclean, and
//! the services that a loaded module may call.

pub(crate) mod autoclean;
pub(crate) mod events;
mod library;

use crate::kernel::module::{Host, Tenant};
use crate::kernel::notifier::{Change, Observer};
use crate::kernel::Kernel;
use crate::link::object::Name;
use crate::link::{Fault, Result};
use crate::load::{self, Attempt, Prepared, Runner};
use autoclean::Marks;
use events::Events;
use kernel::prelude::{c_int, pin_data, try_pin_init, CStr, Error, InPlaceInit, GFP_KERNEL};
use kernel::sync::Arc;

/// The one instance of rsloader.
#[pin_data]
pub(crate) struct Runtime {
    pub(crate) kernel: Kernel,
    #[pin]
    pub(crate) events: Events,
    #[pin]
    pub(crate) marks: Marks,
}

impl Runtime {
    /// Finds what rsloader needs of the kernel.
    pub(crate) fn new() -> kernel::error::Result<Arc<Self>> {
        let runtime = try_pin_init!(Self {
            kernel: Kernel::new()?,
            events <- Events::new(),
            marks <- Marks::new(),
        });
        Arc::pin_init(runtime, GFP_KERNEL)
    }

    /// Loads the module that `prepare` yields, if it yields one.
    pub(crate) fn load<'r>(
        self: &'r Arc<Self>,
        runner: Runner,
        attempt: &mut Attempt,
        prepare: impl FnOnce(&mut Attempt) -> Result<Option<Prepared<'r>>>,
    ) -> Result {
        let own = self.events.own_load(None)?;
        let Some(Prepared { module, mark }) = prepare(attempt)? else {
            return Ok(());
        };
        if let Some(mark) = mark {
            self.marks.add(module.id(), mark)?;
        }
        load::initialise(runner, attempt, || {
            let _own = self.events.own_load(Some(&own))?;
            module.start(self.clone())
        })
    }

    /// [`Attempt::conclude`], which those who watch hear of too.
    pub(crate) fn conclude(
        &self,
        attempt: &mut Attempt,
        result: Result,
        takes_report: bool,
    ) -> kernel::error::Result {
        let verdict = attempt.conclude(result, takes_report);
        if let (Err(error), false) = (verdict, attempt.is_dry_run()) {
            self.events.refused(error, attempt);
        }
        verdict
    }

    /// Reports a refusal that comes before any object is looked at, and returns its error.
    pub(crate) fn refuse(&self, fault: Fault) -> Error {
        let error = crate::kernel::error_of(fault.errno());
        let attempt = Attempt::new(false);
        let verdict =
            attempt.and_then(|mut attempt| self.conclude(&mut attempt, Err(fault), false));
        verdict.err().unwrap_or(error)
    }
}

impl Observer for Runtime {
    fn observe(&self, id: usize, name: &[u8], change: Change) {
        self.marks.changed(&self.kernel, id, name, change);
        self.events.changed(name, change);
    }
}

impl Host for Runtime {
    fn open(self: Arc<Self>, tenant: &Tenant, name: &CStr) -> Option<usize> {
        library::explained(tenant, "dlopen", library::open(&self, tenant, name))
    }

    fn symbol(&self, tenant: &Tenant, handle: usize, name: &[u8]) -> Option<u64> {
        let address = library::symbol(&self.kernel, tenant, handle, name);
        library::explained(tenant, "dlsym", address)
    }

    fn ended(&self, name: Name, status: c_int) {
        load::Log::new(Some(name), false).line(format_args!("ended with status {status}"));
        self.events.ended(name, status);
    }
}
