// SPDX-License-Identifier: GPL-2.0

//! The check of a module's types against the kernel's.

mod differences;
mod generated;
mod hostile;
mod oracle;
