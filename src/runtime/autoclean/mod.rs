// SPDX-License-Identifier: GPL-2.0

//! Which marked modules have nothing to lose, and have been idle for long enough. The caller of a
//! sweep unloads them.

mod claims;
mod opener;

pub(crate) use opener::Opener;

use crate::base::prelude::*;
use crate::kernel::module::{Entry, State};
use crate::kernel::sys::notifier::Change;
use crate::kernel::sys::usage::Watch;
use crate::kernel::Kernel;
use crate::link::object::Name;
use crate::load::Mark;
use claims::Claims;
use core::fmt::Display;
use kernel::prelude::{pin_data, pin_init, PinInit};
use kernel::sync::{new_mutex, Mutex};

/// A module is due once so many sweeps in a row have found it idle.
const SWEEPS: u8 = 2;

struct Marked {
    id: usize,
    name: Name,
    /// Why it may have something to lose.
    doubt: Option<Text>,
    /// How many sweeps in a row have found it idle, up to [`SWEEPS`].
    idle_sweeps: u8,
}

#[derive(Default)]
struct Table {
    marked: Buffer<Marked>,
    /// The ids of the modules, marked or not, whose exports are harmless.
    libraries: Buffer<usize>,
    /// It sees the uses since the last sweep.
    watch: Option<Watch>,
    claims: Claims,
    /// How many [`Opener`]s can write.
    writers: usize,
    last_opener: u64,
}

/// The marked modules. Its lock is taken outside `module_mutex`.
#[pin_data]
pub(crate) struct Marks {
    #[pin]
    table: Mutex<Table>,
}

impl Marks {
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self { table <- new_mutex!(Table::default()) })
    }

    pub(super) fn add(&self, id: usize, mut mark: Mark) -> Result {
        let mut table = self.table.lock();
        let is_library = |id| table.libraries.contains(&id);
        let mut doubts = mark.doubts.iter_mut();
        let doubt = doubts.find(|doubt| !doubt.provider.is_some_and(is_library));
        let doubt = doubt.map(|doubt| core::mem::take(&mut doubt.reason));
        if mark.is_library && doubt.is_none() {
            table.libraries.push(id)?;
        }
        if mark.is_requested {
            table.marked.push(Marked {
                id,
                name: mark.name,
                doubt,
                idle_sweeps: 0,
            })?;
        }
        Ok(())
    }

    /// The module with this `id` and `name` has had a `change`.
    pub(super) fn changed(&self, kernel: &Kernel, id: usize, name: &[u8], change: Change) {
        if change == Change::Coming {
            return;
        }
        let mut table = self.table.lock();
        if change == Change::Loaded {
            // Its loader still holds it, so no sweep can have come between.
            return table.claims.revoke(kernel, |claimed| claimed == name);
        }
        table.marked.retain(|marked| marked.id != id);
        table.libraries.retain(|&library| library != id);
        if change == Change::Unloaded {
            table.claims.unloaded(name);
        }
    }

    /// Takes the mark off the module `name`, if it has one.
    pub(crate) fn keep(&self, kernel: &Kernel, name: &[u8]) {
        let mut table = self.table.lock();
        table.marked.retain(|marked| marked.name.as_bytes() != name);
        table.claims.revoke(kernel, |claimed| claimed == name);
    }

    /// Judges each marked module for `opener`, users before what they use. The caller knows those
    /// named in `busy` to be at work.
    pub(crate) fn sweep(
        &self,
        kernel: &Kernel,
        opener: &Opener,
        busy: &[u8],
    ) -> Result<Buffer<Text>> {
        // To end a watch takes a grace period, which no load is to wait for: it outlives the lock.
        let last;
        let mut table = self.table.lock();
        let is_loading = table.writers > usize::from(opener.writes);
        let Table {
            marked,
            watch,
            claims,
            ..
        } = &mut *table;
        claims.end(opener.id);
        // The new watch begins before the old one is read, so that no use falls between them.
        let ids = marked.iter().filter(|m| m.doubt.is_none()).map(|m| m.id);
        let next = ids.clone().next().map(|_| Watch::new(ids)).transpose()?;
        last = core::mem::replace(watch, next);

        let (list, mut lines, mut claimed) = (kernel.modules(), Buffer::new(), 0_usize);
        for entry in list.entries() {
            let sweeps_of = |id| marked.iter().find(|m| m.id == id).map(|m| m.idle_sweeps);
            // A module is no more idle than those that use it.
            let users = entry.users().map(|id| sweeps_of(id).unwrap_or(0)).min();
            let Some(marked) = marked.iter_mut().find(|marked| marked.id == entry.id()) else {
                continue;
            };
            let work = work_of(entry, users, busy, is_loading);
            let doubt = marked.doubt.as_ref().map(|doubt| doubt as &dyn Display);
            let reason = doubt.or(work.as_ref().map(|work| work as &dyn Display));
            marked.idle_sweeps = match reason {
                Some(_) => 0,
                None if last.as_ref().is_some_and(|watch| watch.has_seen(marked.id)) => 1,
                None => (marked.idle_sweeps + 1).min(users.unwrap_or(SWEEPS)),
            };
            let name = marked.name;
            lines.push(match (reason, marked.idle_sweeps) {
                (Some(reason), _) => Text::new(format_args!("busy {name} {reason}")),
                (None, SWEEPS) => {
                    claims.add(opener.id, name)?;
                    claimed += 1;
                    Text::new(format_args!("due {name}"))
                }
                (None, _) => Text::new(format_args!("idle {name}")),
            })?;
        }
        if claimed > 0 {
            lines.push(Text::new(format_args!("claimed {claimed}")))?;
        }
        Ok(lines)
    }
}

/// Why a module is not idle. `users` is the fewest sweeps that any which uses it has been idle for.
fn work_of(
    entry: Entry<'_>,
    users: Option<u8>,
    busy: &[u8],
    is_loading: bool,
) -> Option<&'static str> {
    let is_reported = || busy.split(|&byte| byte == b' ').any(|n| n == entry.name());
    Some(match entry.state() {
        State::Live if entry.references() > entry.users().count() => "it is in use",
        State::Live if is_loading => "a load may need it: /dev/rsloader is open for writing",
        State::Live if users == Some(0) => "a module that stays uses it",
        State::Live if is_reported() => "the caller says that it is at work",
        State::Live => return None,
        _ => "it is being loaded or unloaded",
    })
}
