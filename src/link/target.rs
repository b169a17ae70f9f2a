// SPDX-License-Identifier: GPL-2.0

//! What the linker must know about the kernel that it links for.

use crate::link::arch::Arch;
use crate::link::btf::{Btf, Field};
use crate::link::fault::{ensure, fault, Result};

/// Declares [`Abi`], with one member for each struct of the kernel's that the linker reads or
/// writes. A struct that this kernel does not have, or a field, has size 0.
macro_rules! abi {
    ($($name:ident as $layout:ident { $($field:ident = $member:literal),* $(,)? })+) => {
        $(
            #[doc = concat!("The layout of `struct ", stringify!($name), "`.")]
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $layout {
                /// The size of the struct.
                pub size: usize,
                $(#[doc = concat!("Its `", $member, "`.")] pub $field: Field,)*
            }
        )+

        /// The layouts of the kernel's structs.
        #[derive(Clone, Copy, Debug, Default)]
        pub struct Abi {
            $(#[doc = concat!("`struct ", stringify!($name), "`.")] pub $name: $layout,)+
        }

        impl Abi {
            fn read(btf: &Btf<'_>) -> Self {
                Self {
                    $($name: $layout {
                        size: btf.size_of(stringify!($name)).unwrap_or_default(),
                        $($field: btf.field(stringify!($name), $member).unwrap_or_default(),)*
                    },)+
                }
            }
        }
    };
}

abi! {
    module as ModuleAbi { name = "name", init = "init", exit = "exit" }
    mod_kallsyms as KallsymsAbi {}
    kernel_symbol as ExportAbi {
        value = "value_offset",
        name = "name_offset",
        namespace = "namespace_offset",
    }
    modversion_info as VersionAbi { crc = "crc", name = "name" }
    orc_entry as OrcAbi { kind = "type" }
}

impl Abi {
    /// Reads the layouts from the kernel's own description of them.
    pub fn from_btf(btf: &Btf<'_>) -> Result<Self> {
        let abi = Self::read(btf);
        ensure!(
            abi.module.exit.bits > 0 && abi.kernel_symbol.value.bits > 0,
            BAD_BTF,
            "the kernel's BTF describes no modules that can be unloaded and have relative exports"
        );
        Ok(abi)
    }
}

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
    /// `CONFIG_UNWINDER_ORC`.
    pub orc: bool,
    /// `CONFIG_MEM_ALLOC_PROFILING`, unless it was turned off at boot.
    pub allocation_tags: bool,
    /// `CONFIG_X86_KERNEL_IBT`, on a CPU that enforces it.
    pub ibt: bool,
    /// `CONFIG_FTRACE_MCOUNT_USE_OBJTOOL`: ftrace expects its sites to be NOPs already.
    pub ftrace_nops: bool,
}

/// The kernel that a module is linked for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// Its architecture.
    pub arch: &'static dyn Arch,
    /// Its structs.
    pub abi: &'a Abi,
    /// Its options.
    pub config: Config,
    /// The `vermagic` that it expects.
    pub vermagic: &'a [u8],
    /// Called now and then in long loops. It may yield the CPU, and returns whether to give up.
    pub should_stop: fn() -> bool,
}

impl Target<'_> {
    /// How many steps of a loop may pass between two calls of [`Self::checkpoint`].
    pub const STRIDE: usize = 1 << 14;

    /// Lets other work run, and fails if the caller has been killed.
    pub fn checkpoint(&self) -> Result {
        if (self.should_stop)() {
            return Err(fault!(INTERRUPTED, "the loading process was killed"));
        }
        Ok(())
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
