// SPDX-License-Identifier: GPL-2.0

//! The pieces of the kernel's work that rsloader does itself, because it can do them faster.
//!
//! They write to the kernel's private data, so each gives way to the kernel's own code when unsure:
//!
//! | File | In place of | The kernel's code runs instead if |
//! |---|---|---|
//! | `ftrace_init` (arm64) | `ftrace_module_init` | ftrace is off, or memory is short |
//! | `ftrace_enable` | `ftrace_module_enable` | Likewise, or a tracer wants one of the functions |
//! | `static_call` (x86-64) | The notifier's patching | It always runs, and corrects any site |

#[cfg(CONFIG_DYNAMIC_FTRACE)]
pub(super) mod ftrace_enable;
#[cfg(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS)]
pub(super) mod ftrace_init;
#[cfg(CONFIG_HAVE_STATIC_CALL_INLINE)]
pub(super) mod static_call;
