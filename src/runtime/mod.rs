// SPDX-License-Identifier: GPL-2.0

//! What rsloader keeps between loads: who watches them, which modules are marked for autoclean, and
//! the services that a loaded module may call.

#![forbid(unsafe_code)]

pub(crate) mod autoclean;
pub(crate) mod events;
mod library;
mod loads;

use crate::kernel::client::{Client, Services, Symbol};
use crate::kernel::sys::notifier::{Change, Observer};
use crate::kernel::Kernel;
use crate::link::object::Name;
use crate::link::{Fault, Result};
use crate::load::{self, Attempt, Prepared};
use autoclean::Marks;
use events::Events;
use kernel::prelude::{c_int, pin_data, try_pin_init, CStr, Error, InPlaceInit, GFP_KERNEL};
use kernel::sync::Arc;
use kernel::types::ScopeGuard;
use loads::Loads;

/// The one instance of rsloader.
#[pin_data]
pub(crate) struct Runtime {
    pub(crate) kernel: Kernel,
    #[pin]
    pub(crate) events: Events,
    #[pin]
    pub(crate) marks: Marks,
    #[pin]
    loads: Loads,
}

impl Runtime {
    /// Finds what rsloader needs of the kernel.
    pub(crate) fn new() -> kernel::error::Result<Arc<Self>> {
        let runtime = try_pin_init!(Self {
            kernel: Kernel::new()?,
            events <- Events::new(),
            marks <- Marks::new(),
            loads <- Loads::new(),
        });
        Arc::pin_init(runtime, GFP_KERNEL)
    }

    /// Loads the module that `prepare` yields, if it yields one.
    pub(crate) fn load<'r>(
        self: &'r Arc<Self>,
        attempt: &mut Attempt,
        prepare: impl FnOnce(&mut Attempt) -> Result<Option<Prepared<'r>>>,
    ) -> Result {
        self.loads.begin()?;
        let _end = ScopeGuard::new(|| _ = self.loads.end());
        let Some(Prepared {
            module,
            mark,
            runner,
        }) = prepare(attempt)?
        else {
            return Ok(());
        };
        if let Some(mark) = mark {
            self.marks.add(module.id(), mark)?;
        }
        load::initialise(&self.kernel, runner, attempt, || module.start(self))
    }

    /// Concludes the loads that the current task has died in.
    pub(crate) fn recover(&self) {
        while let Some(load) = self.loads.end() {
            self.refuse_module(load.module, load::crashed(&self.kernel, load.module));
        }
    }

    /// [`Attempt::conclude`], which those who watch hear of too.
    pub(crate) fn conclude(
        &self,
        attempt: &mut Attempt,
        result: Result,
        takes_report: bool,
    ) -> kernel::error::Result {
        let verdict = attempt.conclude(result, takes_report);
        if let (Err(error), false) = (verdict, attempt.is_dry_run || attempt.is_unprivileged()) {
            self.events.refused(error, attempt);
        }
        verdict
    }

    /// Reports a refusal that comes before any object is looked at, and returns its error.
    pub(crate) fn refuse(&self, fault: Fault) -> Error {
        self.refuse_module(None, fault)
    }

    fn refuse_module(&self, name: Option<Name>, fault: Fault) -> Error {
        let error = fault.errno().into();
        if let Ok(mut attempt) = Attempt::new(false) {
            attempt.name = name;
            // Its verdict is this error.
            let _ = self.conclude(&mut attempt, Err(fault), false);
        }
        error
    }
}

impl AsRef<Kernel> for Runtime {
    fn as_ref(&self) -> &Kernel {
        &self.kernel
    }
}

impl Observer for Runtime {
    fn observe(&self, id: usize, name: &[u8], change: Change) {
        self.marks.changed(&self.kernel, id, name, change);
        let coming = (change == Change::Coming).then(|| Name::new(name, usize::MAX).ok());
        let own = self.loads.current(coming.flatten());
        self.events.changed(name, change, own);
    }
}

impl Services for Runtime {
    fn open(self: Arc<Self>, client: &Client, name: &CStr) -> Option<usize> {
        library::explained(client, "dlopen", library::open(&self, client, name))
    }

    fn symbol(&self, client: &Client, handle: usize, name: &[u8]) -> Option<Symbol> {
        let symbol = library::symbol(&self.kernel, client, handle, name);
        library::explained(client, "dlsym", symbol)
    }

    fn ended(&self, name: Name, status: c_int) {
        load::log(
            Some(name),
            load::Level::Info,
            format_args!("ended with status {status}"),
        );
        self.events.ended(name, status);
    }
}
