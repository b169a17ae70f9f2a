// SPDX-License-Identifier: GPL-2.0

//! The running kernel as the surroundings of a link.

use super::{Admitted, Memory, ModuleList, Providers};
use crate::base::prelude::*;
use crate::kernel::sys::decompress;
use crate::kernel::{series, Kernel};
use crate::link::object::Force;
use crate::link::policy::signature::Enforcement;
use crate::link::types::btf::Btf;
use crate::link::types::dwarf::Compression;
use crate::link::types::ModuleBtf;
use crate::link::{self, Image, Imports, Layout, Object, Running, Step, Target};
use core::cell::Cell;
use kernel::prelude::KBox;

/// The only kind of link that can become a module: every address in it came from this kernel.
pub(crate) type Linked<'k, 'a> = link::Linked<'a, Environment<'k, 'a>>;

/// # Invariants
///
/// Only [`link::link`] ever has it mutably: [`Kernel::link`] gives it straight to that, and a
/// [`Linked`] never gives it back. So its methods are called in that function's order.
pub(crate) struct Environment<'k, 'a> {
    pub(super) kernel: &'k Kernel,
    pub(super) admitted: Admitted<'a>,
    /// Its memory lacks the per-CPU area, and must never become a module's.
    pub(super) is_dry_run: bool,
    /// The two cells are emptied by the one [`Unformed`](super::Unformed) that takes them.
    pub(super) memory: Cell<Option<KBox<Memory>>>,
    pub(super) providers: Cell<Option<Providers>>,
    wait_for_provider: fn(&Kernel, usize) -> Result,
}

impl Kernel {
    /// Links the `admitted` file into module memory, with [`link::link`]. If it imports from a
    /// module that is not live, `wait_for_provider` gets its id, and says whether to try again.
    #[inline]
    pub(crate) fn link<'k: 'a, 'a>(
        &'k self,
        admitted: Admitted<'a>,
        is_dry_run: bool,
        wait_for_provider: fn(&Kernel, usize) -> Result,
        report: &mut Report,
        reached: impl FnMut(Step<'_, 'a>) -> Result,
    ) -> Result<Linked<'k, 'a>> {
        let environment = Environment {
            kernel: self,
            admitted,
            is_dry_run,
            memory: Cell::new(None),
            providers: Cell::new(None),
            wait_for_provider,
        };
        link::link(environment, report, reached)
    }
}

impl<'k: 'a, 'a> link::Environment<'a> for Environment<'k, 'a> {
    fn file(&self) -> &'a [u8] {
        self.admitted.bytes()
    }

    fn target(&self) -> Target<'a> {
        self.kernel.target()
    }

    fn force(&self) -> Force {
        self.admitted.force
    }

    fn enforcement(&self) -> Option<Enforcement> {
        let force = Force {
            vermagic: true,
            versions: false,
        };
        let refusal = self.kernel.check_signature(self.admitted.image, force);
        refusal.is_err().then(|| self.kernel.enforcement())
    }

    fn resolve(&mut self, object: &Object<'a>, report: &mut Report) -> Result<Imports> {
        loop {
            // In this order, the list is unlocked before the providers are dropped.
            let mut providers = Providers::default();
            let list = self.kernel.modules();
            let mut imports = Imports::resolve(object, &list, report)?;
            // A program's thread and its exit function are rsloader's code.
            let rsloader = series::this_module().addr();
            if object.main.is_some() && !imports.providers.contains(&rsloader) {
                imports.providers.push(rsloader)?;
            }
            if report.errno().is_some() {
                return Ok(imports);
            }
            let Some(unready) = hold_all(&imports.providers, &list, &mut providers)? else {
                self.providers.set(Some(providers));
                return Ok(imports);
            };
            drop((list, providers));
            (self.wait_for_provider)(self.kernel, unready)?;
            object.target.checkpoint()?;
        }
    }

    fn is_dry_run(&self) -> bool {
        self.is_dry_run
    }

    fn btf(&self) -> Option<&Btf<'_>> {
        Some(&self.kernel.btf)
    }

    #[cfg(CONFIG_DEBUG_INFO_BTF_MODULES)]
    fn module_btf(&self, provider: usize) -> Result<Option<ModuleBtf>> {
        let list = self.kernel.modules();
        list.with_id(provider)
            .map_or(Ok(None), |provider| provider.btf())
    }

    fn decompress(&self, format: Compression, input: &[u8], output: &mut [u8]) -> Result<bool> {
        decompress::debug_section(format, input, output)
    }

    fn allocate(&mut self, object: &Object<'a>, layout: &Layout<'a>) -> Result {
        let mut memory = Memory::allocate(self.kernel, layout)?;
        memory.allocate_percpu(self.kernel, layout, self.is_dry_run.then_some(object.name))?;
        self.memory.set(Some(memory));
        Ok(())
    }

    fn image(&mut self) -> Image<'_> {
        let memory = self.memory.get_mut().as_deref_mut();
        memory.map_or_else(Image::default, Memory::image)
    }

    #[cfg(CONFIG_LIVEPATCH)]
    fn relocate_livepatch(&mut self, object: &Object<'a>, layout: &Layout<'a>) -> Result {
        self.memory.get_mut().as_mut().map_or(Ok(()), |memory| {
            // SAFETY: Only `link` can call this, and it has just relocated these into the memory.
            unsafe { super::livepatch::relocate_against_kernel(memory, object, layout) }
        })
    }

    fn running(&self) -> Option<&'a dyn Running> {
        Some(self.kernel)
    }
}

/// Holds the modules with these `ids`, and returns the first that is not live.
fn hold_all(ids: &[usize], list: &ModuleList<'_>, held: &mut Providers) -> Result<Option<usize>> {
    for &id in ids {
        if !list
            .with_id(id)
            .map_or(Ok(false), |provider| held.add(provider))?
        {
            return Ok(Some(id));
        }
    }
    Ok(None)
}
