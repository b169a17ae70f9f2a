// SPDX-License-Identifier: GPL-2.0

//! The tables of SRCU, dynamic debug, the printk index, KUnit and allocation profiling.

use super::claims::Sharing;
use super::code::own_key;
use super::members::members;
use super::{require, Checked, Checker, Place, Record, POINTER};
use crate::base::prelude::*;
use crate::link::elf::format::index;
use crate::link::elf::Shndx;
use crate::link::kallsyms::TAG_BOUNDS;
use crate::link::layout::TAGS_SECTION;

/// The table of `pr_debug` calls.
pub(super) const DEBUG_SITES: &[u8] = b"__dyndbg";
/// The bits of a grace period's number that are set until an SRCU domain is first used.
const SRCU_STATE: u64 = 3;

pub(super) fn srcu<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    const USAGE: &str = "its srcu_usage";
    let abi = checker.abi.srcu_struct;
    let domain = checker.variable("the srcu_struct", entry.pointer(), abi.size, Sharing::Never)?;
    let (address, abi) = (domain.at(abi.srcu_sup).pointer(), checker.abi.srcu_usage);
    let usage = checker.variable(USAGE, address, abi.size, Sharing::Never)?;
    let is_unused = usage.at(abi.srcu_gp_seq_needed).number() & SRCU_STATE != 0;
    require!(is_unused, USAGE, address, "says that it is in use");
    members!(checker, usage, abi => node: Zero)
}

pub(super) fn debug_site<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let abi = checker.abi._ddebug;
    members!(checker, entry, abi =>
        modname: String, function: String, filename: String, format: String)?;
    match entry.at(abi.key) {
        key if key.bytes.is_empty() => Ok(()),
        key => own_key(checker, key.address).map(drop),
    }
}

pub(super) fn debug_classes<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let abi = checker.abi.ddebug_class_map;
    members!(checker, entry, abi => mod_name: String)?;
    let size = index(entry.at(abi.length).number()).saturating_mul(POINTER);
    let names = checker.constant("its class_names", entry.at(abi.class_names).pointer(), size)?;
    let mut names = names.split(POINTER).map(Record::pointer);
    names.try_for_each(|name| checker.string("a class's name", name))
}

pub(super) fn printk_format<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let abi = checker.abi.pi_entry;
    let format = checker.constant("the pi_entry", entry.pointer(), abi.size)?;
    members!(checker, format, abi => fmt: MaybeString, func: String, file: String,
        level: MaybeString, subsys_fmt_prefix: MaybeString)
}

pub(super) fn test_suite<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    const CASES: &str = "its test_cases";
    let abi = checker.abi.kunit_suite;
    let suite = checker.variable("the suite", entry.pointer(), abi.size, Sharing::Whole)?;
    let name = suite.at(abi.name);
    require!(
        name.bytes.contains(&0),
        "its name",
        name.address,
        "has no end"
    );
    members!(checker, suite, abi => suite_init: MaybeFunction, suite_exit: MaybeFunction,
        init: MaybeFunction, exit: MaybeFunction, debugfs: Zero, log: Zero)?;
    let (address, abi) = (suite.at(abi.test_cases).pointer(), checker.abi.kunit_case);
    let cases = checker.terminated(CASES, address, abi.size, |checker, case| {
        let is_case = case.at(abi.run_case).pointer() != 0;
        if is_case {
            members!(checker, case, abi => run_case: Function, name: String,
                generate_params: MaybeFunction, param_init: MaybeFunction,
                param_exit: MaybeFunction, module_name: MaybeString, log: Zero)?;
        }
        Ok(is_case)
    })?;
    checker.data(CASES, address, cases.bytes.len(), Place::Writable)?;
    checker.claim(cases, CASES, Sharing::Whole)
}

pub(super) fn allocation_tag<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let abi = checker.abi.alloc_tag;
    members!(checker, entry, abi => counters: Zero)?;
    members!(checker, entry.at(abi.ct), checker.abi.codetag =>
        modname: MaybeString, function: String, filename: String)
}

/// The kernel takes whatever lies between two symbols for the module's allocation tags.
pub(super) fn check_tag_bounds(checker: &Checker<'_>) -> Result {
    let (symbols, layout) = (&checker.object.symbols, checker.layout);
    if !checker.object.target.config.allocation_tags {
        return Ok(());
    }
    let tags = layout.span(TAGS_SECTION);
    for (number, symbol, shndx) in symbols.iter() {
        checker.object.target.pace(number)?;
        let bounds = TAG_BOUNDS.into_iter().zip([0, tags.map_or(0, |t| t.size)]);
        for (name, offset) in bounds.filter(|(name, _)| symbols.is(symbol, name)) {
            let is_bound = match shndx {
                Shndx::Undefined => true,
                // With no tags the section is not loaded, and the two get one and the same value.
                Shndx::Section(section) => layout.input_span(section) == tags,
                _ => false,
            };
            ensure!(
                is_bound && index(symbol.st_value.get()) == offset,
                BAD_TABLE,
                "{} is not at offset {offset} of {}",
                Escaped(name),
                Escaped(TAGS_SECTION)
            );
        }
    }
    Ok(())
}
