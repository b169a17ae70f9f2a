// SPDX-License-Identifier: GPL-2.0

//! The table of exports, which the kernel searches by bisection.

use super::claims::Sharing;
use super::members::members;
use super::{aligned_for, require, Checked, Checker, Flaw, Place, Record};
use crate::base::prelude::*;
use crate::link::object::exports::{CRCS, FLAGS};

#[doc(alias = "check_export_symbol_sections")]
pub(super) fn check<'c>(checker: &mut Checker<'c>, table: Record<'c>, size: usize) -> Checked {
    let abi = checker.abi.kernel_symbol;
    let mut previous: &[u8] = b"";
    checker.each(table, size, |checker, entry| {
        aligned_for::<u32>("the entry", entry.address)?;
        let address = entry.at(abi.name).pointer();
        let name = checker.text("its name", address)?;
        let is_sorted = previous < name && name.len() <= MAX_NAME;
        let problem = "is too long, or does not sort after the one before";
        require!(is_sorted, "its name", address, problem);
        previous = name;
        // Something of no size can lie at the very end of an area.
        let value = entry.at(abi.value).pointer();
        let is_own = |address| checker.locate(address).is_some();
        let is_own = is_own(value) || is_own(value.wrapping_sub(1));
        require!(is_own, "its value", value, "is not in the module");
        members!(checker, entry, abi => namespace: MaybeString)
    })?;

    let count = table.split(size).count();
    let flags = checker.section(FLAGS);
    let flags =
        flags.ok_or_else(|| Flaw::new("the export", table.address, "has no __kflagstab"))?;
    alongside(checker, "__kflagstab", flags, count)?;
    match checker.section(CRCS) {
        Some(crcs) if checker.object.target.config.modversions => {
            aligned_for::<u32>("__kcrctab", crcs.address)?;
            alongside(checker, "__kcrctab", crcs, count * size_of::<u32>())
        }
        _ => Ok(()),
    }
}

/// Checks an `array` that has an element for each export, and so `size` bytes.
fn alongside<'c>(
    checker: &mut Checker<'c>,
    name: &'static str,
    array: Record<'c>,
    size: usize,
) -> Checked {
    let problem = "does not have one entry for each export";
    require!(array.bytes.len() == size, name, array.address, problem);
    checker.data(name, array.address, size, Place::Readable)?;
    checker.claim(array, name, Sharing::Freely)
}
