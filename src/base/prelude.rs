// SPDX-License-Identifier: GPL-2.0

//! What nearly every file uses.

pub use super::buffer::Buffer;
pub(crate) use super::fault::{ensure, fault};
pub use super::fault::{Errno, Fault, Report, Result};
pub use super::limits::*;
pub use super::sort::{sort, sort_by_key};
pub use super::text::{until_nul, written, Escaped, List, SymbolName, Text};
