// SPDX-License-Identifier: GPL-2.0

//! What every layer uses: fallible buffers, text, sorting, limits and faults.

#![forbid(unsafe_code)]

pub mod budget;
pub mod buffer;
mod demangle;
pub mod fault;
pub mod limits;
pub mod prelude;
pub mod sort;
pub mod text;
