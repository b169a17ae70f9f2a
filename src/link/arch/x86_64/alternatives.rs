// SPDX-License-Identifier: GPL-2.0

//! `.altinstructions`: code that the kernel replaces, depending on the CPU.

use super::decode::decode;
use super::sites::destination;
use crate::link::elf::format::index;
use crate::link::tables::{require, Checked, Checker, Flaw, Place, Record, SITE};

const REPLACEMENT: &str = "the replacement";
/// The size of the kernel's buffer for a site.
const MAX_PATCH_LEN: usize = 254;
/// `ALT_FLAG_DIRECT_CALL`: a call through a pointer is replaced with one to where that points.
const DIRECT_CALL: u64 = 1 << 1;

/// A run of entries for one address, of which the kernel applies the last that suits the CPU.
#[derive(Default)]
struct Site {
    address: u64,
    len: usize,
    longest_replacement: usize,
}

pub(super) fn check<'c>(checker: &mut Checker<'c>, table: Record<'c>, size: usize) -> Checked {
    let abi = checker.abi.alt_instr;
    let features = checker.object.target.arch.cpu_features(checker.abi);
    let replacements = checker.section(b".altinstr_replacement");
    let replacements = replacements.unwrap_or_default();
    let mut site = Site::default();
    checker.each(table, size, |checker, entry| {
        let address = entry.at(abi.instr_offset).pointer();
        if address != site.address {
            site = Site {
                address,
                ..Site::default()
            };
        }
        let is_apart = replacements.offset_of(address).is_none();
        require!(is_apart, SITE, address, "is itself a replacement");
        let feature = entry.at(abi.cpuid);
        let is_known = index(feature.number()) < features;
        require!(is_known, "its feature", feature.address, "does not exist");

        let replacement = replacement(checker, entry, replacements)?;
        let len = index(entry.at(abi.instrlen).number());
        site.len = site.len.max(len);
        site.longest_replacement = site.longest_replacement.max(replacement.bytes.len());
        if entry.at(abi.flags).number() & DIRECT_CALL != 0 {
            direct_call(checker, address, len, replacement)?;
        }
        let start = table.offset_of(entry.end()).unwrap_or(table.bytes.len());
        let next = table.part(start..start + size).at(abi.instr_offset);
        if next.bytes.is_empty() || next.pointer() != address {
            site.check(checker)?;
        }
        Ok(())
    })
}

impl Site {
    fn check(&self, checker: &mut Checker<'_>) -> Checked {
        let Self { address, len, .. } = *self;
        let fits = self.longest_replacement <= len && len <= MAX_PATCH_LEN;
        let problem = "is too long, or shorter than its replacement";
        require!(fits, SITE, address, problem);
        checker.replace(address, len)?;
        let bytes = checker.code(SITE, address)?;
        instructions(SITE, Record { address, bytes }.part(0..len), false)
    }
}

fn replacement<'c>(
    checker: &Checker<'c>,
    entry: Record<'c>,
    all: Record<'c>,
) -> Checked<Record<'c>> {
    let abi = checker.abi.alt_instr;
    let len = index(entry.at(abi.replacementlen).number());
    if len == 0 {
        return Ok(Record::default());
    }
    let address = entry.at(abi.repl_offset).pointer();
    let code = all.offset_of(address).map(|at| all.part(at..at + len));
    let code = code.filter(|code| !code.bytes.is_empty());
    let flaw = Flaw::new(REPLACEMENT, address, "is not in .altinstr_replacement");
    let code = code.ok_or(flaw)?;
    instructions(REPLACEMENT, code, true)?;
    Ok(code)
}

/// Checks that `code` is whole instructions, and that they can be moved if it `is_moved`.
fn instructions(what: &'static str, code: Record<'_>, is_moved: bool) -> Checked {
    let mut end = 0;
    while let Some(rest @ [_, ..]) = code.bytes.get(end..) {
        let flaw = Flaw::new(what, code.address, "is not whole instructions");
        let instruction = decode(rest).ok_or(flaw)?;
        end += instruction.len;
        let stays_inside = instruction.short_jump.is_none_or(|distance| {
            let target = end.checked_add_signed(distance.into());
            target.is_some_and(|target| target <= code.bytes.len())
        });
        let problem = "has a short jump out of itself, which cannot be moved";
        require!(stays_inside || !is_moved, what, code.address, problem);
    }
    Ok(())
}

fn direct_call(checker: &Checker<'_>, site: u64, len: usize, replacement: Record<'_>) -> Checked {
    let callee = match replacement.bytes {
        [0xe8, distance @ ..] if distance.len() == 4 => destination(replacement.end(), distance),
        _ => None,
    };
    let is_placeholder = callee.is_some_and(|callee| checker.imports(callee, b"BUG_func\0"));
    let problem = "is not a call of BUG_func";
    require!(is_placeholder, REPLACEMENT, replacement.address, problem);
    let pointer = match checker.code(SITE, site)? {
        [0xff, 0x15, distance @ ..] if len == 6 => destination(site.wrapping_add(6), distance),
        _ => None,
    };
    let is_readable = |at| {
        checker.is_foreign_data(at)
            || checker
                .data(SITE, at, size_of::<u64>(), Place::Readable)
                .is_ok()
    };
    let problem = "is not a call through a pointer that can be read";
    require!(pointer.is_some_and(is_readable), SITE, site, problem);
    Ok(())
}
