// SPDX-License-Identifier: GPL-2.0

//! Whether an object and a kernel agree on the types through which they meet.
//!
//! The object's [`dwarf`] and the kernel's [`btf`] are each a [`Graph`]. The [`interface`] pairs
//! the types of the imports, and a [`Walk`] compares all that those lead to. [`TypeCheck`] is
//! the step of a link that does so.

pub mod btf;
mod check;
mod difference;
pub mod dwarf;
mod graph;
pub mod interface;
mod pairs;
mod walk;

pub use check::{ModuleBtf, TypeCheck};
pub use difference::{Difference, Mismatch};
pub use graph::{Detail, Graph, Id, Kind, Name, Part, Type, VOID};
pub use walk::{Root, Walk};
