// SPDX-License-Identifier: GPL-2.0

//! The kernel's rules about modules, decided on plain values.

mod importer;
pub mod licence;
pub(crate) mod namespaces;
pub mod notifiers;
pub mod parameters;
pub mod signature;
pub mod taints;

pub use importer::Importer;
