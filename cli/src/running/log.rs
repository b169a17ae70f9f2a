// SPDX-License-Identifier: GPL-2.0

//! The kernel's log, as Documentation/ABI/testing/dev-kmsg describes it.

use rustix::fs::OFlags;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;

/// A read that has no room for a whole record fails.
const RECORD_SIZE: usize = 8192;
/// The last words are the ones that explain a failure.
const MAX_LINES: usize = 40;
/// A log that floods has no end to read up to.
const MAX_RECORDS: usize = 1 << 16;

/// A place in the log.
pub struct Log(File);

impl Log {
    /// The log's present end.
    pub fn from_now() -> io::Result<Self> {
        let mut options = File::options();
        options
            .read(true)
            .custom_flags(OFlags::NONBLOCK.bits() as i32);
        let mut file = options.open("/dev/kmsg")?;
        file.seek(SeekFrom::End(0))?;
        Ok(Self(file))
    }

    /// The lines since, except the loader's own. The kernel has escaped what is not printable.
    pub fn lines(mut self) -> Vec<String> {
        let (mut lines, mut record) = (VecDeque::new(), [0; RECORD_SIZE]);
        for _ in 0..MAX_RECORDS {
            let length = match self.0.read(&mut record) {
                Ok(length) => length,
                // Some records were overwritten.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => continue,
                Err(_) => break,
            };
            let record = String::from_utf8_lossy(&record[..length]);
            let text = record
                .split_once(';')
                .and_then(|(_, rest)| rest.lines().next());
            let is_ours = |text: &str| text.starts_with("rsloader: ") || text.starts_with("audit");
            lines.extend(text.filter(|text| !is_ours(text)).map(str::to_owned));
            lines.drain(..lines.len().saturating_sub(MAX_LINES));
        }
        lines.into()
    }
}
