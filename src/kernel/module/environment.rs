// SPDX-License-Identifier: GPL-2.0

//! The running kernel as the surroundings of a link.

use super::{Memory, Providers};
use crate::base::buffer::Buffer;
use crate::base::fault::{ensure, fault, Errno, Fault, Report, Result};
use crate::base::text::Escaped;
use crate::kernel::module_list::{own_id, Entry, ModuleList, State, Wait};
use crate::kernel::policy::Admitted;
use crate::kernel::{errno_of, Kernel};
use crate::link::object::Force;
use crate::link::policy::signature::Enforcement;
use crate::link::{self, Image, Imports, Layout, Object, Running, Step, Target};
use core::cell::Cell;
use kernel::prelude::{Error, ETIMEDOUT};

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
    /// The two cells are emptied by the one [`Loading`](super::Loading) that takes them.
    pub(super) memory: Cell<Option<Memory>>,
    pub(super) providers: Cell<Option<Providers<'k>>>,
}

impl Kernel {
    /// Links the `admitted` file into module memory, with [`link::link`].
    #[inline]
    pub(crate) fn link<'k: 'a, 'a>(
        &'k self,
        admitted: Admitted<'a>,
        is_dry_run: bool,
        report: &mut Report,
        reached: impl FnMut(Step<'_, 'a>) -> Result,
    ) -> Result<Linked<'k, 'a>> {
        let environment = Environment {
            kernel: self,
            admitted,
            is_dry_run,
            memory: Cell::new(None),
            providers: Cell::new(None),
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
            let mut providers = Providers::new(self.kernel);
            let list = self.kernel.modules();
            let mut imports = Imports::resolve(object, &list, report)?;
            // A program's thread and its exit function are rsloader's code.
            if object.main.is_some() && !imports.providers.contains(&own_id()) {
                imports.providers.push(own_id())?;
            }
            if report.errno().is_some() {
                return Ok(imports);
            }
            let Some(unready) = hold_all(&imports.providers, &list, &mut providers)? else {
                self.providers.set(Some(providers));
                return Ok(imports);
            };
            let name = name_of_coming(list.with_id(unready))?;
            drop((list, providers));
            wait_for_init(self.kernel, unready, &name)?;
            object.target.checkpoint()?;
        }
    }

    fn allocate(&mut self, object: &Object<'a>, layout: &Layout<'a>) -> Result {
        let mut memory = Memory::allocate(self.kernel, layout)?;
        memory.allocate_percpu(self.kernel, layout, self.is_dry_run.then_some(object.name))?;
        self.memory.set(Some(memory));
        Ok(())
    }

    fn image(&mut self) -> Image<'_> {
        let memory = self.memory.get_mut().as_mut();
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
fn hold_all(
    ids: &[usize],
    list: &ModuleList<'_>,
    held: &mut Providers<'_>,
) -> Result<Option<usize>> {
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

/// The name of a `provider` that is not live, if it is worth waiting for.
fn name_of_coming(provider: Option<Entry<'_>>) -> Result<Buffer<u8>> {
    let name = provider.map_or(&[][..], Entry::name);
    ensure!(
        !provider.is_some_and(Entry::has_crashed),
        CRASHED,
        "{}, which the module imports from, crashed while it was being loaded",
        Escaped(name)
    );
    if provider.is_some_and(|provider| provider.state() != State::Going) {
        return Buffer::copied(name);
    }
    let fault = fault!(
        PROVIDER_BUSY,
        "{}, which the module imports from, is being unloaded",
        Escaped(name)
    );
    Err(fault.with_errno(Errno::ENOENT))
}

fn wait_for_init(kernel: &Kernel, id: usize, name: &[u8]) -> Result {
    let is_ready = |list: &ModuleList<'_>| {
        list.with_id(id)
            .is_none_or(|p| p.state() != State::Coming || p.has_crashed())
    };
    let waited = kernel.wait_for_modules(Wait::Limited, is_ready);
    waited.map_err(|error| match error {
        ETIMEDOUT => fault!(
            PROVIDER_BUSY,
            "the init of {}, which the module imports from, has not returned after \
             {} seconds",
            Escaped(name),
            Wait::SECONDS
        ),
        _ => interrupted(error),
    })
}

/// The fault of a wait for another module that a signal has ended.
pub(crate) fn interrupted(error: Error) -> Fault {
    fault!(
        INTERRUPTED,
        "a signal came while the load waited for another module"
    )
    .with_errno(errno_of(error))
}
