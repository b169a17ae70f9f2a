// SPDX-License-Identifier: GPL-2.0

//! Keeping a sweep's verdicts true until its caller has acted on them.
//!
//! The caller unloads with `delete_module(2)`, so that all which guards or records that call
//! applies. But the call takes a name, and by then the name may be another instance's, or its
//! module may be wanted again. Such a module is held until the caller is done, and the call fails.

use crate::base::prelude::*;
use crate::kernel::module::{ModuleList, State};
use crate::kernel::sys::usage::Reference;
use crate::kernel::{sys::task, Kernel};
use crate::link::object::Name;
use kernel::task::Pid;

/// A name that a sweep has reported as due.
struct Claim {
    name: Name,
    /// The open file and the process that the report went to.
    opener: u64,
    process: Pid,
    /// That process has unloaded the module, so a later one of this name is in no danger.
    is_spent: bool,
    held: Option<Reference>,
}

#[derive(Default)]
pub(super) struct Claims(Buffer<Claim>);

impl Claims {
    /// The current process has been told, through `opener`, that the module `name` is due.
    pub(super) fn add(&mut self, opener: u64, name: Name) -> Result {
        let (_, process) = task::ids();
        self.0.push(Claim {
            name,
            opener,
            process,
            is_spent: false,
            held: None,
        })
    }

    /// `opener` is done with its report.
    pub(super) fn end(&mut self, opener: u64) {
        self.0.retain(|claim| claim.opener != opener);
    }

    /// Holds the claimed modules whose names are `wanted`, unless they are being unloaded already.
    pub(super) fn revoke(&mut self, kernel: &Kernel, wanted: impl Fn(&[u8]) -> bool) {
        for claim in self.0.iter_mut() {
            let name = claim.name.as_bytes();
            if !claim.is_spent && claim.held.is_none() && wanted(name) {
                claim.held = kernel.modules().named(name).and_then(Reference::to);
            }
        }
    }

    /// The current process is unloading the module `name`.
    pub(super) fn unloaded(&mut self, name: &[u8]) {
        let (_, process) = task::ids();
        for claim in self.0.iter_mut().filter(|c| c.name.as_bytes() == name) {
            // Only a forced unload finds one.
            claim.held = None;
            claim.is_spent |= claim.process == process;
        }
    }

    /// The names whose modules are on their way out, so that they can be neither used nor loaded.
    pub(super) fn leaving(&self, kernel: &Kernel) -> Result<Buffer<Name>> {
        let names = self.0.iter().map(|claim| claim.name);
        Buffer::collect(names.filter(|name| is_leaving(&kernel.modules(), name)))
    }
}

pub(super) fn is_leaving(list: &ModuleList<'_>, name: &Name) -> bool {
    let entry = list.named(name.as_bytes());
    entry.is_some_and(|entry| matches!(entry.state(), State::Going | State::Unformed))
}
