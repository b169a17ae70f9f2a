// SPDX-License-Identifier: GPL-2.0

//! Turning the imports that failed into one fault for each cause.

use super::Exports;
use crate::base::prelude::*;
use crate::link::names::Nearest;
use crate::link::policy::namespaces;
use crate::link::Object;
use core::fmt::Display;

/// Each of these searches reads every symbol of the kernel, so only the first few names get one.
const MAX_SEARCHES: usize = 16;

/// Why an import failed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause<'r> {
    Common,
    Unknown,
    NotExported,
    GplOnly,
    /// It is GPL-only, and `symbol` was taken from the proprietary `module`.
    AfterProprietary {
        symbol: &'r [u8],
        module: &'r [u8],
    },
    /// It is from the proprietary `module`, and the GPL-only `symbol` was taken.
    AfterGplOnly {
        symbol: &'r [u8],
        module: &'r [u8],
    },
    /// Its version differs from that of this provider.
    Version(&'r [u8]),
    /// It is in this namespace.
    Namespace(&'r [u8]),
}

impl Cause<'_> {
    /// Whether the symbol counts as absent, which a weak import may be.
    pub(super) fn hides_symbol(self) -> bool {
        self.errno() == Errno::ENOENT
    }

    fn errno(self) -> Errno {
        match self {
            Self::Common => Errno::ENOEXEC,
            Self::Version(_) | Self::Namespace(_) => Errno::EINVAL,
            _ => Errno::ENOENT,
        }
    }
}

/// An import that failed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Problem<'r> {
    pub(super) cause: Cause<'r>,
    pub(super) name: &'r [u8],
}

/// Reports the `problems`, which come in the order of their symbols.
pub(super) fn report(
    object: &Object<'_>,
    exports: &dyn Exports,
    problems: &mut [Problem<'_>],
    report: &mut Report,
) -> Result {
    // The stock loader returns the error of the last symbol, and a report that of its first fault.
    let Some(errno) = problems.last().map(|problem| problem.cause.errno()) else {
        return Ok(());
    };
    // While a dependency is absent, a symbol of the same name elsewhere is a coincidence.
    if absent_dependencies(object, exports).next().is_none() {
        let unknown = problems.iter_mut().filter(|p| p.cause == Cause::Unknown);
        for problem in unknown.take(MAX_SEARCHES) {
            if exports.is_defined(problem.name) {
                problem.cause = Cause::NotExported;
            }
        }
    }
    sort_by_key(problems, |&problem| {
        (problem.cause.errno() != errno, problem)
    })?;
    for group in problems.chunk_by(|one, other| one.cause == other.cause) {
        object.target.checkpoint()?;
        if let Some(first) = group.first() {
            report.add(explain(object, exports, first.cause, group));
        }
    }
    Ok(())
}

fn explain(
    object: &Object<'_>,
    exports: &dyn Exports,
    cause: Cause<'_>,
    group: &[Problem<'_>],
) -> Fault {
    let names = List(group.iter().map(|problem| SymbolName(problem.name)));
    match cause {
        Cause::Common => fault!(COMMON_SYMBOL, "these symbols are COMMON: {names}"),
        Cause::Unknown => unknown(object, exports, group),
        Cause::NotExported => fault!(NOT_EXPORTED, "these exist but are not exported: {names}"),
        Cause::GplOnly => fault!(
            GPL_ONLY,
            "the module's licence is \"{}\", and these are GPL-only: {names}",
            Escaped(object.info.license.unwrap_or(b"unspecified"))
        ),
        Cause::AfterProprietary { symbol, module } => fault!(
            PROPRIETARY_CLASH,
            "the module imports {} from the proprietary {}, and these are GPL-only: {names}",
            SymbolName(symbol),
            Escaped(module)
        ),
        Cause::AfterGplOnly { symbol, module } => fault!(
            PROPRIETARY_CLASH,
            "the module uses the GPL-only {}, and these are from the proprietary {}: {names}",
            SymbolName(symbol),
            Escaped(module)
        ),
        Cause::Version(provider) => fault!(
            SYMBOL_VERSION,
            "the module was built against other versions than {} has of: {names}",
            Escaped(provider)
        ),
        Cause::Namespace(space) => namespaces::closed(space, &names),
    }
}

fn absent_dependencies<'o>(
    object: &'o Object<'_>,
    exports: &'o dyn Exports,
) -> impl Iterator<Item = &'o [u8]> + Clone {
    let dependencies = object.info.dependencies();
    dependencies.filter(|module| !exports.has_module(module))
}

fn unknown(object: &Object<'_>, exports: &dyn Exports, group: &[Problem<'_>]) -> Fault {
    let absent = absent_dependencies(object, exports);
    if absent.clone().next().is_some() {
        return fault!(
            UNKNOWN_SYMBOL,
            "the module depends on {}, which must be loaded first; nothing exports {}",
            List(absent.map(Escaped)),
            List(group.iter().map(|problem| SymbolName(problem.name)))
        );
    }
    let names = group.iter().enumerate().map(|(position, problem)| {
        with_suggestion(problem.name, (position < MAX_SEARCHES).then_some(exports))
    });
    fault!(UNKNOWN_SYMBOL, "nothing exports {}", List(names))
}

fn with_suggestion<'s>(name: &'s [u8], exports: Option<&'s dyn Exports>) -> impl Display + 's {
    written(move |f| {
        let mut nearest = Nearest::new(name);
        if let Some(exports) = exports {
            exports.for_each_name(&mut |export| nearest.offer(export));
        }
        SymbolName(name).fmt(f)?;
        let best = nearest.best().map(SymbolName);
        best.map_or(Ok(()), |best| write!(f, " (the nearest is {best})"))
    })
}

/// One note on all the `symbols` whose namespace is missing, on a kernel that allows that.
pub(super) fn note_namespaces(symbols: &[(&[u8], &[u8])], report: &mut Report) {
    let items = symbols.iter().map(|&(name, namespace)| {
        let (name, namespace) = (SymbolName(name), Escaped(namespace));
        written(move |f| write!(f, "{name} is in {namespace}, which is not imported"))
    });
    if !symbols.is_empty() {
        report.note(format_args!("{}", List(items)));
    }
}

/// Reports exports that are `taken`, each given with its owner first.
pub(super) fn duplicates(taken: &mut [(&[u8], &[u8])], report: &mut Report) -> Result {
    sort(taken)?;
    for group in taken.chunk_by(|one, other| one.0 == other.0) {
        let owner = Escaped(group.first().map_or(b"", |&(owner, _)| owner));
        let names = List(group.iter().map(|&(_, name)| SymbolName(name)));
        report.add(fault!(DUPLICATE_EXPORT, "{owner} already exports {names}"));
    }
    Ok(())
}
