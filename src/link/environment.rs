// SPDX-License-Identifier: GPL-2.0

//! What a link asks of its surroundings.

use crate::base::prelude::*;
use crate::link::object::Force;
use crate::link::policy::signature::Enforcement;
use crate::link::types::btf::Btf;
use crate::link::types::dwarf::Compression;
use crate::link::types::ModuleBtf;
use crate::link::{Image, Imports, Layout, Object, Target};

/// One file, the kernel that it is for, and the memory that it is linked into.
///
/// The running kernel, the offline check and the tests each have one. [`link`](crate::link::link)
/// believes its answers, so a [`Linked`](crate::link::Linked) is only as true as its type says.
pub trait Environment<'a> {
    /// The file, without the signature that was checked.
    fn file(&self) -> &'a [u8];

    /// The kernel.
    fn target(&self) -> Target<'a>;

    /// The checks that the caller waives.
    fn force(&self) -> Force {
        Force::default()
    }

    /// What would refuse a forced load of the file, if anything would.
    fn enforcement(&self) -> Option<Enforcement>;

    /// Calls [`Imports::resolve`] with the kernel's exports, and sees to it that they stay.
    #[doc(alias = "resolve_symbol_wait")]
    fn resolve(&mut self, object: &Object<'a>, report: &mut Report) -> Result<Imports>;

    /// Whether the file is only to be judged. If not, a `.ko` is taken as the stock loader takes it.
    fn is_dry_run(&self) -> bool {
        true
    }

    /// The kernel's types, if a file's can be compared with them.
    fn btf(&self) -> Option<&Btf<'_>>;

    /// The types of one of the providers that [`Self::resolve`] gave, if it has them.
    fn module_btf(&self, _provider: usize) -> Result<Option<ModuleBtf>> {
        Ok(None)
    }

    /// Decodes a debug section, and returns whether that has filled `output`.
    fn decompress(&self, format: Compression, input: &[u8], output: &mut [u8]) -> Result<bool>;

    /// Allocates the memory that `layout` asks for.
    #[doc(alias = "move_module")]
    fn allocate(&mut self, object: &Object<'a>, layout: &Layout<'a>) -> Result;

    /// The memory that was allocated.
    fn image(&mut self) -> Image<'_>;

    /// Applies those relocations of a live patch that refer to the kernel itself.
    #[doc(alias = "klp_apply_section_relocs")]
    fn relocate_livepatch(&mut self, _object: &Object<'a>, _layout: &Layout<'a>) -> Result {
        Ok(())
    }

    /// The tables that this kernel reads in another way than the checks expect. Each name stands
    /// for all that begin with it.
    fn unknown_tables(&self) -> &'a [&'a [u8]] {
        &[]
    }

    /// The kernel, if it is running. If not, an import is taken to be what the module uses it as.
    fn running(&self) -> Option<&'a dyn Running> {
        None
    }
}

/// What only a running kernel can say about the things that a module imports.
pub trait Running {
    /// The eight bytes at `address`, if they can be read. The address comes from a file.
    fn word(&self, address: u64) -> Option<u64>;

    /// Whether `address` is in the code of the kernel or of a loaded module.
    fn is_text(&self, address: u64) -> bool;

    /// Whether the data at `address` can be written.
    fn is_writable(&self, address: u64) -> bool;
}
