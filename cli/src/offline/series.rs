// SPDX-License-Identifier: GPL-2.0

//! What differs between the series of Linux, and shows in neither their BTF nor their config.
//!
//! `make test-series` checks it on 5.10, 6.1, 6.12, 7.2 and 7.3. A series between two of those gets
//! only the checks that hold on both.

use anyhow::{Context, Result, ensure};
use std::fmt::{self, Display};

/// The first two numbers of a release.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series(u32, u32);

const OLDEST: Series = Series(5, 10);
pub const NEWEST: Series = Series(7, 3);

/// The tables whose checks hold only from some series on.
const TABLES_SINCE: [(&[u8], Series); 5] = [
    // A static call's trampoline was not marked.
    (b"__tracepoints_ptrs", Series(6, 1)),
    (b"__bpf_raw_tp_map", Series(6, 1)),
    // Features, flags and callbacks were encoded otherwise.
    (b".altinstructions", Series(6, 12)),
    // An event's flags had other numbers, and some point releases of 6.12 have changed them.
    (b"_ftrace_events", Series(7, 2)),
    // GPL-only exports had a table of their own, and there was no `__kflagstab`.
    (b"__ksymtab", Series(7, 2)),
];

impl Series {
    /// That of `release`, unless it is too old.
    pub fn of(release: &str) -> Result<Self> {
        let mut numbers = release
            .split(|it: char| !it.is_ascii_digit())
            .map(str::parse);
        let numbers = numbers.next().zip(numbers.next());
        let series = numbers.and_then(|(major, minor)| Some(Self(major.ok()?, minor.ok()?)));
        let series = series.context("its release does not begin with a version")?;
        ensure!(
            series >= OLDEST,
            "it is Linux {series}, and rsloader knows {OLDEST} and later"
        );
        Ok(series)
    }

    /// The tables whose entries cannot be checked, unless that goes for all of them.
    pub fn unknown_tables(self) -> Option<Vec<&'static [u8]>> {
        let unknown = TABLES_SINCE.iter().filter(|&&(_, since)| self < since);
        (self <= NEWEST).then(|| unknown.map(|&(name, _)| name).collect())
    }

    /// Whether rsloader.ko may be there, to load what the stock loader does not.
    pub fn has_rsloader(self) -> bool {
        self >= Self(7, 2)
    }

    /// Whether `MODULE_IMPORT_NS` takes a string.
    pub fn quotes_namespaces(self) -> bool {
        self >= Self(6, 13)
    }

    /// `PERCPU_MODULE_RESERVE`.
    pub fn percpu_reserve(self, profiles_allocations: bool) -> usize {
        match profiles_allocations && self < Self(7, 2) {
            true => 64 << 10,
            false => 8 << 10,
        }
    }
}

impl Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
