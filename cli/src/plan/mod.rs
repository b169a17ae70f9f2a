// SPDX-License-Identifier: GPL-2.0

//! Which modules to load, in which order, and loading them.

mod outcome;
mod request;
mod run;
mod transaction;

pub use outcome::{Outcome, Status};
pub use request::{Request, plan};
pub use run::{install, run, undo_needless};
pub use transaction::replace;

use crate::kmod::Action;

/// The loading of one module. A plan is a list of these, in which no module comes twice.
pub struct Step {
    pub name: String,
    pub action: Action,
    pub params: Vec<u8>,
    /// The user asked for it; it is not merely a dependency.
    pub is_wanted: bool,
    /// The modules that it imports from. It is not tried if one of them fails.
    pub needs: Vec<String>,
    /// For each request that brings it in, the modules whose failure would end that request before
    /// it. It is not tried if all those requests have ended.
    requests: Vec<Vec<String>>,
}
