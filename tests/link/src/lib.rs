// SPDX-License-Identifier: GPL-2.0

//! What the linker's tests, fuzzers and mutation campaigns share.

mod boundary;
pub mod fixture;
pub mod kernel;
pub mod mutate;
pub mod properties;
pub mod types;
