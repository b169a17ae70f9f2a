// SPDX-License-Identifier: GPL-2.0

//! The tables of places in a module's code that every architecture has.

use super::claims::Sharing;
use super::members::members;
use super::{aligned_for, require, Checked, Checker, Flaw, Place, Record, SITE};
use crate::base::prelude::*;
use crate::link::target::Member;
use crate::link::{Area, Running};

/// The low bits of a pointer to or in a key, which hold flags.
const FLAGS: u64 = 3;
/// In a jump label: its branch is the likely one. In a static key: it starts as true.
const TRUE: u64 = 1;
/// In a static key: it points to a list of modules, not to an entry.
const LINKED: u64 = 2;
/// In a static call site: it is a tail call.
const TAIL: u64 = 1;
const KEY: &str = "the static key";

pub(crate) fn trace_sites<'c>(
    checker: &mut Checker<'c>,
    table: Record<'c>,
    size: usize,
) -> Checked {
    let arch = checker.object.target.arch;
    checker.each(table, size, |checker, entry| match entry.pointer() {
        // A linker leaves this for a function that it dropped.
        0 => Ok(()),
        site => arch.check_trace_site(checker, site),
    })?;
    // ftrace finds the records to free by the first one's address.
    let has_site = table.bytes.iter().any(|&byte| byte != 0);
    require!(has_site, SITE, 0, "is like all the others");
    Ok(())
}

pub(super) fn jump_labels<'c>(
    checker: &mut Checker<'c>,
    table: Record<'c>,
    size: usize,
) -> Checked {
    checker.entry = 0;
    aligned_for::<u32>("the table", table.address)?;
    checker.each(table, size, jump_label)
}

fn jump_label<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let abi = checker.abi.jump_entry;
    let (site, target) = (entry.at(abi.code).pointer(), entry.at(abi.target).pointer());
    checker.code("the target", target)?;
    let is_init = |address| matches!(checker.locate(address), Some((Area::InitText, _)));
    let stays = is_init(site) || !is_init(target);
    require!(stays, "the target", target, "is freed before the site");
    let arch = checker.object.target.arch;
    let jumps = arch.check_jump_site(checker, site, target)?;

    let key = entry.at(abi.key);
    let (address, flags) = (
        key.address.wrapping_add(key.number() & !FLAGS),
        key.number(),
    );
    let starts_true = match (checker.is_foreign(address), checker.kernel) {
        (true, None) => return Ok(()),
        (true, Some(kernel)) => foreign_key(checker, kernel, address)
            .ok_or_else(|| Flaw::new(KEY, address, "is something else"))?,
        (false, _) => own_key(checker, address)?,
    };
    let should_jump = starts_true != (flags & TRUE != 0);
    let problem = "is not in the state that its key starts in";
    require!(jumps == should_jump, SITE, site, problem);
    Ok(())
}

/// Checks a static key of the module's, and returns whether it starts as true.
pub(super) fn own_key(checker: &mut Checker<'_>, address: u64) -> Checked<bool> {
    let (abi, site) = (checker.abi.static_key, checker.abi._ddebug);
    let key = checker.aligned(KEY, address, abi.size, Place::WritableAtFirst)?;
    let in_table = checker.debug_sites.and_then(|all| all.offset_of(address));
    if in_table.and_then(|at| at.checked_rem(site.size)) != Some(site.key.range().start) {
        checker.claim(key, KEY, Sharing::Whole)?;
    }
    let (enabled, kind) = (key.at(abi.enabled).number(), key.at(abi.kind).number());
    let is_new = kind <= TRUE && (enabled == kind || abi.kind.range().is_empty());
    require!(is_new, KEY, address, "is neither true nor false");
    Ok(kind == TRUE)
}

/// Whether the key at `address` started as true, if it looks like a key.
fn foreign_key(checker: &Checker<'_>, kernel: &dyn Running, address: u64) -> Option<bool> {
    let member = |base: u64, member: Member| base.wrapping_add(member.range().start as u64);
    let kind = kernel.word(member(address, checker.abi.static_key.kind))?;
    let is_key = match kind & !FLAGS {
        // Only a key that is sealed for good is not written to.
        0 => kind & LINKED != 0 || kernel.is_writable(address),
        // The list may change at any moment, so it cannot be followed.
        list if kind & LINKED != 0 => list.leading_ones() > 0 && !kernel.is_text(list),
        entry => {
            let back = member(entry, checker.abi.jump_entry.key);
            back.wrapping_add(kernel.word(back)? & !FLAGS) == address
        }
    };
    let is_aligned = address % align_of::<u64>() as u64 == 0;
    (is_key && is_aligned && !kernel.is_text(address)).then_some(kind & TRUE != 0)
}

pub(super) fn static_call<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let abi = checker.abi.static_call_site;
    let (site, key) = (entry.at(abi.addr).pointer(), entry.at(abi.key).pointer());
    let arch = checker.object.target.arch;
    arch.check_call_site(checker, site, key & TAIL != 0)?;
    let key = key & !FLAGS;
    // Where only the trampoline is exported, the kernel finds the key from it.
    let is_imported = checker.imports(key, b"__SCK__") || checker.imports(key, b"__SCT__");
    if is_imported || checker.object.info.livepatch && checker.is_foreign(key) {
        return Ok(());
    }
    call_key(checker, key)
}

/// Checks a static call's key that is the module's own.
pub(super) fn call_key(checker: &mut Checker<'_>, address: u64) -> Checked {
    const WHAT: &str = "the static call's key";
    let abi = checker.abi.static_call_key;
    let key = checker.aligned(WHAT, address, abi.size, Place::WritableAtFirst)?;
    checker.claim(key, WHAT, Sharing::Whole)?;
    let has_no_sites = key.at(abi.kind).number() <= 1;
    require!(has_no_sites, WHAT, address, "already has sites");
    // A static call is a direct one, so it needs no landing pad.
    match key.at(abi.func).pointer() {
        function if function == 0 || checker.is_code(function) => Ok(()),
        function => checker.function("its func", function),
    }
}

pub(super) fn exception<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    members!(checker, entry, checker.abi.exception_table_entry => insn: Code, fixup: Code)
}

pub(super) fn bug<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    members!(checker, entry, checker.abi.bug_entry =>
        address: Code, format: MaybeString, file: String)
}

pub(super) fn instruction<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    checker.code("the address", entry.pointer()).map(drop)
}

pub(super) fn error_injection<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    members!(checker, entry, checker.abi.error_injection_entry => addr: Code)
}

pub(super) fn constructor<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    aligned_for::<u64>("the entry", entry.address)?;
    checker.entry_point("the constructor", entry.pointer())
}

/// The kernel runs one table of constructors, and so refuses a module that has both.
pub(super) fn check_constructors(checker: &Checker<'_>) -> Result {
    let has = |name: &[u8]| checker.layout.span(name).is_some();
    if checker.abi.module.ctors.bits > 0 && has(b".ctors") && has(b".init_array") {
        let fault = fault!(BAD_TABLE, "the module has both .ctors and .init_array");
        return Err(fault.with_errno(Errno::EINVAL));
    }
    Ok(())
}
