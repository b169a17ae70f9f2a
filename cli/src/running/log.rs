// SPDX-License-Identifier: GPL-2.0

//! The kernel's log, as Documentation/ABI/testing/dev-kmsg describes it.

use rustix::fs::OFlags;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;

/// A read that has no room for a whole record fails.
const RECORD_SIZE: usize = 8192;
/// A log that floods has no end to read up to.
const MAX_RECORDS: usize = 1 << 16;

/// Adds a line as a warning, if this process may write to the log.
pub fn warn(text: &str) {
    let log = File::options().write(true).open("/dev/kmsg");
    let _ = log.and_then(|mut log| log.write_all(format!("<4>rsloader: {text}\n").as_bytes()));
}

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

    /// The lines since the last call, without audit records. The kernel has escaped what is not
    /// printable.
    pub fn new_lines(&mut self) -> impl Iterator<Item = String> + '_ {
        let mut record = [0; RECORD_SIZE];
        let records = (0..MAX_RECORDS).map_while(move |_| match self.0.read(&mut record) {
            Ok(length) => Some(String::from_utf8_lossy(&record[..length]).into_owned()),
            // Some records were overwritten.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Some(String::new()),
            Err(_) => None,
        });
        let lines =
            records.filter_map(|record| Some(record.split_once(';')?.1.lines().next()?.to_owned()));
        lines.filter(|line| !line.starts_with("audit"))
    }
}

impl AsFd for Log {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
