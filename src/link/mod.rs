// SPDX-License-Identifier: GPL-2.0

//! Everything about loading that is only bytes: ELF, layout, symbols, relocation, checks, faults.
//!
//! The same files compile into the kernel module and into a host crate. A link runs in this order,
//! and each step borrows the results of those before it:
//!
//! 1. [`Object::parse`] validates the file and decides what it is.
//! 2. [`Object::check_build`] compares it with the [`Target`] kernel.
//! 3. [`Layout::new`] gives every section its [`Area`] and offset.
//! 4. [`Imports::resolve`] finds its undefined symbols among the [`Exports`].
//! 5. [`Relocated::write`] fills the caller's memory, the [`Image`].
//! 6. [`Relocated::finish`] checks what the kernel will trust, and yields a [`Linked`].
//!
//! A step returns the fault that stops it, and adds to the [`Report`] those that it can go on from.

#![forbid(unsafe_code)]

mod abi;
pub mod activity;
pub mod arch;
pub mod elf;
pub mod image;
pub mod imports;
pub mod kallsyms;
pub mod layout;
mod linked;
pub mod names;
pub mod object;
mod relocate;
mod running;
pub mod shared;
pub mod signature;
pub mod tables;
pub mod target;
pub mod types;

pub use crate::base::fault::{Fault, Report, Result};
pub use image::{Area, Image};
pub use imports::{Exports, Imports};
pub use layout::Layout;
pub use linked::{Linked, Relocated};
pub use object::Object;
pub use relocate::survey_relocations;
pub use running::Running;
pub use target::Target;
