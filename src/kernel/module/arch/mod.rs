// SPDX-License-Identifier: GPL-2.0

//! What forming a module involves on one machine alone. Each has a file here with the same items,
//! and a header with its part of helpers.c.

#[cfg(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS)]
pub(super) mod arm64_ftrace;
#[cfg_attr(CONFIG_ARM64, path = "arm64.rs")]
#[cfg_attr(CONFIG_X86_64, path = "x86_64.rs")]
mod machine;
#[cfg(CONFIG_HAVE_STATIC_CALL_INLINE)]
pub(super) mod x86_64_static_calls;

pub(in crate::kernel) use machine::*;
