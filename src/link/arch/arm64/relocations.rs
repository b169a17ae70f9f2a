// SPDX-License-Identifier: GPL-2.0

//! The types of relocation. Those that have a meaning here are the stock loader's.

use super::instruction::{pages, Operand, IMM12, IMM14, IMM16, IMM19, IMM26, PAGE, SIZE};
use super::veneers;
use crate::link::arch::{Encoded, Formula, Instruction, Misfit, Veneers, Width};
use crate::link::elf::format::index;

/// What a type of relocation does.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// A module may not have it.
    Unsupported,
    /// It fills a field of data.
    Data(Formula),
    /// A `MOVZ`, `MOVN` or `MOVK` gets the group of 16 bits with this number.
    Move(Origin, u8, Rest),
    /// An `ADD`, or an access to `1 <<` so many bytes, gets the offset in a page.
    Low(u8),
    /// A load or a conditional branch gets a distance in instructions.
    Near(Operand),
    /// A `B` or `BL` does, which may be that of a veneer.
    Branch,
    /// An `ADR` gets a distance in bytes.
    Address,
    /// An `ADRP` gets a distance in pages.
    Page { is_checked: bool },
}

/// What a value is counted from.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Zero,
    Place,
}

/// What the bits of a value must be, above those that a move gets.
#[derive(Clone, Copy)]
pub(super) enum Rest {
    Any,
    Zeroes,
    /// All alike: for ones, the instruction becomes a `MOVN`, and for zeroes a `MOVZ`.
    Sign,
}

const fn data(width: Width, origin: Origin) -> Kind {
    Kind::Data(Formula {
        width,
        is_relative: matches!(origin, Origin::Place),
    })
}

macro_rules! relocations {
    ($($number:literal $name:ident $kind:expr,)+) => {
        pub(super) fn name(number: u32) -> Option<&'static str> {
            const NAMES: &[(u32, &str)] = &[$(($number, concat!("R_AARCH64_", stringify!($name)))),+];
            NAMES.iter().find(|entry| entry.0 == number).map(|entry| entry.1)
        }

        const fn kind_of(number: usize) -> Kind {
            use {Kind::*, Origin::*, Rest::*};
            match number {
                $($number => $kind,)+
                _ => Unsupported,
            }
        }
    };
}

relocations! {
    0 NONE data(Width::None, Zero),
    256 NONE data(Width::None, Zero),
    257 ABS64 data(Width::Full64, Zero),
    258 ABS32 data(Width::Unsigned32, Zero),
    259 ABS16 data(Width::Unsigned16, Zero),
    260 PREL64 data(Width::Full64, Place),
    261 PREL32 data(Width::Signed32, Place),
    262 PREL16 data(Width::Signed16, Place),
    263 MOVW_UABS_G0 Move(Zero, 0, Zeroes),
    264 MOVW_UABS_G0_NC Move(Zero, 0, Any),
    265 MOVW_UABS_G1 Move(Zero, 1, Zeroes),
    266 MOVW_UABS_G1_NC Move(Zero, 1, Any),
    267 MOVW_UABS_G2 Move(Zero, 2, Zeroes),
    268 MOVW_UABS_G2_NC Move(Zero, 2, Any),
    269 MOVW_UABS_G3 Move(Zero, 3, Any),
    270 MOVW_SABS_G0 Move(Zero, 0, Sign),
    271 MOVW_SABS_G1 Move(Zero, 1, Sign),
    272 MOVW_SABS_G2 Move(Zero, 2, Sign),
    273 LD_PREL_LO19 Near(IMM19),
    274 ADR_PREL_LO21 Address,
    275 ADR_PREL_PG_HI21 Page { is_checked: true },
    276 ADR_PREL_PG_HI21_NC Page { is_checked: false },
    277 ADD_ABS_LO12_NC Low(0),
    278 LDST8_ABS_LO12_NC Low(0),
    279 TSTBR14 Near(IMM14),
    280 CONDBR19 Near(IMM19),
    282 JUMP26 Branch,
    283 CALL26 Branch,
    284 LDST16_ABS_LO12_NC Low(1),
    285 LDST32_ABS_LO12_NC Low(2),
    286 LDST64_ABS_LO12_NC Low(3),
    287 MOVW_PREL_G0 Move(Place, 0, Sign),
    288 MOVW_PREL_G0_NC Move(Place, 0, Any),
    289 MOVW_PREL_G1 Move(Place, 1, Sign),
    290 MOVW_PREL_G1_NC Move(Place, 1, Any),
    291 MOVW_PREL_G2 Move(Place, 2, Sign),
    292 MOVW_PREL_G2_NC Move(Place, 2, Any),
    293 MOVW_PREL_G3 Move(Place, 3, Sign),
    299 LDST128_ABS_LO12_NC Low(4),
    309 GOT_LD_PREL19 Unsupported,
    311 ADR_GOT_PAGE Unsupported,
    312 LD64_GOT_LO12_NC Unsupported,
    313 LD64_GOTPAGE_LO15 Unsupported,
    314 PLT32 Unsupported,
    315 GOTPCREL32 Unsupported,
    1024 COPY Unsupported,
    1025 GLOB_DAT Unsupported,
    1026 JUMP_SLOT Unsupported,
    1027 RELATIVE Unsupported,
    1028 TLS_DTPMOD Unsupported,
    1029 TLS_DTPREL Unsupported,
    1030 TLS_TPREL Unsupported,
    1031 TLSDESC Unsupported,
    1032 IRELATIVE Unsupported,
}

/// One more than the highest number of a supported type.
const COUNT: usize = 300;

#[expect(clippy::indexing_slicing, reason = "it runs when compiled")]
const TABLES: ([Kind; COUNT], [Option<Formula>; COUNT]) = {
    let (mut kinds, mut formulas, mut number) = ([Kind::Unsupported; COUNT], [None; COUNT], 0);
    while number < COUNT {
        kinds[number] = kind_of(number);
        formulas[number] = match kinds[number] {
            Kind::Unsupported => None,
            Kind::Data(formula) => Some(formula),
            _ => Some(Formula {
                width: Width::Instruction,
                is_relative: false,
            }),
        };
        number += 1;
    }
    (kinds, formulas)
};
static KINDS: [Kind; COUNT] = TABLES.0;
pub(super) static FORMULAS: [Option<Formula>; COUNT] = TABLES.1;

/// What the type with this `number` does.
#[inline(always)]
pub(super) fn kind(number: u32) -> Kind {
    *KINDS.get(index(number)).unwrap_or(&Kind::Unsupported)
}

#[inline(always)]
pub(super) fn encode(instruction: &Instruction<'_>, veneers: &mut Veneers<'_>) -> Encoded {
    let (word, place, target) = (instruction.word, instruction.place, instruction.target);
    let is_aligned = |address: u64| address % SIZE as u64 == 0;
    let encoded = match kind(instruction.rela.r_type.get()) {
        _ if !is_aligned(place) => return Err(Misfit::Misaligned),
        Kind::Near(_) | Kind::Branch if !is_aligned(target) => return Err(Misfit::Misaligned),
        Kind::Low(scale) if target % (1 << scale) != 0 => return Err(Misfit::Misaligned),
        Kind::Low(scale) => Some(IMM12.set(word, ((target % PAGE) >> scale) as i64)),
        Kind::Near(operand) => operand.aim(word, place, target),
        Kind::Branch => IMM26
            .aim(word, place, target)
            .or_else(|| veneers::far_branch(instruction, veneers)),
        Kind::Address => Operand::Address.set_signed(word, target.wrapping_sub(place) as i64),
        Kind::Page { .. } if veneers::is_unsafe_for_adrp(place, veneers) => {
            veneers::instead_of_adrp(instruction, veneers)
        }
        Kind::Page { is_checked: true } => Operand::Address.set_signed(word, pages(place, target)),
        Kind::Page { is_checked: false } => Some(Operand::Address.set(word, pages(place, target))),
        Kind::Move(Origin::Zero, group, rest) => wide_move(word, target, group, rest),
        Kind::Move(Origin::Place, group, rest) => {
            wide_move(word, target.wrapping_sub(place), group, rest)
        }
        Kind::Unsupported | Kind::Data(_) => None,
    };
    encoded.ok_or(Misfit::OutOfRange)
}

fn wide_move(word: u32, value: u64, group: u8, rest: Rest) -> Option<u32> {
    const OPCODE: u32 = 3 << 29;
    const MOVZ: u32 = 2 << 29;
    const MOVN: u32 = 0;
    let (word, value) = match (rest, value as i64 >> (16 * group)) {
        (Rest::Any, value) => return Some(IMM16.set(word, value)),
        (Rest::Zeroes, value) => (word, value),
        (Rest::Sign, value @ 0..) => ((word & !OPCODE) | MOVZ, value),
        (Rest::Sign, value) => ((word & !OPCODE) | MOVN, !value),
    };
    u16::try_from(value).is_ok().then(|| IMM16.set(word, value))
}
