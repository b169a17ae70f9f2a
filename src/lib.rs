// SPDX-License-Identifier: GPL-2.0

//! The parts of rsloader that need no kernel, as a host crate. `rsloader.rs` is the module's root.

#![no_std]
// A panic is a crash in the kernel.
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unreachable,
    clippy::unwrap_used
)]

extern crate alloc;

pub mod base;
mod link;
pub mod unpack;

pub use link::*;
