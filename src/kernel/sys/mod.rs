// SPDX-License-Identifier: GPL-2.0

//! One thin wrapper for each facility of the kernel's that is not about modules.

pub(crate) mod audit;
pub(crate) mod decompress;
pub(crate) mod file;
pub(super) mod kthread;
pub(crate) mod miscdevice;
pub(crate) mod notifier;
pub(crate) mod pages;
pub(crate) mod pipe;
mod security;
pub(crate) mod task;
mod task_work;
pub(crate) mod uapi;
pub(crate) mod usage;
pub(crate) mod workqueue;
