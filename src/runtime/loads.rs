// SPDX-License-Identifier: GPL-2.0

//! The loads that are under way. A module notifier tells ours from the stock loader's by its task.

use crate::kernel::sys::task;
use crate::link::object::Name;
use crate::link::Result;
use kernel::prelude::{pin_data, pin_init, KVec, PinInit, GFP_KERNEL};
use kernel::sync::{new_mutex, Mutex};
use kernel::task::Pid;

/// A task is in several at once if an init calls `dlopen`. Then its last one counts.
pub(super) struct Load {
    task: Pid,
    process: Pid,
    /// The module, once it is coming.
    pub(super) module: Option<Name>,
}

/// Nothing is locked inside its lock.
#[pin_data]
pub(super) struct Loads {
    #[pin]
    all: Mutex<KVec<Load>>,
}

impl Loads {
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self { all <- new_mutex!(KVec::new()) })
    }

    /// The current task begins a load.
    pub(super) fn begin(&self) -> Result {
        let (task, process) = task::ids();
        let load = Load {
            task,
            process,
            module: None,
        };
        Ok(self.all.lock().push(load, GFP_KERNEL)?)
    }

    /// The process whose load the current task is in, if any. That load's module may be `coming`.
    pub(super) fn current(&self, coming: Option<Name>) -> Option<Pid> {
        let ((task, _), mut all) = (task::ids(), self.all.lock());
        let mut loads = all.iter_mut();
        let load = loads.rfind(|load| load.task == task)?;
        load.module = load.module.or(coming);
        Some(load.process)
    }

    /// Ends the current task's load, if it has one.
    pub(super) fn end(&self) -> Option<Load> {
        let ((task, _), mut all) = (task::ids(), self.all.lock());
        let last = all.iter().rposition(|load| load.task == task)?;
        let load = all.remove(last).ok();
        if all.is_empty() {
            *all = KVec::new();
        }
        load
    }
}
