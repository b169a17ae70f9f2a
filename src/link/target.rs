// SPDX-License-Identifier: GPL-2.0

//! What the linker must know about the kernel that it links for.

use crate::base::prelude::*;
use crate::link::arch::Arch;

pub use crate::link::abi::*;

/// The kernel's options that change how a module is linked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Config {
    /// `CONFIG_MODVERSIONS`.
    pub modversions: bool,
    /// `CONFIG_MODULE_FORCE_LOAD`.
    pub force_load: bool,
    /// `CONFIG_MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS`.
    pub allow_missing_namespaces: bool,
    /// `CONFIG_LIVEPATCH`.
    pub livepatch: bool,
    /// `CONFIG_MEM_ALLOC_PROFILING`, unless it was turned off at boot.
    pub allocation_tags: bool,
}

/// The kernel that a module is linked for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// Its architecture, with the options that only that has.
    pub arch: &'a dyn Arch,
    /// Its structs.
    pub abi: &'a Abi,
    /// Its options.
    pub config: Config,
    /// The `vermagic` that it expects.
    pub vermagic: &'a [u8],
    /// Called now and then in long loops. It may yield the CPU, and returns whether to give up.
    pub should_stop: fn() -> bool,
    /// Calls each of the jobs once. It may use several CPUs for that.
    pub in_parallel: fn(&mut [Job<'_>]) -> Result,
}

/// Work that another CPU can do.
pub type Job<'j> = &'j mut (dyn FnMut() + Send);

/// [`Target::in_parallel`] on one CPU.
pub fn in_turn(jobs: &mut [Job<'_>]) -> Result {
    jobs.iter_mut().for_each(|job| job());
    Ok(())
}

impl Target<'_> {
    /// How many steps of a loop may pass between two calls of [`Self::checkpoint`].
    pub const STRIDE: usize = 1 << 14;

    /// The bytes of a module from which it pays to clear and fill its areas on several CPUs.
    pub const LARGE: usize = 1 << 22;

    /// Lets other work run, and fails if the caller has been killed.
    pub fn checkpoint(&self) -> Result {
        Fault::if_killed((self.should_stop)())
    }

    /// A [`Self::checkpoint`] for the loop that is at its `step`th step.
    #[inline]
    pub fn pace(&self, step: usize) -> Result {
        if step % Self::STRIDE == Self::STRIDE - 1 {
            self.checkpoint()?;
        }
        Ok(())
    }
}
