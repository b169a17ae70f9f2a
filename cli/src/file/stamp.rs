// SPDX-License-Identifier: GPL-2.0

//! Telling whether a file has changed.

use serde::{Deserialize, Serialize};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// What changes when a file is written, replaced or removed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp(Option<(u64, u64, u64, i64, i64)>);

impl Stamp {
    pub fn of(file: std::io::Result<Metadata>) -> Self {
        let parts = |it: Metadata| (it.dev(), it.ino(), it.len(), it.ctime(), it.ctime_nsec());
        Self(file.ok().map(parts))
    }

    pub fn exists(self) -> bool {
        self.0.is_some()
    }

    /// Whether it is that of the file that is now at `path`.
    pub fn is_at(self, path: &Path) -> bool {
        self == Self::of(path.metadata())
    }
}
