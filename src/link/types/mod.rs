// SPDX-License-Identifier: GPL-2.0

//! The types of the kernel and of a module.

pub mod btf;
