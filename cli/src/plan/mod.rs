// SPDX-License-Identifier: GPL-2.0

//! Which modules to load, in which order, and loading them.

mod outcome;
mod request;
mod run;
mod transaction;

pub use outcome::{Outcome, Status};
pub use request::{plan, refusals};
pub use run::{install, run, undo_needless};
pub use transaction::replace;

use std::ffi::OsString;
use std::path::PathBuf;

/// The loading of one module. A plan is a list of these, in which no module comes twice.
#[derive(Default)]
pub struct Step {
    pub name: String,
    pub action: Action,
    pub role: Role,
    /// All its parameters. Those from `modprobe.d` and the kernel's command line come first.
    pub params: Vec<u8>,
    /// The parameters that the user gave it.
    pub words: Vec<OsString>,
    /// The user gave its file, and not just a name.
    pub is_given: bool,
    /// The modules that it imports from. It is not tried if one of them fails.
    pub needs: Vec<String>,
    /// For each request that brings it in, the modules whose failure would end that request before
    /// it. It is not tried if all those requests have ended.
    pub requests: Vec<Vec<String>>,
}

/// What loading a module comes to.
#[derive(Default)]
pub enum Action {
    /// Its file is loaded.
    Insert(PathBuf),
    /// A shell command of `modprobe.d` is run.
    Install(OsString),
    /// Nothing: it is part of the kernel.
    Builtin,
    /// It cannot be done: an alias names a module that does not exist, as `alias x off` does.
    #[default]
    Missing,
}

/// Why a module is loaded.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    Wanted,
    /// A wanted module imports from it.
    #[default]
    Dependency,
    /// It comes of a `softdep` line, and its failure stops nothing.
    Soft,
}
