// SPDX-License-Identifier: GPL-2.0

//! The instructions of a static call's site.

/// `call rel32`.
const CALL: u8 = 0xe8;
const CALL_LEN: usize = 5;

/// A call, or whatever the kernel has put in the place of one.
pub type Instruction = [u8; CALL_LEN];

/// The call of `function` from `site`.
pub fn call(site: usize, function: usize) -> Instruction {
    let [a, b, c, d, ..] = function.wrapping_sub(site + CALL_LEN).to_le_bytes();
    [CALL, a, b, c, d]
}

/// The instruction that does at `to` what `instruction` does at `from`.
pub fn moved(instruction: Instruction, from: usize, to: usize) -> Instruction {
    let [CALL, distance @ ..] = instruction else {
        return instruction;
    };
    let distance = i32::from_le_bytes(distance) as isize;
    call(to, (from + CALL_LEN).wrapping_add_signed(distance))
}
