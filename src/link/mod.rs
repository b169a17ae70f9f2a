// SPDX-License-Identifier: GPL-2.0

//! Everything about loading that is only bytes: ELF, layout, symbols, relocation, checks, faults.
//!
//! The same files compile into the kernel module and into a host crate. Begin at [`link`], which
//! holds the order of the steps.

#![forbid(unsafe_code)]

mod abi;
pub mod arch;
pub mod elf;
mod environment;
pub mod function_starts;
pub mod image;
pub mod imports;
pub mod kallsyms;
pub mod layout;
mod linked;
pub mod names;
pub mod object;
pub mod policy;
mod relocate;
pub mod section_table;
pub mod shared;
pub mod signature;
pub mod tables;
pub mod target;
pub mod types;
mod write;

pub use crate::base::fault::{Fault, Report, Result};
pub use environment::{Environment, Running};
pub use image::{Area, Image};
pub use imports::{Exports, Imports};
pub use layout::Layout;
pub use linked::{link, Linked, LoadInfo, Step};
pub use object::Object;
pub use relocate::survey_relocations;
pub use target::Target;
