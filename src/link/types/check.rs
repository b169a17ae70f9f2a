// SPDX-License-Identifier: GPL-2.0

//! The step of a link that checks types, and what that makes of the load.

use super::btf::{Owner, Types};
use super::dwarf::{self, Dwarf, Source, Unread};
use super::interface::{self, Import};
use crate::base::fault::codes;
use crate::base::prelude::*;
use crate::link::{Environment, Imports, Object};
use core::fmt::Display;

/// A copy of the BTF of a module.
pub struct ModuleBtf {
    /// Its `.BTF`.
    pub types: Buffer<u8>,
    /// Its `.BTF.base`, unless the types rest on the kernel's own.
    pub distilled_base: Option<Buffer<u8>>,
}

/// What came of checking a file's types.
pub enum TypeCheck<'a> {
    /// They were not to be checked, as in a real load of a `.ko`.
    Skipped,
    /// The caller has waived the check that a bare object would have had.
    Waived,
    /// They could not be checked.
    Unread(Unread),
    /// They agree with the kernel's, as far as each of these imports has a type on both sides.
    Passed(Buffer<Import<'a>>),
}

impl<'a> TypeCheck<'a> {
    /// Fails if `object` disagrees with what its `imports` are bound to, or if it needs a forced
    /// load that the kernel does not allow.
    #[inline(never)]
    pub(crate) fn run(
        environment: &dyn Environment<'a>,
        object: &Object<'a>,
        imports: &Imports,
        report: &mut Report,
    ) -> Result<Self> {
        let force = environment.force();
        let check = match (object.is_bare(), force.vermagic || force.versions) {
            (true, true) if object.elf.find(dwarf::INFO).is_some() => Self::Waived,
            (true, false) => compare(environment, object, imports, report)?,
            (false, false) if environment.is_dry_run() => {
                let result = compare(environment, object, imports, report);
                result.or_else(|fault| overlook(fault, report))?
            }
            _ => Self::Skipped,
        };
        report.verdict()?;
        if let Some(why) = check.why_forced(object, imports) {
            ensure!(
                object.target.config.force_load,
                WRONG_KERNEL,
                "{why}, and this kernel lacks CONFIG_MODULE_FORCE_LOAD"
            );
            if environment.is_dry_run() {
                report.note(format_args!("{why}, which would taint the kernel"));
            }
        }
        Ok(check)
    }

    /// Why nothing vouches that `object` fits the kernel, if nothing does.
    pub fn why_forced(
        &self,
        object: &Object<'_>,
        imports: &Imports,
    ) -> Option<impl Display + use<'_, 'a>> {
        let is_forced = match self {
            Self::Waived => true,
            Self::Passed(_) if object.is_bare() => false,
            _ => object.is_unversioned() || imports.lacks_versions,
        };
        let is_bare = object.is_bare();
        is_forced.then_some(written(move |f| match self {
            Self::Waived => f.write_str("the load is forced: types are not checked"),
            Self::Unread(why) if is_bare => write!(f, "the load is forced, since {why}"),
            _ => f.write_str("the load is forced: versions are not checked"),
        }))
    }

    /// The `typed` and `untyped` lines of a dry run's report.
    pub fn lines(&self) -> impl Display + use<'_, 'a> {
        written(move |f| {
            let Self::Passed(imports) = self else {
                return Ok(());
            };
            let compared = imports.iter().filter(|import| import.is_compared());
            let functions = compared.clone().filter(|import| import.is_function);
            writeln!(f, "typed {} {}", compared.count(), functions.count())?;
            imports.iter().try_for_each(|import| {
                let side = match (import.in_object, import.in_provider) {
                    (true, true) => return Ok(()),
                    (false, true) => "file",
                    (true, false) => "provider",
                    (false, false) => "both",
                };
                let kind = if import.is_function {
                    "function"
                } else {
                    "other"
                };
                writeln!(f, "untyped {side} {kind} {}", SymbolName(import.name))
            })
        })
    }
}

/// Debug data that cannot be read does not keep a `.ko` from loading.
fn overlook<'a>(fault: Fault, report: &mut Report) -> Result<TypeCheck<'a>> {
    if [&codes::OUT_OF_MEMORY, &codes::INTERRUPTED].contains(&fault.code()) {
        return Err(fault);
    }
    report.note(format_args!("its types are not checked: {}", fault.facts()));
    Ok(TypeCheck::Skipped)
}

#[inline(never)]
fn compare<'a>(
    environment: &dyn Environment<'a>,
    object: &Object<'a>,
    imports: &Imports,
    report: &mut Report,
) -> Result<TypeCheck<'a>> {
    let Some(kernel) = environment.btf() else {
        return Ok(TypeCheck::Skipped);
    };
    let source = Source {
        elf: &object.elf,
        symbols: &object.symbols,
        arch: object.target.arch,
        decompress: &|format, input, output| environment.decompress(format, input, output),
        should_stop: object.target.should_stop,
    };
    let dwarf = match Dwarf::parse(source)? {
        Ok(dwarf) => dwarf,
        Err(why) => return Ok(TypeCheck::Unread(why)),
    };

    let mut modules = Buffer::new();
    for &provider in imports.providers.iter() {
        modules.extend(environment.module_btf(provider)?.map(|btf| (provider, btf)))?;
    }
    let (mut types, mut owners) = (Types::new(kernel), Buffer::new());
    for (provider, btf) in modules.iter() {
        object.target.checkpoint()?;
        let owner = types.add_module(&btf.types, btf.distilled_base.as_deref())?;
        owners.push((*provider, owner))?;
    }
    let owner = |provider| match provider {
        None => Some(Owner::KERNEL),
        Some(provider) => Some(owners.iter().find(|&&(id, _)| id == provider)?.1),
    };
    let bindings = imports.bindings.imports.iter().zip(imports.names(object));
    let mut imports = Buffer::collect(
        bindings.map(|(binding, name)| Import::new(name, owner(binding.provider))),
    )?;

    let handed_over = interface::handed_over(&object.elf, &object.symbols)?;
    Ok(
        match interface::compare(&dwarf, &types, &mut imports, &handed_over, report)? {
            true => TypeCheck::Passed(imports),
            false => TypeCheck::Unread(Unread::NoTypes),
        },
    )
}
