// SPDX-License-Identifier: GPL-2.0

//! Writing for people and for programs.

use anstyle::{AnsiColor, Style};
use rsloader_link::base::text::Escaped;
use serde::{Serialize, Serializer};
use std::fmt::{self, Display};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const ASIDE: Style = AnsiColor::Cyan.on_default();
pub const HEADING: Style = Style::new().bold();

/// How to report.
#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Report as JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints `value` as one line of JSON, or lets `for_people` print it.
    pub fn print(
        self,
        value: &impl Serialize,
        for_people: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut out = BufWriter::new(anstream::stdout().lock());
        if self.json {
            serde_json::to_writer(&mut out, value)?;
            writeln!(out)?;
        } else {
            for_people(&mut out)?;
        }
        out.flush()
    }
}

/// Writes a line to standard error, which the kernel leaves closed for `kernel.modprobe`.
pub fn complain(line: fmt::Arguments<'_>) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// `text` in a `style`, which is dropped unless the output is a terminal.
pub fn styled(style: Style, text: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{style}{text}{style:#}"))
}

/// Bytes from a file as text that cannot act on a terminal.
pub fn escaped(bytes: &[u8]) -> String {
    Escaped(bytes).to_string()
}

/// A path as text that cannot act on a terminal. Unlike [`escaped`], it keeps all letters.
pub fn shown(path: impl AsRef<Path>) -> String {
    let text = path.as_ref().to_string_lossy();
    let show = |letter: char| match letter.is_control() {
        true => letter.escape_default().to_string(),
        false => letter.to_string(),
    };
    text.chars().map(show).collect()
}

/// Serializes a path, which need not be UTF-8.
pub fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// Bytes in lower-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A counter on the terminal, which appears once the work has proved to be long.
pub struct Progress {
    verb: &'static str,
    total: usize,
    done: AtomicUsize,
    visible_from: Option<Instant>,
}

impl Progress {
    const DELAY: Duration = Duration::from_millis(500);
    const CLEAR_LINE: &str = "\r\x1b[K";

    pub fn new(verb: &'static str, total: usize) -> Self {
        let is_watched = io::stderr().is_terminal();
        Self {
            verb,
            total,
            done: AtomicUsize::new(0),
            visible_from: is_watched.then(|| Instant::now() + Self::DELAY),
        }
    }

    /// Counts one more item as done.
    pub fn advance(&self) {
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        self.draw(format_args!("{} {done}/{}", self.verb, self.total));
    }

    fn draw(&self, text: fmt::Arguments<'_>) {
        if self.visible_from.is_some_and(|from| Instant::now() >= from) {
            let _ = io::stderr().write_all(format!("{}{text}", Self::CLEAR_LINE).as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.draw(format_args!(""));
    }
}
