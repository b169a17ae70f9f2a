// SPDX-License-Identifier: GPL-2.0

//! The events that a read of `/dev/rsloader` gives, as docs/device.md specifies them.

use crate::verdict::{Reason, Verdict};
use anyhow::Result;
use serde::Serialize;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, BorrowedFd};

/// One event. All its text is safe to print.
#[derive(Default, Serialize)]
pub struct Event {
    /// `loaded`, `refused`, `unloaded`, `ended` or `lost`.
    pub event: String,
    pub module: Option<String>,
    /// `rsloader` or `stock`.
    pub loader: Option<String>,
    pub pid: Option<i32>,
    pub errno: Option<i32>,
    /// What a program has returned.
    pub status: Option<i32>,
    /// How many events were lost.
    pub count: Option<u64>,
    pub errors: Vec<Reason>,
    pub notes: Vec<String>,
}

impl Event {
    fn parse(text: &str) -> Option<Self> {
        let mut verdict = Verdict::default();
        verdict.add_lines(text);
        let field = |key: &str| {
            let mut lines = text.lines().filter_map(|line| line.split_once(' '));
            lines.find_map(|(word, rest)| (word == key).then_some(rest))
        };
        let number = |key| field(key)?.parse().ok();
        Some(Self {
            event: field("event")?.to_owned(),
            module: verdict.module,
            loader: field("loader").map(str::to_owned),
            pid: number("pid"),
            errno: number("errno"),
            status: number("status"),
            count: field("count").and_then(|count| count.parse().ok()),
            errors: verdict.errors,
            notes: verdict.notes,
        })
    }
}

/// The events from when it was opened.
pub struct Events(BufReader<File>);

impl Events {
    pub fn open() -> Result<Self> {
        Ok(Self(BufReader::new(super::open(
            File::options().read(true),
        )?)))
    }

    /// Whether an event is here that a poll of the descriptor would not tell of.
    pub fn has_buffered(&self) -> bool {
        !self.0.buffer().is_empty()
    }

    /// Waits for the next event.
    pub fn next(&mut self) -> io::Result<Event> {
        let mut text = String::new();
        while self.0.read_line(&mut text)? > "\n".len() {}
        Event::parse(&text).ok_or_else(|| io::Error::other("the device has given no event"))
    }
}

impl AsFd for Events {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }
}
