// SPDX-License-Identifier: GPL-2.0

//! The functions that the kernel calls: init, exit and `rsloader_main`.

use super::Checker;
use crate::base::prelude::*;
use crate::link::elf::format::STT_FUNC;
use crate::link::object::EntryPoint;
use crate::link::relocate::NOT_LOADED;
use crate::link::Area;

/// The addresses of a module's functions that the kernel calls.
#[derive(Clone, Copy)]
pub struct EntryPoints {
    /// Its init function.
    pub init: Option<u64>,
    /// Its exit function.
    pub exit: Option<u64>,
    /// Its `rsloader_main`.
    pub main: Option<u64>,
    /// Whether that has a landing pad that the kernel will seal, as objtool has it do with every
    /// function whose address the module does not take. The loader must restore it.
    pub is_main_sealed: bool,
}

/// Finds and checks them, given the address of each symbol.
pub(crate) fn check_entry_points(
    checker: &mut Checker<'_>,
    symbols: &[u64],
    report: &mut Report,
) -> Result<EntryPoints> {
    let object = checker.object;
    let [init, exit] = object.entry_points()?;
    let mut entry_point = |point, what, also, may_be_sealed| {
        let address = report.record(function(checker, symbols, point?, what, also))?;
        let is_sealed = object
            .target
            .arch
            .check_callee(checker, what, address, may_be_sealed);
        let is_sealed = is_sealed.map_err(|flaw| checker.fault(format_args!(""), flaw));
        Some((address, report.record(is_sealed)?))
    };
    let init = entry_point(init, "the init function", Area::InitText, false);
    let exit = entry_point(exit, "the exit function", Area::Text, false);
    let main = entry_point(object.main, "rsloader_main", Area::Text, true);
    report.verdict()?;
    Ok(EntryPoints {
        init: init.map(|(address, _)| address),
        exit: exit.map(|(address, _)| address),
        main: main.map(|(address, _)| address),
        is_main_sealed: main.is_some_and(|(_, is_sealed)| is_sealed),
    })
}

/// The address of the function `what`, which must be in the module's text or in `also`.
fn function(
    checker: &Checker<'_>,
    addresses: &[u64],
    EntryPoint { symbol, addend }: EntryPoint,
    what: &'static str,
    also: Area,
) -> Result<u64> {
    let address = addresses.get(symbol).copied().unwrap_or(NOT_LOADED);
    let address = address.wrapping_add_signed(addend);
    let area = checker.locate(address).map(|(area, _)| area);
    ensure!(
        area == Some(Area::Text) || area == Some(also),
        BAD_SYMBOL,
        "{what} is not in code that is there when it is called"
    );
    let symbols = checker.object.symbols.entries;
    let starts_here = |number: usize| {
        addresses.get(number) == Some(&address)
            && symbols.get(number).is_some_and(|s| s.kind() == STT_FUNC)
    };
    ensure!(
        starts_here(symbol) || (0..symbols.len()).any(starts_here),
        BAD_SYMBOL,
        "{what} is at {}, where no function starts",
        checker.place(address)
    );
    Ok(address)
}
