// SPDX-License-Identifier: GPL-2.0

//! What only a running kernel can say about the things that a module imports.

/// The kernel that is about to be given a module.
pub trait Running {
    /// The eight bytes at `address`, if they can be read. The address comes from a file.
    fn word(&self, address: u64) -> Option<u64>;

    /// Whether `address` is in the code of the kernel or of a loaded module.
    fn is_text(&self, address: u64) -> bool;

    /// Whether the data at `address` can be written.
    fn is_writable(&self, address: u64) -> bool;
}
