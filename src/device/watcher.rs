// SPDX-License-Identifier: GPL-2.0

//! Reading events from the device.

use crate::base::buffer::Buffer;
use crate::runtime::events::ReaderId;
use crate::runtime::Runtime;
use kernel::fs::File;
use kernel::iov::IovIterDest;
use kernel::prelude::*;
use kernel::sync::poll::PollTable;
use kernel::sync::{new_mutex, Arc, Mutex};

/// A file that is open for reading.
#[pin_data]
pub(super) struct Watcher {
    reader: Subscription,
    /// Events, and how many of their bytes are read. No load waits for this lock, as it would for
    /// that of the events if a copy to user space stalled.
    #[pin]
    taken: Mutex<(Buffer<u8>, usize)>,
}

struct Subscription {
    runtime: Arc<Runtime>,
    id: ReaderId,
}

impl Watcher {
    pub(super) fn new(runtime: &Arc<Runtime>) -> Result<Pin<KBox<Self>>> {
        let reader = Subscription {
            id: runtime.events.subscribe()?,
            runtime: runtime.clone(),
        };
        let watcher = try_pin_init!(Self {
            reader,
            taken <- new_mutex!((Buffer::new(), 0)),
        });
        KBox::pin_init(watcher, GFP_KERNEL)
    }

    pub(super) fn read(&self, file: &File, to: &mut IovIterDest<'_>) -> Result<usize> {
        while !to.is_empty() {
            match self.copy(to)? {
                0 if file.flags() & kernel::fs::file::flags::O_NONBLOCK != 0 => return Err(EAGAIN),
                0 => self.reader.runtime.events.wait(self.reader.id)?,
                count => return Ok(count),
            }
        }
        Ok(0)
    }

    /// Copies what there is, which may be nothing.
    fn copy(&self, to: &mut IovIterDest<'_>) -> Result<usize> {
        let (events, read) = &mut *self.taken.lock();
        if *read == events.len() {
            (*events, *read) = (self.reader.runtime.events.take(self.reader.id)?, 0);
        }
        let unread = events.get(*read..).unwrap_or_default();
        let count = to.copy_to_iter(unread);
        *read += count;
        (count > 0 || unread.is_empty())
            .then_some(count)
            .ok_or(EFAULT)
    }

    pub(super) fn is_readable(&self, file: &File, table: &PollTable<'_>) -> bool {
        self.reader.runtime.events.poll(self.reader.id, file, table) || {
            let (events, read) = &*self.taken.lock();
            *read < events.len()
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.runtime.events.unsubscribe(self.id);
    }
}
