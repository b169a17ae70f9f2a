// SPDX-License-Identifier: GPL-2.0

//! What forming a module involves on one machine alone. Each has a file here with the same items,
//! and a header with its part of helpers.c.

#[cfg_attr(CONFIG_ARM64, path = "arm64.rs")]
#[cfg_attr(CONFIG_X86_64, path = "x86_64.rs")]
mod machine;

pub(super) use machine::*;
