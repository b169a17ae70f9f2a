// SPDX-License-Identifier: GPL-2.0

//! The linker of rsloader as a host crate. See [`Object`] for where a link begins.

#![no_std]

extern crate alloc;

// The files name each other as `crate::link::...`, which is where the kernel module has them.
#[path = "mod.rs"]
mod link;

pub use link::*;
