// SPDX-License-Identifier: GPL-2.0

//! Whether unloading a module can lose anything, as far as its file and its load tell.
//!
//! A count of zero references does not say so: threads, settings and data are not counted. No list
//! of the ways to have those can be complete, so whatever is not known to be harmless is a doubt.

mod lists;

use super::Request;
use crate::base::prelude::*;
use crate::kernel::Kernel;
use crate::link::elf::format::{SHF_ALLOC, SHF_WRITE};
use crate::link::imports::Exports;
use crate::link::object::{exports, Name};
use crate::link::{Imports, Object};
use core::fmt::Arguments;
use lists::{has, CONSTANT_SECTIONS, HARMLESS_IMPORTS, STATELESS_MODULES};

/// The bits of a file's mode that let anyone write.
const WRITABLE: u16 = 0o222;

/// What autoclean must know of a module.
pub(crate) struct Mark {
    pub(crate) name: Name,
    /// Whether the load asks for autoclean. If not, the module matters only as a provider.
    pub(crate) is_requested: bool,
    /// Whether its exports are as harmless as its imports, since it has nowhere to keep anything.
    pub(crate) is_library: bool,
    pub(crate) doubts: Buffer<Doubt>,
}

/// A way in which a module may have something to lose.
pub(crate) struct Doubt {
    pub(crate) reason: Text,
    /// If it is an import from a module, the id of that. A harmless library lifts the doubt.
    pub(crate) provider: Option<usize>,
}

impl Doubt {
    fn new(reason: Arguments<'_>, provider: Option<usize>) -> Self {
        let reason = Text::new(reason);
        Self { reason, provider }
    }
}

impl Mark {
    /// Judges a module whose providers are held. `None` if autoclean has no interest in it.
    pub(super) fn of(
        kernel: &Kernel,
        object: &Object<'_>,
        imports: &Imports,
        request: Request<'_>,
    ) -> Result<Option<Self>> {
        let is_listed = object.info.in_tree
            && !object.is_unversioned()
            && has(STATELESS_MODULES, object.name.as_bytes());
        let has_exports = !object.exports.is_empty() || object.elf.find(exports::TABLE).is_some();
        let is_library = has_exports && !is_listed && !has_variables(object);
        if !request.autoclean && !is_library {
            return Ok(None);
        }
        let mut doubts = Buffer::new();
        let mut doubt = |applies: bool, reason: &str| match applies {
            true => doubts.push(Doubt::new(format_args!("{reason}"), None)),
            false => Ok(()),
        };
        doubt(object.main.is_some(), "it is a program")?;
        doubt(
            imports.unexported(object).next().is_some(),
            "it uses symbols that are not exported",
        )?;
        doubt(
            !request.params.trim_ascii().is_empty(),
            "it was loaded with parameters",
        )?;
        doubt(
            has_writable_parameter(object),
            "it has parameters that can be changed",
        )?;
        doubt(
            has_exports && !is_library && !is_listed,
            "it has writable data, which its users may have changed",
        )?;
        if doubts.is_empty() && !is_listed {
            doubts = doubtful_imports(kernel, object, imports)?;
        }
        Ok(Some(Self {
            name: object.name,
            is_requested: request.autoclean,
            is_library,
            doubts,
        }))
    }
}

/// The first import from each module, up to the first from the kernel that is not on the list.
fn doubtful_imports(
    kernel: &Kernel,
    object: &Object<'_>,
    imports: &Imports,
) -> Result<Buffer<Doubt>> {
    let (list, mut doubts) = (kernel.modules(), Buffer::<Doubt>::new());
    for name in imports.names(object) {
        let provider = list.find(name).and_then(|export| Some(export.provider?.id));
        if provider.is_none() && has(HARMLESS_IMPORTS, name) {
            continue;
        }
        if doubts.iter().all(|doubt| doubt.provider != provider) {
            let name = SymbolName(name);
            doubts.push(Doubt::new(
                format_args!("it imports {name}, which is not known to be harmless"),
                provider,
            ))?;
        }
        if provider.is_none() {
            break;
        }
    }
    Ok(doubts)
}

fn has_variables(object: &Object<'_>) -> bool {
    object.elf.sections().any(|section| {
        let header = section.header;
        header.has(SHF_ALLOC)
            && header.has(SHF_WRITE)
            && header.sh_size != 0
            && !has(CONSTANT_SECTIONS, section.name())
    })
}

/// Nothing tells of a write to a parameter, and one may come at any time before the unload.
fn has_writable_parameter(object: &Object<'_>) -> bool {
    let abi = object.target.abi.kernel_param;
    let tables = object.elf.sections().filter(|s| s.is(b"__param"));
    let mut entries = tables.flat_map(|table| table.data.chunks(abi.size.max(1)));
    entries.any(|entry| {
        let mode = entry.get(abi.perm.range()).and_then(<[u8]>::first_chunk);
        mode.is_none_or(|&mode| u16::from_le_bytes(mode) & WRITABLE != 0)
    })
}
