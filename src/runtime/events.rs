// SPDX-License-Identifier: GPL-2.0

//! The events that a read of the device gives. docs/device.md has their form.

use crate::base::buffer::Buffer;
use crate::base::text::Escaped;
use crate::kernel::sys::notifier::Change;
use crate::link::object::Name;
use crate::load::Attempt;
use core::fmt::{self, Write};
use kernel::fs::File;
use kernel::new_poll_condvar;
use kernel::prelude::*;
use kernel::sync::poll::{PollCondVar, PollTable};
use kernel::sync::{new_mutex, Mutex};
use kernel::task::Pid;

/// The most bytes that wait for one reader: some ten thousand loads.
const BACKLOG: usize = 1 << 20;

/// One open file that reads events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ReaderId(u64);

struct Reader {
    id: ReaderId,
    /// Whole events.
    waiting: Buffer<u8>,
    /// How many events after those found no room.
    lost: usize,
}

impl Reader {
    /// Appends all of `event`, or nothing.
    fn append(&mut self, event: fmt::Arguments<'_>) -> bool {
        let len = self.waiting.len();
        let written = writeln!(self.waiting, "event {event}");
        written.inspect_err(|_| self.waiting.truncate(len)).is_ok()
    }

    fn has_events(&self) -> bool {
        !self.waiting.is_empty() || self.lost > 0
    }
}

#[derive(Default)]
struct Table {
    readers: KVec<Reader>,
    readers_ever: u64,
}

/// Those who watch. Nothing is locked inside its lock.
#[pin_data]
pub(crate) struct Events {
    #[pin]
    table: Mutex<Table>,
    #[pin]
    readable: PollCondVar,
}

impl Events {
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            table <- new_mutex!(Table::default()),
            readable <- new_poll_condvar!(),
        })
    }

    /// `own` is the process that asked for the load, if that is one of ours.
    pub(super) fn changed(&self, name: &[u8], change: Change, own: Option<Pid>) {
        let (_, process) = crate::kernel::sys::task::ids();
        let (kind, loader, pid) = match (change, own) {
            (Change::Unloaded, _) => ("unloaded", "", process),
            (Change::Loaded, Some(process)) => ("loaded", "loader rsloader\n", process),
            (Change::Loaded, None) => ("loaded", "loader stock\n", process),
            // The verdict follows.
            (Change::Coming, _) | (Change::Failed, Some(_)) => return,
            (Change::Failed, None) => ("refused", "loader stock\n", process),
        };
        let name = Escaped(name);
        self.tell(format_args!("{kind}\n{loader}pid {pid}\nmodule {name}\n"));
    }

    pub(super) fn refused(&self, error: Error, attempt: &Attempt) {
        let ((_, pid), errno) = (crate::kernel::sys::task::ids(), -error.to_errno());
        self.tell(format_args!(
            "refused\nloader rsloader\npid {pid}\nerrno {errno}\n{attempt}"
        ));
    }

    pub(super) fn ended(&self, name: Name, status: c_int) {
        self.tell(format_args!("ended\nstatus {status}\nmodule {name}\n"));
    }

    fn tell(&self, event: fmt::Arguments<'_>) {
        let mut table = self.table.lock();
        for reader in table.readers.iter_mut() {
            let has_room = reader.lost == 0 && reader.waiting.len() < BACKLOG;
            reader.lost += usize::from(!(has_room && reader.append(event)));
        }
        if !table.readers.is_empty() {
            self.readable.notify_all();
        }
    }

    /// Keeps the events from now on for a new reader.
    pub(crate) fn subscribe(&self) -> Result<ReaderId> {
        let mut table = self.table.lock();
        table.readers_ever += 1;
        let id = ReaderId(table.readers_ever);
        let (waiting, lost) = (Buffer::new(), 0);
        table
            .readers
            .push(Reader { id, waiting, lost }, GFP_KERNEL)?;
        Ok(id)
    }

    /// Forgets a reader.
    pub(crate) fn unsubscribe(&self, id: ReaderId) {
        self.table.lock().readers.retain(|reader| reader.id != id);
    }

    /// Sleeps until there are events for a reader.
    pub(crate) fn wait(&self, id: ReaderId) -> Result {
        let mut table = self.table.lock();
        while !table.has_events(id) {
            if self.readable.wait_interruptible(&mut table) {
                return Err(ERESTARTSYS);
            }
        }
        Ok(())
    }

    /// Whether there are events for a reader. If not, `poller` hears when there are.
    pub(crate) fn poll(&self, id: ReaderId, file: &File, poller: &PollTable<'_>) -> bool {
        poller.register_wait(file, &self.readable);
        self.table.lock().has_events(id)
    }

    /// The events that wait for a reader.
    pub(crate) fn take(&self, id: ReaderId) -> Result<Buffer<u8>> {
        let mut table = self.table.lock();
        let reader = table.readers.iter_mut().find(|reader| reader.id == id);
        let reader = reader.ok_or(EBADF)?;
        let lost = reader.lost;
        if lost > 0 && !reader.append(format_args!("lost\ncount {lost}\n")) {
            return Err(ENOMEM);
        }
        reader.lost = 0;
        Ok(core::mem::take(&mut reader.waiting))
    }
}

impl Table {
    fn has_events(&self, id: ReaderId) -> bool {
        self.readers.iter().any(|r| r.id == id && r.has_events())
    }
}
