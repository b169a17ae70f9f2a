// SPDX-License-Identifier: GPL-2.0

//! String tables.

use super::format::{index, SectionHeader, SHT_STRTAB};
use crate::base::prelude::*;

/// A string table.
///
/// # Invariants
///
/// It begins and ends with a NUL, and no string in it is longer than twice [`MAX_NAME`].
#[derive(Clone, Copy)]
pub struct Strings<'a>(&'a [u8]);

impl<'a> Strings<'a> {
    /// Validates the table of `what`, which is the section `header` of `file`.
    pub(super) fn new(file: &'a [u8], header: Option<&SectionHeader>, what: &str) -> Result<Self> {
        let header = header.filter(|header| header.sh_type == SHT_STRTAB);
        let bytes = header.and_then(|header| file.get(header.file_range()));
        let bytes = bytes.unwrap_or_default();
        ensure!(
            bytes.first() == Some(&0) && bytes.last() == Some(&0),
            BAD_SECTION,
            "the {what} are not in a string table that begins and ends with a NUL"
        );
        let mut stretches = bytes.chunks_exact(MAX_NAME + 1);
        ensure!(
            stretches.all(|stretch| stretch.contains(&0)),
            TOO_LARGE,
            "one of the {what} is longer than the limit of {MAX_NAME} bytes"
        );
        Ok(Self(bytes))
    }

    /// The whole table.
    pub fn bytes(&self) -> &'a [u8] {
        self.0
    }

    /// Whether a string starts at `offset`.
    #[inline]
    pub fn has(&self, offset: u32) -> bool {
        index(offset) < self.0.len()
    }

    /// The string at `offset`, which is empty outside the table.
    #[inline]
    pub fn get(&self, offset: u32) -> &'a [u8] {
        until_nul(self.tail(offset))
    }

    /// The table from `offset` on: enough to test a prefix, without measuring the string.
    #[inline]
    pub fn tail(&self, offset: u32) -> &'a [u8] {
        self.0.get(index(offset)..).unwrap_or_default()
    }
}
