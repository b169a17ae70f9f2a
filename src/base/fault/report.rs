// SPDX-License-Identifier: GPL-2.0

//! All that there is to say about one file.

use super::{Errno, Fault, Result};
use crate::base::buffer::Buffer;
use crate::base::text::{written, Text};
use core::fmt::{self, Display};

/// More faults than these are counted and not kept, so that no file can flood a log.
const MAX_FAULTS: usize = 16;
/// Likewise. Only a module's parameters can cause more than a dozen, and those come last.
const MAX_NOTES: usize = 64;

/// The faults and remarks of one load. Adding a fault needs no memory, so none can be lost.
#[derive(Default)]
pub struct Report {
    faults: [Option<Fault>; MAX_FAULTS],
    omitted: usize,
    notes: Buffer<Text>,
    omitted_notes: usize,
}

impl Report {
    /// Records a fault.
    pub fn add(&mut self, fault: Fault) {
        match self.faults.iter_mut().find(|slot| slot.is_none()) {
            Some(slot) => *slot = Some(fault),
            None => self.omitted += 1,
        }
    }

    /// Records the fault of `result`, if it has one, for a caller that can go on without its value.
    pub fn record<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|fault| self.add(fault)).ok()
    }

    /// Records a remark that stops nothing.
    pub fn note(&mut self, remark: fmt::Arguments<'_>) {
        if self.notes.len() == MAX_NOTES || self.notes.push(Text::new(remark)).is_err() {
            self.omitted_notes += 1;
        }
    }

    /// Fails if any fault is recorded. The latest one leaves the report to travel as the error:
    /// whoever ends the load [records](Self::record) it, like the fault of any other step.
    pub fn verdict(&mut self) -> Result {
        let latest = self.faults.iter_mut().rev().find_map(Option::take);
        latest.map_or(Ok(()), Err)
    }

    /// Whether further faults would only be counted, so that it is no use looking for them.
    pub fn is_full(&self) -> bool {
        self.faults.iter().all(Option::is_some)
    }

    /// The error for the caller: that of the first fault, where the stock loader would have
    /// stopped.
    pub fn errno(&self) -> Option<Errno> {
        self.faults().next().map(Fault::errno)
    }

    /// The faults, in the order in which they were found.
    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.faults.iter().flatten()
    }

    /// The lines of the report that are about faults.
    pub fn errors(&self) -> impl Display + '_ {
        written(|f| {
            self.faults().try_for_each(|fault| writeln!(f, "{fault}"))?;
            match self.omitted {
                0 => Ok(()),
                omitted => writeln!(f, "note: {omitted} more faults are not shown"),
            }
        })
    }

    /// The remarks, and last how many were not kept, if any.
    pub fn notes(&self) -> impl Iterator<Item = impl Display + '_> {
        let omitted = (self.omitted_notes > 0).then_some(None);
        self.notes.iter().map(Some).chain(omitted).map(move |note| {
            written(move |f| match note {
                Some(note) => note.fmt(f),
                None => write!(f, "{} more notes are not shown", self.omitted_notes),
            })
        })
    }
}

/// The `error`, `fix` and `note` lines of the device's report.
impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.errors().fmt(f)?;
        self.notes()
            .try_for_each(|note| writeln!(f, "note: {note}"))
    }
}
