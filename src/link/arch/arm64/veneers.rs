// SPDX-License-Identifier: GPL-2.0

//! Veneers: three instructions that do what one cannot, at the end of a module's code.
//!
//! A branch reaches 128 MiB, and a module may be 2 GiB from the kernel. And on a Cortex-A53 with
//! erratum 843419, an `ADRP` in the last eight bytes of a page can give a later access a wrong
//! address.

use super::instruction::{pages, Operand, ADR, ADRP, ADR_MASK, B, IMM12, IMM26, PAGE, SIZE};
use crate::link::arch::{Instruction, Veneers};
use crate::link::elf::format::index;
use zerocopy::little_endian::U32;
use zerocopy::FromBytes;

/// `struct plt_entry`.
pub(super) type Veneer = [U32; 3];

/// The register that the procedure call standard leaves to veneers.
const IP0: u32 = 16;
/// The bits that name an instruction's destination.
const REGISTER: u32 = 0x1f;
const ADD: u32 = 0x9100_0000;
const BR_IP0: u32 = 0xd61f_0000 | (IP0 << 5);
/// `BRK #0x100`, which the kernel reports as code that could not be generated.
const TRAP: u32 = 0xd420_2000;

/// Whether the erratum could strike an `ADRP` at `place`.
#[inline(always)]
pub(super) fn is_unsafe_for_adrp(place: u64, veneers: &Veneers<'_>) -> bool {
    place % PAGE >= PAGE - 2 * SIZE as u64 && veneers.avoids_page_ends
}

/// The branch `instruction`, aimed at a veneer that leads on to its target.
pub(super) fn far_branch(instruction: &Instruction<'_>, veneers: &mut Veneers<'_>) -> Option<u32> {
    let Instruction { rela, target, .. } = *instruction;
    let make = |address| match target {
        // A weak import that nobody exports, which is called only by mistake.
        0 => Some([TRAP; 3].map(U32::new)),
        _ => load_then(BR_IP0, IP0, address, target),
    };
    let symbol = index(rela.r_sym.get());
    let latest = veneers.latest.get(symbol).map_or(0, |&at| index(at));
    let mut address = veneers.address.wrapping_add(latest as u64);
    if slot(veneers, latest).is_none_or(|veneer| Some(*veneer) != make(address)) {
        address = add(veneers, make)?;
        if rela.r_addend == 0 {
            *veneers.latest.get_mut(symbol)? = address.wrapping_sub(veneers.address) as u32;
        }
    }
    IMM26.aim(instruction.word, instruction.place, address)
}

/// An `ADR` of the page that the `ADRP` `instruction` is for, or else a jump to a veneer and back.
#[cold]
pub(super) fn instead_of_adrp(
    instruction: &Instruction<'_>,
    veneers: &mut Veneers<'_>,
) -> Option<u32> {
    let (word, place) = (instruction.word, instruction.place);
    let page = instruction.target & !(PAGE - 1);
    let near =
        Operand::Address.set_signed((word & !ADR_MASK) | ADR, page.wrapping_sub(place) as i64);
    near.or_else(|| {
        let veneer = add(veneers, |address| {
            let last = address.wrapping_add(2 * SIZE as u64);
            let back = IMM26.aim(B, last, place.wrapping_add(SIZE as u64))?;
            load_then(back, word & REGISTER, address, page)
        })?;
        IMM26.aim(B, place, veneer)
    })
}

/// A veneer at `address` that puts `value` into `register`, and ends with the instruction `last`.
#[inline]
fn load_then(last: u32, register: u32, address: u64, value: u64) -> Option<Veneer> {
    let page = Operand::Address.set_signed(ADRP | register, pages(address, value))?;
    let offset = IMM12.set(ADD | (register << 5) | register, (value % PAGE) as i64);
    Some([page, offset, last].map(U32::new))
}

/// Fills the next slot with what `make` makes for its address, and returns that address.
fn add(veneers: &mut Veneers<'_>, make: impl Fn(u64) -> Option<Veneer>) -> Option<u64> {
    let next = |veneers: &Veneers<'_>| veneers.address.wrapping_add(*veneers.used as u64);
    if is_unsafe_for_adrp(next(veneers), veneers) {
        *veneers.used += size_of::<Veneer>();
    }
    let address = next(veneers);
    *slot(veneers, *veneers.used)? = make(address)?;
    *veneers.used += size_of::<Veneer>();
    Some(address)
}

#[inline]
fn slot<'s>(veneers: &'s mut Veneers<'_>, offset: usize) -> Option<&'s mut Veneer> {
    let (slot, _) = Veneer::mut_from_prefix(veneers.bytes.get_mut(offset..)?).ok()?;
    Some(slot)
}
