// SPDX-License-Identifier: GPL-2.0

//! What a kernel that insists on signatures refuses.

use crate::base::prelude::*;
use crate::link::Object;
use core::fmt::{self, Display};

/// A switch under which only modules with a trusted signature load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    /// `module.sig_enforce`.
    SigEnforce,
    /// Lockdown, as under Secure Boot.
    Lockdown,
}

impl Enforcement {
    /// What `module_sig_check` fails with.
    pub fn errno(self) -> Errno {
        match self {
            Self::SigEnforce => Errno::EKEYREJECTED,
            Self::Lockdown => Errno::EPERM,
        }
    }

    /// The fault of a file that has no signature.
    pub fn unsigned(self) -> Fault {
        let fault = fault!(
            UNSIGNED,
            "the file has no signature, and {self} requires one"
        );
        fault.with_errno(self.errno())
    }
}

impl Display for Enforcement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SigEnforce => "module.sig_enforce",
            Self::Lockdown => "lockdown",
        })
    }
}

/// No signature vouches for a use of what the kernel does not export, nor for a file's fitness for
/// this kernel if it names none. The `enforcement` is asked for only then.
pub(crate) fn check_forced(
    object: &Object<'_>,
    enforcement: impl FnOnce() -> Option<Enforcement>,
) -> Result {
    let has_kallsyms = !object.info.kallsyms.is_empty();
    let is_forced = has_kallsyms || object.is_unversioned();
    match is_forced.then(enforcement).flatten() {
        None => Ok(()),
        Some(gate) if has_kallsyms => Err(fault!(
            KALLSYMS_REFUSED,
            "{gate} refuses a module that has import_kallsyms"
        )),
        Some(gate) => Err(fault!(
            FORCE_REFUSED,
            "the file has no vermagic, and {gate} refuses one that does not name its kernel"
        )
        .with_errno(gate.errno())),
    }
}
