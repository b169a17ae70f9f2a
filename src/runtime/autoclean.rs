// SPDX-License-Identifier: GPL-2.0

//! Which marked modules have been idle for long enough. The caller of a sweep unloads them.

use crate::base::buffer::Buffer;
use crate::base::text::{Escaped, Text};
use crate::kernel::module_list::{Entry, State};
use crate::kernel::usage::Watch;
use crate::kernel::Kernel;
use crate::link::{Fault, Result};
use crate::load::Mark;
use core::fmt::{self, Display};
use kernel::prelude::{pin_data, pin_init, KVec, PinInit, GFP_KERNEL};
use kernel::sync::{new_mutex, Mutex};

/// A module is due once so many sweeps in a row have found it idle.
const SWEEPS: u8 = 2;

struct Marked {
    id: usize,
    mark: Mark,
    /// How many sweeps in a row have found it idle, up to [`SWEEPS`].
    idle_sweeps: u8,
}

#[derive(Default)]
struct Table {
    marked: KVec<Marked>,
    /// It sees the uses since the last sweep.
    watch: Option<Watch>,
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

    pub(super) fn add(&self, id: usize, mark: Mark) -> Result {
        let marked = Marked {
            id,
            mark,
            idle_sweeps: 0,
        };
        let pushed = self.table.lock().marked.push(marked, GFP_KERNEL);
        pushed.map_err(|_| Fault::out_of_memory())
    }

    pub(super) fn remove(&self, id: usize) {
        self.table.lock().marked.retain(|marked| marked.id != id);
    }

    /// Takes the mark off the module `name`, if it has one.
    pub(crate) fn keep(&self, kernel: &Kernel, name: &[u8]) {
        let mut table = self.table.lock();
        let id = kernel.modules().named(name).map(Entry::id);
        table.marked.retain(|marked| Some(marked.id) != id);
    }

    /// Judges each marked module, users before what they use. The caller knows those named in `busy`
    /// to be at work.
    pub(crate) fn sweep(&self, kernel: &Kernel, busy: &[u8]) -> Result<Buffer<Text>> {
        let mut table = self.table.lock();
        let Table { marked, watch } = &mut *table;
        // The new watch begins before the old one is read, so that no use falls between them.
        let ids = marked.iter().map(|marked| marked.id);
        let next = (!marked.is_empty()).then(|| Watch::new(ids)).transpose()?;
        let mut lines = Buffer::with_capacity(marked.len())?;
        let last = core::mem::replace(watch, next);

        let list = kernel.modules();
        for entry in list.entries() {
            let sweeps_of = |id| marked.iter().find(|m| m.id == id).map(|m| m.idle_sweeps);
            // A module is no more idle than those that use it.
            let users = entry.users().map(|id| sweeps_of(id).unwrap_or(0)).min();
            let Some(marked) = marked.iter_mut().find(|marked| marked.id == entry.id()) else {
                continue;
            };
            let work = Work::of(entry, &marked.mark, users, busy);
            marked.idle_sweeps = match work {
                Some(_) => 0,
                None if last.as_ref().is_some_and(|watch| watch.has_seen(marked.id)) => 1,
                None => (marked.idle_sweeps + 1).min(users.unwrap_or(SWEEPS)),
            };
            let name = Escaped(entry.name());
            lines.push(match (work, marked.idle_sweeps) {
                (Some(work), _) => Text::new(format_args!("busy {name} {work}")),
                (None, SWEEPS) => Text::new(format_args!("due {name}")),
                (None, _) => Text::new(format_args!("idle {name}")),
            })?;
        }
        Ok(lines)
    }
}

/// Why a module is not idle.
#[derive(Clone, Copy)]
enum Work<'m> {
    Changing,
    Counted,
    Used,
    Reported,
    Uncounted(&'m Text),
}

impl<'m> Work<'m> {
    /// `users` is the fewest sweeps that any module which uses it has been idle for.
    fn of(entry: Entry<'_>, mark: &'m Mark, users: Option<u8>, busy: &[u8]) -> Option<Self> {
        let is_reported = || busy.split(|&byte| byte == b' ').any(|n| n == entry.name());
        match &mark.uncounted {
            _ if entry.state() != State::Live => Some(Self::Changing),
            _ if entry.references() > entry.users().count() => Some(Self::Counted),
            _ if users == Some(0) => Some(Self::Used),
            _ if is_reported() => Some(Self::Reported),
            uncounted => uncounted.as_ref().map(Self::Uncounted),
        }
    }
}

impl Display for Work<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changing => f.write_str("it is being loaded or unloaded"),
            Self::Counted => f.write_str("it is in use"),
            Self::Used => f.write_str("a module that stays uses it"),
            Self::Reported => f.write_str("it is bound to a device"),
            Self::Uncounted(symbol) => write!(f, "it may be at work through {symbol}"),
        }
    }
}
