// SPDX-License-Identifier: GPL-2.0

//! The kernel's rules about modules, decided on plain values.

pub mod signature;
pub mod taints;
