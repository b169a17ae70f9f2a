// SPDX-License-Identifier: GPL-2.0

//! The instructions that the kernel's patchers insist on finding.

use super::alternatives;
use crate::link::tables::{require, tables, trace_sites, Checked, Checker, Flaw, Record, Table};
use crate::link::tables::{OFFSET, POINTER, SITE};
use crate::link::Area;

pub(super) const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const NOP5: &[u8] = &[0x0f, 0x1f, 0x44, 0x00, 0x00];
/// The `ud1` that follows the jump in a static call's trampoline.
const TRAMPOLINE_MARK: &[u8] = &[0x0f, 0xb9, 0xcc];
const TRACE_HOOK: &[u8] = b"__fentry__\0";
const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;
const SHORT_JUMP: u8 = 0xeb;
const RETURN: u8 = 0xc3;
const CS_PREFIX: u8 = 0x2e;
const LOCK_PREFIX: u8 = 0xf0;
/// The size of a call or jump with a 32-bit distance.
const BRANCH_LEN: usize = 5;
/// The size of the call depth accounting that the kernel writes in front of a function.
const ACCOUNTING_LEN: usize = 9;

pub(super) static TABLES: &[Table] = tables! {
    b".altinstructions", Readable, |abi| abi.alt_instr.size, all alternatives::check;
    b".cfi_sites", Readable, |_| OFFSET, each cfi_preamble;
    b".retpoline_sites", Readable, |_| OFFSET, each retpoline;
    b".return_sites", Readable, |_| OFFSET, all returns;
    b".call_sites", Readable, |_| OFFSET, all calls;
    b".ibt_endbr_seal", Readable, |_| OFFSET, each seal;
    b".smp_locks", Readable, |abi| abi.smp_alt_module.size.min(1) * OFFSET, each lock;
    b".orc_unwind_ip", Readable, |_| OFFSET, each unwind_address;
    b"__mcount_loc", Readable, |_| POINTER, all trace_sites;
};

/// Where the 32-bit distance that `bytes` begin with leads, from an instruction that ends at `end`.
#[inline]
pub(super) fn destination(end: u64, bytes: &[u8]) -> Option<u64> {
    Some(end.wrapping_add_signed(i32::from_le_bytes(*bytes.first_chunk()?).into()))
}

/// A call or jump with a 32-bit distance.
struct Branch {
    len: usize,
    destination: u64,
}

impl Branch {
    /// The branch at `site` whose distance follows `opcode_len` bytes of its `code`.
    #[inline]
    fn new(site: u64, code: &[u8], opcode_len: usize) -> Option<Self> {
        let len = opcode_len + size_of::<i32>();
        let destination = destination(site.wrapping_add(len as u64), code.get(opcode_len..)?)?;
        Some(Self { len, destination })
    }

    /// The branch at `site`, if it has this one-byte `opcode`.
    #[inline]
    fn with_opcode(site: u64, code: &[u8], opcode: u8) -> Option<Self> {
        Self::new(site, code, 1).filter(|_| code.first() == Some(&opcode))
    }
}

fn retpoline<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let site = entry.pointer();
    let code = checker.code(SITE, site)?;
    let branch = match code {
        [CALL | JUMP, ..] => Branch::new(site, code, 1),
        [CS_PREFIX, CALL | JUMP, ..] | [0x0f, 0x80..=0x8f, ..] => Branch::new(site, code, 2),
        [CS_PREFIX, 0x0f, 0x80..=0x8f, ..] => Branch::new(site, code, 3),
        _ => None,
    };
    let branch = branch.filter(|branch| {
        checker.imports_at(branch.destination).any(|name| {
            let register = name.strip_prefix(b"__x86_indirect_thunk_r");
            register.is_some_and(|register| !register.starts_with(b"sp"))
        })
    });
    let branch = branch.ok_or(Flaw::new(SITE, site, "is not a branch to a retpoline"))?;
    checker.patch_first(site, branch.len)
}

fn returns<'c>(checker: &mut Checker<'c>, table: Record<'c>, size: usize) -> Checked {
    let thunk = checker.import(b"__x86_return_thunk\0");
    checker.each(table, size, |checker, entry| {
        let site = entry.pointer();
        let code = checker.code(SITE, site)?;
        let jump = match code {
            [JUMP, ..] => Branch::new(site, code, 1),
            [CS_PREFIX, JUMP, ..] => Branch::new(site, code, 2),
            _ if is_trampoline(code) => return checker.patch_first(site, BRANCH_LEN),
            _ => None,
        };
        let jump = jump.filter(|jump| Some(jump.destination) == thunk);
        let jump = jump.ok_or(Flaw::new(SITE, site, "is not a jump to the return thunk"))?;
        checker.patch_first(site, jump.len)
    })
}

fn calls<'c>(checker: &mut Checker<'c>, table: Record<'c>, size: usize) -> Checked {
    let hook = checker.import(TRACE_HOOK);
    let first_bytes = checker.area(Area::Text).part(0..ACCOUNTING_LEN);
    checker.each(table, size, |checker, entry| {
        let site = entry.pointer();
        let call = Branch::with_opcode(site, checker.code(SITE, site)?, CALL);
        let callee = call
            .ok_or(Flaw::new(SITE, site, "is not a call"))?
            .destination;
        let has_room = first_bytes.offset_of(callee).is_none();
        require!(has_room, "the callee", callee, "has no padding");
        // The kernel leaves these to ftrace.
        if Some(callee) == hook {
            return Ok(());
        }
        checker.patch_first(site, BRANCH_LEN)
    })
}

fn seal<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let site = entry.pointer();
    let is_endbr = checker.code(SITE, site)?.starts_with(ENDBR64);
    require!(is_endbr, SITE, site, "is not an ENDBR");
    checker.patch(site, ENDBR64.len())
}

/// A kernel that still patches these turns the prefix off while only one CPU has run. It passes
/// over a site that an alternative has replaced, so nothing is claimed.
fn lock<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let site = entry.pointer();
    // The assembler may put a segment, a size or a hint first. The kernel then leaves the site be.
    let mut bytes = checker.code(SITE, site)?.iter().take(4);
    let first = bytes.find(|byte| !matches!(byte, 0x64..=0x67 | 0xf2 | 0xf3));
    let is_lock = first == Some(&LOCK_PREFIX);
    require!(is_lock, SITE, site, "is not a lock prefix");
    Ok(())
}

/// The move of a type's hash into a register, which precedes a function under kCFI.
fn cfi_preamble<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    const PREAMBLE_LEN: usize = 16;
    let site = entry.pointer();
    let is_move = match checker.code(SITE, site)? {
        [0xb8..=0xbf, hash @ ..] => !hash.starts_with(&[0; 4]),
        _ => false,
    };
    require!(is_move, SITE, site, "is not a kCFI preamble");
    checker.patch(site, PREAMBLE_LEN)
}

#[inline]
fn unwind_address<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    // The entry that ends a section is at the address after it.
    let address = entry.pointer();
    let is_code = checker.is_code(address.wrapping_sub(1)) || checker.is_code(address);
    require!(
        is_code,
        "the address",
        address,
        "is not in the module's code"
    );
    Ok(())
}

pub(super) fn trace(checker: &mut Checker<'_>, site: u64, is_nop: bool) -> Checked {
    let code = checker.code(SITE, site)?;
    if is_nop {
        require!(code.starts_with(NOP5), SITE, site, "is not a NOP");
    } else {
        let call = Branch::with_opcode(site, code, CALL);
        let is_hook = call.is_some_and(|call| checker.imports(call.destination, TRACE_HOOK));
        require!(is_hook, SITE, site, "is not a call of __fentry__");
    }
    checker.patch(site, BRANCH_LEN)
}

pub(super) fn jump_label(checker: &mut Checker<'_>, site: u64, target: u64) -> Checked<bool> {
    let code = checker.code(SITE, site)?;
    let short = i8::try_from(target.wrapping_sub(site).wrapping_sub(2) as i64).ok();
    let long = Branch::with_opcode(site, code, JUMP);
    let (len, jumps) = match *code {
        [0x66, 0x90, ..] if short.is_some() => (2, false),
        [SHORT_JUMP, distance, ..] if short == Some(distance as i8) => (2, true),
        _ if code.starts_with(NOP5) => (BRANCH_LEN, false),
        _ if long.is_some_and(|jump| jump.destination == target) => (BRANCH_LEN, true),
        _ => {
            let problem = "is neither a jump to its target nor a NOP that has room for one";
            return Err(Flaw::new(SITE, site, problem));
        }
    };
    checker.patch(site, len)?;
    Ok(jumps)
}

pub(super) fn static_call(checker: &mut Checker<'_>, site: u64, is_tail: bool) -> Checked {
    let len = match (checker.code(SITE, site)?, is_tail) {
        ([CALL, ..], false) | ([JUMP, ..], true) => BRANCH_LEN,
        ([0x0f, 0x80..=0x8f, ..], true) => BRANCH_LEN + 1,
        (_, false) => return Err(Flaw::new(SITE, site, "is not a call")),
        (_, true) => return Err(Flaw::new(SITE, site, "is not a tail call")),
    };
    checker.patch(site, len)
}

pub(super) fn trampoline(checker: &Checker<'_>, address: u64) -> Checked {
    const WHAT: &str = "its trampoline";
    let code = checker.code(WHAT, address)?;
    require!(is_trampoline(code), WHAT, address, "is other code");
    Ok(())
}

fn is_trampoline(code: &[u8]) -> bool {
    matches!(code, [JUMP | RETURN, _, _, _, _, rest @ ..] if rest.starts_with(TRAMPOLINE_MARK))
}
