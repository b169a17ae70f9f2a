// SPDX-License-Identifier: GPL-2.0

//! A load's dealings with other modules: one that has its name, and those that it imports from.

use crate::base::buffer::Buffer;
use crate::base::fault::{fault, Errno, Fault, Report, Result};
use crate::base::text::{written, Escaped};
use crate::kernel::module::Providers;
use crate::kernel::module_list::{own_id, Entry, ModuleList, State};
use crate::kernel::{errno_of, Kernel};
use crate::link::{Imports, Object};
use core::fmt::Display;
use kernel::prelude::{Error, ETIMEDOUT};

/// How long the stock loader waits for a provider's init.
pub(crate) const PATIENCE_SECONDS: u32 = 30;

/// Succeeds if no module has the name of `object`. If one is loading, its fate decides the fault.
pub(super) fn wait_for_name(kernel: &Kernel, object: &Object<'_>, patience: Option<u32>) -> Result {
    let name = object.name.as_bytes();
    if kernel.modules().named(name).is_none() {
        return Ok(());
    }
    let is_settled = |list: &ModuleList<'_>| {
        list.named(name)
            .is_none_or(|other| matches!(other.state(), State::Live | State::Going))
    };
    kernel
        .wait_for_modules(patience, is_settled)
        .map_err(|error| match error {
            ETIMEDOUT => fault!(NAME_BUSY, "another load of this name is still in its init"),
            _ => interrupted(error),
        })?;
    match kernel.modules().named(name) {
        Some(other) if other.state() == State::Live => Err(already_loaded(object, other)),
        _ => Err(name_busy()),
    }
}

pub(super) fn name_busy() -> Fault {
    fault!(
        NAME_BUSY,
        "another module of this name is being unloaded, or has just failed to load"
    )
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

/// Resolves the imports of `object`, and holds each module that provides one.
/// Imports that fail are in the `report`.
pub(super) fn resolve<'k>(
    kernel: &'k Kernel,
    object: &Object<'_>,
    report: &mut Report,
) -> Result<(Imports, Providers<'k>)> {
    loop {
        // In this order, the list is unlocked before the providers are dropped.
        let mut providers = Providers::new(kernel);
        let list = kernel.modules();
        let mut imports = Imports::resolve(object, &list, report)?;
        // A program's thread and its exit function are rsloader's code.
        if object.main.is_some() && !imports.providers.contains(&own_id()) {
            imports.providers.push(own_id())?;
        }
        if report.errno().is_some() {
            return Ok((imports, providers));
        }
        let Some(id) = hold_all(&imports.providers, &list, &mut providers)? else {
            return Ok((imports, providers));
        };

        let unready = list.with_id(id);
        let name = Buffer::copied(unready.map_or(&[][..], Entry::name))?;
        let name = Escaped(&name);
        if unready.is_none_or(|provider| provider.state() == State::Going) {
            let fault = fault!(
                PROVIDER_BUSY,
                "{name}, which the module imports from, is being unloaded"
            );
            return Err(fault.with_errno(Errno::ENOENT));
        }
        drop((list, providers));
        let is_ready =
            |list: &ModuleList<'_>| list.with_id(id).is_none_or(|p| p.state() != State::Coming);
        let waited = kernel.wait_for_modules(Some(PATIENCE_SECONDS), is_ready);
        waited.map_err(|error| match error {
            ETIMEDOUT => fault!(
                PROVIDER_BUSY,
                "the init of {name}, which the module imports from, has not returned after \
                 {PATIENCE_SECONDS} seconds"
            ),
            _ => interrupted(error),
        })?;
        object.target.checkpoint()?;
    }
}

/// Holds the modules with these `ids`, and returns the first that is not live.
fn hold_all(
    ids: &[usize],
    list: &ModuleList<'_>,
    held: &mut Providers<'_>,
) -> Result<Option<usize>> {
    for &id in ids {
        if !list
            .with_id(id)
            .map_or(Ok(false), |provider| held.add(provider))?
        {
            return Ok(Some(id));
        }
    }
    Ok(None)
}

fn interrupted(error: Error) -> Fault {
    fault!(
        INTERRUPTED,
        "a signal came while the load waited for another module"
    )
    .with_errno(errno_of(error))
}
