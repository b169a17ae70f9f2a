// SPDX-License-Identifier: GPL-2.0

//! Binding a module's undefined symbols to exports, under the stock loader's rules.

mod explain;
mod unexported;

pub use unexported::{Definition, Reach};

use crate::base::prelude::*;
use crate::link::elf::format::STB_WEAK;
use crate::link::elf::Shndx;
use crate::link::object::{exports, Name};
use crate::link::policy::licence::{self, Bar};
use crate::link::policy::namespaces::{self, PRIVATE};
use crate::link::Object;
use explain::{Cause, Problem};

/// A module that exports something.
#[derive(Clone, Copy)]
pub struct Provider<'e> {
    /// Whatever tells it from others to the implementer of [`Exports`].
    pub id: usize,
    /// Its name.
    pub name: &'e [u8],
    /// Whether it carries the proprietary taint.
    pub is_proprietary: bool,
}

/// An exported symbol.
#[derive(Clone, Copy)]
pub struct Export<'e> {
    /// Its address.
    pub address: u64,
    /// Whether only GPL-compatible modules may import it.
    pub is_gpl_only: bool,
    /// Its namespace, which may be empty.
    pub namespace: &'e [u8],
    /// The checksum of its prototype, with `CONFIG_MODVERSIONS`.
    pub crc: Option<u32>,
    /// Its module, unless it is the kernel's own.
    pub provider: Option<Provider<'e>>,
}

impl<'e> Export<'e> {
    pub(crate) fn owner(&self) -> &'e [u8] {
        self.provider
            .map_or(b"the kernel", |provider| provider.name)
    }

    /// Whether it is from a module that carries the proprietary taint.
    pub fn is_proprietary(&self) -> bool {
        self.provider
            .is_some_and(|provider| provider.is_proprietary)
    }
}

/// Who exports which name. Only [`Self::find`] is used for a file that links.
pub trait Exports {
    /// The export called `name`.
    #[doc(alias = "find_symbol")]
    fn find(&self, name: &[u8]) -> Option<Export<'_>>;

    /// Visits the name of every export.
    fn for_each_name<'s>(&'s self, visit: &mut dyn FnMut(&'s [u8]));

    /// Whether the kernel or a module has a symbol called `name`, exported or not.
    fn is_defined(&self, name: &[u8]) -> bool;

    /// Every symbol called `name`, for a module that asks for it with `import_kallsyms`.
    fn definitions(&self, name: &[u8]) -> Result<Buffer<Definition<'_>>>;

    /// Whether the exports of this `module` are among these.
    fn has_module(&self, module: &[u8]) -> bool;
}

/// An undefined symbol and the address that it stands for.
#[derive(Clone, Copy)]
pub struct Binding {
    /// The symbol's number.
    pub symbol: usize,
    /// The export's address.
    pub address: u64,
    /// The [id](Provider::id) of its module, unless it is the kernel's own.
    pub provider: Option<usize>,
}

impl Binding {
    fn new(symbol: usize, export: &Export<'_>) -> Self {
        Self {
            symbol,
            address: export.address,
            provider: export.provider.map(|provider| provider.id),
        }
    }
}

/// What a link needs to know of a module's imports.
#[derive(Default)]
pub struct Bindings {
    /// The symbols that were found, in their order. A weak one that was not stands for 0.
    pub imports: Buffer<Binding>,
    /// The number of a bare object's undefined `__this_module`.
    pub this_module: Option<usize>,
}

/// A module's imports, and what they make of it.
#[derive(Default)]
pub struct Imports {
    /// Their addresses.
    pub bindings: Bindings,
    /// The ids of the modules that it needs, in the order of first use.
    pub providers: Buffer<usize>,
    /// It uses a GPL-only symbol.
    pub uses_gpl_only: bool,
    /// It imports from a proprietary module, and so becomes one.
    pub inherits_taint: bool,
    /// It lacks symbol versions that the kernel checks, and so may need a forced load.
    pub lacks_versions: bool,
    /// Those that are not exported, and that it has named in `import_kallsyms`.
    unexported: Buffer<Binding>,
}

impl Imports {
    /// Resolves the imports of `object`, and reports every one that fails, grouped by cause.
    #[doc(alias = "resolve_symbol")]
    pub fn resolve(
        object: &Object<'_>,
        exports: &dyn Exports,
        report: &mut Report,
    ) -> Result<Self> {
        let mut resolver = Resolver {
            object,
            exports,
            namespaces: Buffer::collect(object.info.namespaces.iter().copied())?,
            imports: Self::default(),
            is_proprietary: object.is_proprietary(),
            first_gpl_only: None,
            first_proprietary: None,
            problems: Buffer::new(),
            trespasses: Buffer::new(),
            declared: Default::default(),
        };
        sort(&mut resolver.namespaces)?;
        resolver.check_declarations(report)?;
        resolver.bind_all(report)?;
        explain::note_namespaces(&resolver.trespasses, report);
        explain::report(object, exports, &mut resolver.problems, report)?;
        report.record(resolver.declared.check_uses(object));
        Ok(resolver.imports)
    }

    /// The names of all that were found.
    pub fn names<'s, 'a>(
        &'s self,
        object: &'s Object<'a>,
    ) -> impl Iterator<Item = &'a [u8]> + Clone + 's {
        unexported::names(object, &self.bindings.imports)
    }

    /// The names of those that were found through kallsyms.
    pub fn unexported<'s, 'a>(
        &'s self,
        object: &'s Object<'a>,
    ) -> impl Iterator<Item = &'a [u8]> + 's {
        unexported::names(object, &self.unexported)
    }

    /// Adds a remark on those that were found through kallsyms, if any were.
    pub fn note_unexported(&self, object: &Object<'_>, report: &mut Report) {
        unexported::note(object, &self.unexported, report);
    }
}

/// Reports those of a module's exported `names` that are taken, unless by the module `replaced`.
#[doc(alias = "verify_exported_symbols")]
pub fn check_unique<'n>(
    names: impl Iterator<Item = &'n [u8]>,
    exports: &dyn Exports,
    replaced: Option<Name>,
    report: &mut Report,
) -> Result {
    let mut taken = Buffer::new();
    for name in names {
        let owner = exports.find(name).map(|export| export.owner());
        if let Some(owner) = owner.filter(|&owner| replaced.is_none_or(|r| r.as_bytes() != owner)) {
            taken.push((owner, name))?;
        }
    }
    explain::duplicates(&mut taken, report)?;
    report.verdict()
}

struct Resolver<'r, 'a> {
    object: &'r Object<'a>,
    exports: &'r dyn Exports,
    /// Sorted.
    namespaces: Buffer<&'a [u8]>,
    imports: Imports,
    is_proprietary: bool,
    first_gpl_only: Option<&'r [u8]>,
    /// The symbol, and its module.
    first_proprietary: Option<(&'r [u8], &'r [u8])>,
    problems: Buffer<Problem<'r>>,
    /// The symbols that are taken from a namespace which is not imported, each with that.
    trespasses: Buffer<(&'r [u8], &'r [u8])>,
    declared: unexported::Declared,
}

impl<'r> Resolver<'r, '_> {
    /// The checks that concern no single symbol.
    fn check_declarations(&mut self, report: &mut Report) -> Result {
        let object = self.object;
        if let Some(private) = self.namespaces.iter().find(|ns| ns.starts_with(PRIVATE)) {
            let private = Escaped(private);
            report.add(fault!(
                PRIVATE_NAMESPACE,
                "the module imports the namespace {private}"
            ));
        }
        if !object.info.kallsyms.is_empty() && self.is_proprietary {
            let license = Escaped(object.info.license.unwrap_or(b"unspecified"));
            report.add(fault!(
                KALLSYMS_REFUSED,
                "the module's licence is \"{license}\", and import_kallsyms needs a \
                 GPL-compatible one"
            ));
        }
        if !object.target.config.modversions {
            return Ok(());
        }
        // This export stands for the structs that every module shares with the kernel.
        let crc = self
            .exports
            .find(b"module_layout")
            .and_then(|export| export.crc);
        if !self.accepts_version(b"module_layout", crc) {
            report.add(fault!(
                WRONG_KERNEL,
                "the version of module_layout differs or is missing: the module was built for \
                 another config or release"
            ));
        }
        let has = |name| object.elf.find(name).is_some_and(|s| !s.data.is_empty());
        if (!object.exports.is_empty() || has(exports::TABLE)) && !has(exports::CRCS) {
            self.imports.lacks_versions = true;
            ensure!(
                object.may_lack_versions(),
                WRONG_KERNEL,
                "the module's exports have no versions, and this kernel lacks \
                 CONFIG_MODULE_FORCE_LOAD"
            );
        }
        Ok(())
    }

    fn bind_all(&mut self, report: &mut Report) -> Result {
        let object = self.object;
        let wanted = object.symbols.iter();
        let wanted =
            wanted.filter(|&(.., shndx)| matches!(shndx, Shndx::Undefined | Shndx::Common));
        for (count, (number, symbol, shndx)) in wanted.enumerate() {
            ensure!(
                count < MAX_LINKAGE,
                TOO_LARGE,
                "the module has more than the limit of {MAX_LINKAGE} imports"
            );
            let name = object.symbols.name(symbol);
            let cause = match shndx {
                // GCC marks an object that holds its LTO data with such a symbol.
                Shndx::Common if name.starts_with(b"__gnu_lto") => None,
                Shndx::Common => Some(Cause::Common),
                _ if object.is_bare() && name == b"__this_module" => {
                    self.imports.bindings.this_module = Some(number);
                    None
                }
                _ => self.bind(number, name, report)?,
            };
            if let Some(cause) = cause {
                let is_optional =
                    symbol.binding() == STB_WEAK || object.target.arch.is_stray_import(name);
                if !(is_optional && cause.hides_symbol()) {
                    self.problems.push(Problem { cause, name })?;
                }
                object.target.checkpoint()?;
            }
        }
        Ok(())
    }

    /// Binds the symbol `name`, or says why not.
    fn bind(
        &mut self,
        symbol: usize,
        name: &'r [u8],
        report: &mut Report,
    ) -> Result<Option<Cause<'r>>> {
        let export = match self.exports.find(name) {
            Some(export) => export,
            None if !self.object.info.kallsyms.contains(&name) => return Ok(Some(Cause::Unknown)),
            None => match report.record(self.declared.find(self.exports, symbol, name)) {
                None => return Ok(None),
                Some(None) => return Ok(Some(Cause::Unknown)),
                Some(Some(export)) => {
                    self.imports
                        .unexported
                        .push(Binding::new(symbol, &export))?;
                    export
                }
            },
        };
        if let Some(cause) = self.licence_bars(name, &export) {
            return Ok(Some(cause));
        }
        if !self.accepts_version(name, export.crc) {
            return Ok(Some(Cause::Version(export.owner())));
        }
        let is_imported = || self.namespaces.binary_search(&export.namespace).is_ok();
        if !namespaces::may_enter(self.object.name.as_bytes(), export.namespace, is_imported) {
            if !self.object.target.config.allow_missing_namespaces {
                return Ok(Some(Cause::Namespace(export.namespace)));
            }
            self.trespasses.push((name, export.namespace))?;
        }
        self.imports
            .bindings
            .imports
            .push(Binding::new(symbol, &export))?;
        match export.provider {
            Some(Provider { id, .. }) if !self.imports.providers.contains(&id) => {
                self.imports.providers.push(id)?;
            }
            _ => {}
        }
        Ok(None)
    }

    fn licence_bars(&mut self, name: &'r [u8], export: &Export<'r>) -> Option<Cause<'r>> {
        let is_proprietary = self.is_proprietary || self.imports.inherits_taint;
        let bar = licence::bar(export, is_proprietary, self.imports.uses_gpl_only);
        let module = export.owner();
        match (bar, self.first_proprietary) {
            (Some(Bar::GplOnly), Some((symbol, module))) if !self.is_proprietary => {
                return Some(Cause::AfterProprietary { symbol, module });
            }
            (Some(Bar::GplOnly), _) => return Some(Cause::GplOnly),
            (Some(Bar::Proprietary), _) => {
                let symbol = self.first_gpl_only.unwrap_or(name);
                return Some(Cause::AfterGplOnly { symbol, module });
            }
            (None, _) if export.is_gpl_only => {
                self.imports.uses_gpl_only = true;
                self.first_gpl_only.get_or_insert(name);
            }
            (None, _) if export.is_proprietary() => {
                self.imports.inherits_taint = true;
                self.first_proprietary.get_or_insert((name, module));
            }
            (None, _) => {}
        }
        None
    }

    fn accepts_version(&mut self, name: &[u8], crc: Option<u32>) -> bool {
        let Some(crc) = crc else {
            return true;
        };
        self.object.versions.accept(name, crc).unwrap_or_else(|| {
            self.imports.lacks_versions = true;
            self.object.may_lack_versions()
        })
    }
}
