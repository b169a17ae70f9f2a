// SPDX-License-Identifier: GPL-2.0

//! The instructions that the kernel's patchers insist on finding.

use super::instruction::{words, B, IMM26, NOP, SIZE};
use super::{alternatives, Arm64};
use crate::link::tables::{require, tables, trace_sites, Checked, Checker, Flaw, Table};
use crate::link::tables::{POINTER, SITE};

pub(super) static TABLES: &[Table] = tables! {
    b".altinstructions", Readable, |abi| abi.alt_instr.size, all alternatives::check;
    // The kernel sorts it.
    Arm64::TRACE_SITES, Readable, |_| POINTER, all trace_sites;
};

/// The `len` bytes of the module's code at `address`, which must be whole instructions.
#[inline]
pub(super) fn instructions<'c>(
    checker: &Checker<'c>,
    what: &'static str,
    address: u64,
    len: usize,
) -> Checked<&'c [u8]> {
    let code = checker.code(what, address)?.get(..len);
    code.filter(|_| address % SIZE as u64 == 0 && len % SIZE == 0)
        .ok_or_else(|| Flaw::new(what, address, "is not whole instructions"))
}

/// Two NOPs begin a function. In front of it, two more may leave room for a pointer to its tracer.
pub(super) fn trace(checker: &mut Checker<'_>, site: u64, has_call_ops: bool) -> Checked {
    let (len, align) = match has_call_ops {
        true => (POINTER + 2 * SIZE, POINTER),
        false => (2 * SIZE, SIZE),
    };
    require!(site % align as u64 == 0, SITE, site, "is not aligned");
    let are_nops = words(instructions(checker, SITE, site, len)?).all(|word| word == NOP);
    let problem = "does not have the NOPs of -fpatchable-function-entry";
    require!(are_nops, SITE, site, problem);
    checker.patch(site, len)
}

pub(super) fn jump_label(checker: &mut Checker<'_>, site: u64, target: u64) -> Checked<bool> {
    let found = words(instructions(checker, SITE, site, SIZE)?).next();
    let jump = IMM26.aim(B, site, target);
    require!(
        jump.is_some(),
        "the target",
        target,
        "is out of a jump's reach"
    );
    let problem = "is neither a jump to its target nor a NOP";
    require!(found == jump || found == Some(NOP), SITE, site, problem);
    checker.patch(site, SIZE)?;
    Ok(found == jump)
}
