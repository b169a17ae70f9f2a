// SPDX-License-Identifier: GPL-2.0

//! Text of any length in the kernel log.

use crate::link::object::Name;
use core::fmt::{self, Display, Write};
use kernel::{pr_err, pr_info, pr_warn};

/// A line of the kernel log has 1,024 bytes, with its prefix.
const LOG_LINE: usize = 800;

/// The kernel log's level of a line.
#[derive(Clone, Copy)]
pub(crate) enum Level {
    Error,
    Warning,
    Info,
}

/// Logs one line about the module `name`. A [`Log`] is large, and this keeps it off the caller's stack.
#[inline(never)]
pub(crate) fn log(name: Option<Name>, level: Level, line: fmt::Arguments<'_>) {
    Log::new(name, level).line(line);
}

/// Writes text to the kernel log, with the module's name before each line.
pub(super) struct Log {
    name: Option<Name>,
    level: Level,
    line: [u8; LOG_LINE],
    len: usize,
}

impl Log {
    /// A log of the module `name`.
    pub(super) fn new(name: Option<Name>, level: Level) -> Self {
        Self {
            name,
            level,
            line: [0; LOG_LINE],
            len: 0,
        }
    }

    /// Writes `text`, whose lines all end in a line break.
    pub(super) fn lines(&mut self, text: impl Display) {
        // Writing to the log cannot fail.
        let _ = write!(self, "{text}");
    }

    /// Writes `text` and a line break.
    pub(super) fn line(&mut self, text: impl Display) {
        self.lines(format_args!("{text}\n"));
    }

    /// Writes the first `len` bytes as a line, and keeps the rest.
    fn emit(&mut self, len: usize) {
        let line = self
            .line
            .get(..len)
            .and_then(|line| core::str::from_utf8(line).ok());
        let line = line.unwrap_or_default();
        let name = self.name.as_ref().map_or(c"?", Name::as_c_str);
        match self.level {
            Level::Error => pr_err!("{name}: {line}\n"),
            Level::Warning => pr_warn!("{name}: {line}\n"),
            Level::Info => pr_info!("{name}: {line}\n"),
        }
        self.line.copy_within(len..self.len, 0);
        self.len -= len;
    }
}

impl Write for Log {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if byte == b'\n' {
                self.emit(self.len);
                continue;
            }
            if self.len == LOG_LINE {
                // Break before a space, so that names stay whole and the rest is seen to go on.
                let space = self.line.iter().rposition(|&byte| byte == b' ');
                self.emit(space.filter(|&at| at > 0).unwrap_or(LOG_LINE));
            }
            if let Some(slot) = self.line.get_mut(self.len) {
                *slot = byte;
                self.len += 1;
            }
        }
        Ok(())
    }
}
