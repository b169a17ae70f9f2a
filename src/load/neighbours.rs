// SPDX-License-Identifier: GPL-2.0

//! A load's dealings with other modules: one that has its name, and those that it imports from.

use crate::base::prelude::*;
use crate::kernel::module::{Entry, ModuleList, State, Wait};
use crate::kernel::Kernel;
use crate::link::Object;
use core::fmt::Display;
use kernel::prelude::{Error, ETIMEDOUT};

/// Succeeds if no module has the name of `object`. If one is loading, its fate decides the fault.
#[doc(alias = "module_patient_check_exists")]
pub(super) fn wait_for_name(kernel: &Kernel, object: &Object<'_>, wait: Wait) -> Result {
    let name = object.name.as_bytes();
    if kernel.modules().named(name).is_none() {
        return Ok(());
    }
    let is_settled = |list: &ModuleList<'_>| list.named(name).is_none_or(Entry::is_settled);
    kernel
        .wait_for_modules(wait, is_settled)
        .map_err(|error| match error {
            ETIMEDOUT => fault!(NAME_BUSY, "another load of this name is still in its init"),
            _ => interrupted(error),
        })?;
    match kernel.modules().named(name) {
        Some(other) if other.state() == State::Live => Err(already_loaded(object, other)),
        Some(other) if other.has_crashed() => Err(fault!(
            CRASHED,
            "an earlier load of this name crashed, and its module is still there"
        )),
        _ => Err(name_busy()),
    }
}

/// The fault of a load that has found its name taken, after all.
pub(super) fn name_taken(kernel: &Kernel, object: &Object<'_>, wait: Wait) -> Fault {
    wait_for_name(kernel, object, wait)
        .err()
        .unwrap_or_else(name_busy)
}

fn name_busy() -> Fault {
    fault!(
        NAME_BUSY,
        "another module of this name is being unloaded, or has just failed to load"
    )
}

/// Waits for the init of the module with this `id`, which a load imports from.
#[doc(alias = "resolve_symbol_wait")]
pub(super) fn wait_for_provider(kernel: &Kernel, id: usize) -> Result {
    let list = kernel.modules();
    let Some(provider) = list.with_id(id) else {
        return Ok(());
    };
    let name = Escaped(provider.name());
    let provider_is = Text::new(format_args!("{name}, which the module imports from,"));
    if provider.has_crashed() {
        return Err(fault!(
            CRASHED,
            "{provider_is} crashed while it was being loaded"
        ));
    }
    if provider.state() == State::Going {
        let fault = fault!(PROVIDER_BUSY, "{provider_is} is being unloaded");
        return Err(fault.with_errno(Errno::ENOENT));
    }
    drop(list);
    let is_settled = |list: &ModuleList<'_>| list.with_id(id).is_none_or(Entry::is_settled);
    let waited = kernel.wait_for_modules(Wait::Limited, is_settled);
    waited.map_err(|error| match error {
        ETIMEDOUT => fault!(
            PROVIDER_BUSY,
            "the init of {provider_is} has not returned after {} seconds",
            Wait::SECONDS
        ),
        _ => interrupted(error),
    })
}

fn interrupted(error: Error) -> Fault {
    fault!(
        INTERRUPTED,
        "a signal came while the load waited for another module"
    )
    .with_errno(error)
}

fn already_loaded(object: &Object<'_>, loaded: Entry<'_>) -> Fault {
    fn hex(id: &[u8]) -> impl Display + '_ {
        written(move |f| id.iter().try_for_each(|byte| write!(f, "{byte:02x}")))
    }
    let name = object.name;
    match (loaded.build_id(), object.elf.build_id()) {
        (Some(theirs), Some(ours)) if theirs == ours => {
            fault!(
                ALREADY_LOADED,
                "{name} is loaded, and is the same build as this file (build id {})",
                hex(ours)
            )
        }
        (Some(theirs), Some(ours)) => fault!(
            ALREADY_LOADED,
            "{name} is loaded, and is a different build: its build id is {}, and this file's {}",
            hex(theirs),
            hex(ours)
        ),
        _ => fault!(
            ALREADY_LOADED,
            "{name} is loaded; without a build id in both, it may be another build"
        ),
    }
}
