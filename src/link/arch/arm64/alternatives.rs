// SPDX-License-Identifier: GPL-2.0

//! `.altinstructions`: code that the kernel replaces, depending on the CPU.

use super::instruction::{branch, page_of, pages, uses_literal, words, Operand, SIZE};
use super::sites::instructions;
use crate::link::elf::format::index;
use crate::link::tables::{require, Checked, Checker, Record, SITE};

const REPLACEMENT: &str = "the replacement";
/// `ARM64_CB_BIT`: in place of a replacement, the entry has a function that writes one.
pub(super) const HAS_CALLBACK: u64 = 1 << 15;

pub(super) fn check<'c>(checker: &mut Checker<'c>, table: Record<'c>, size: usize) -> Checked {
    let abi = checker.abi.alt_instr;
    let capabilities = checker.object.target.arch.cpu_features(checker.abi);
    // It is the only one that the kernel exports.
    let callback = checker.import(b"alt_cb_patch_nops\0");
    checker.each(table, size, |checker, entry| {
        let capability = entry.at(abi.cpucap);
        let is_known = index(capability.number() & !HAS_CALLBACK) < capabilities;
        require!(
            is_known,
            "its capability",
            capability.address,
            "does not exist"
        );

        let (site, len) = (
            entry.at(abi.orig_offset).pointer(),
            entry.at(abi.orig_len).number(),
        );
        instructions(checker, SITE, site, index(len))?;
        let (other, other_len) = (
            entry.at(abi.alt_offset).pointer(),
            entry.at(abi.alt_len).number(),
        );
        if capability.number() & HAS_CALLBACK != 0 {
            let is_proper = Some(other) == callback && other_len == 0;
            let problem = "is not alt_cb_patch_nops, or has a length";
            require!(is_proper, "the callback", other, problem);
        } else {
            require!(
                other_len == len,
                REPLACEMENT,
                other,
                "is not as long as its site"
            );
            let bytes = instructions(checker, REPLACEMENT, other, index(len))?;
            can_be_moved(
                Record {
                    address: other,
                    bytes,
                },
                site,
            )?;
        }
        checker.replace(site, index(len))
    })
}

/// The kernel adjusts branches and `ADRP` without a look at their range, and crashes at the rest.
fn can_be_moved(replacement: Record<'_>, site: u64) -> Checked {
    for (word, offset) in words(replacement.bytes).zip((0..).step_by(SIZE)) {
        let (from, to) = (
            replacement.address.wrapping_add(offset),
            site.wrapping_add(offset),
        );
        let can_move = match (branch(word, from), page_of(word, from)) {
            (Some((operand, target)), _) => {
                (replacement.address..=replacement.end()).contains(&target)
                    || operand.aim(word, to, target).is_some()
            }
            (_, Some(page)) => Operand::Address.set_signed(word, pages(to, page)).is_some(),
            _ => !uses_literal(word),
        };
        let problem = "refers to an address that it cannot reach from its site";
        require!(can_move, "the instruction", from, problem);
    }
    Ok(())
}
