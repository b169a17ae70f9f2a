// SPDX-License-Identifier: GPL-2.0

//! Shared objects on x86-64, where no call may stay as the linker left it.
//!
//! A PLT entry jumps through a pointer. That would bypass the retpolines, and fault under IBT where
//! an export has no `ENDBR`, so it becomes a direct jump. The kernel's patchers also insist that a
//! site names its thunk or hook itself, so the branches in their tables are led past the PLT.

use super::sites::destination;
use super::X86_64;
use crate::base::prelude::*;
use crate::link::elf::format::index;
use crate::link::image::Span;
use crate::link::shared::{Meaning, SharedArch};
use crate::link::{Area, Image, Layout, Target};

const JUMP: u8 = 0xe9;
const TRAP: u8 = 0xcc;
const DISTANCE: usize = size_of::<i32>();
/// The sections of PLT entries.
const PLTS: [&[u8]; 3] = [b".plt", b".plt.sec", b".plt.got"];

impl SharedArch for X86_64 {
    fn meaning(&self, kind: u32) -> Option<Meaning> {
        Some(match kind {
            0 => Meaning::None,
            // 64 and GLOB_DAT.
            1 | 6 => Meaning::Absolute,
            2 => Meaning::Distance32,
            7 => Meaning::JumpSlot,
            8 => Meaning::Relative,
            // DTPMOD64 to TPOFF32, and TLSDESC.
            16..=23 | 36 => Meaning::ThreadLocal,
            24 => Meaning::Distance64,
            37 => Meaning::Computed,
            _ => return None,
        })
    }

    fn sites_of(&self, name: &[u8]) -> Option<&'static [u8]> {
        match name {
            b"__fentry__" => Some(b"__mcount_loc"),
            b"__x86_return_thunk" => Some(b".return_sites"),
            _ if name.starts_with(b"__x86_indirect_thunk_r") => Some(b".retpoline_sites"),
            _ => None,
        }
    }

    fn bind_calls(
        &self,
        target: &Target<'_>,
        layout: &Layout<'_>,
        slots: usize,
        image: &mut Image<'_>,
    ) -> Result {
        let plts = PLTS.map(|name| layout.span(name));
        let mut entries = 0;
        for (name, plt) in PLTS.into_iter().zip(plts) {
            entries += plt.map_or(Ok(0), |plt| rewrite(target, name, plt, image))?;
        }
        ensure!(
            entries >= slots,
            BAD_SHARED_OBJECT,
            "it has {slots} slots for calls, and the sections .plt* have entries for {entries}"
        );
        // Each table's name, and the size of an entry, which begins with the site's address.
        let tables = [
            (&b".retpoline_sites"[..], DISTANCE),
            (b".return_sites", DISTANCE),
            (b".call_sites", DISTANCE),
            (b".static_call_sites", target.abi.static_call_site.size),
            (b"__mcount_loc", size_of::<u64>()),
        ];
        for (name, size) in tables.into_iter().filter(|&(_, size)| size > 0) {
            let Some(table) = layout.span(name) else {
                continue;
            };
            for (step, offset) in table.range().step_by(size).enumerate() {
                target.pace(step)?;
                let entry = Span {
                    offset,
                    size,
                    ..table
                };
                // A ragged table may end with its area. Its check refuses it.
                let Ok(bytes) = image.bytes(entry) else { break };
                let site = match name {
                    b"__mcount_loc" => bytes.first_chunk().copied().map(u64::from_le_bytes),
                    _ => destination(image.address(entry), bytes),
                };
                // What is wrong with an entry is for the checks of its table to say.
                site.and_then(|site| lead_past(&plts, site, image));
            }
        }
        Ok(())
    }
}

/// Turns each entry of the section `plt` into a direct jump, and returns their number. The rest,
/// which is for lazy binding, becomes traps.
fn rewrite(target: &Target<'_>, name: &[u8], plt: Span, image: &mut Image<'_>) -> Result<usize> {
    let (mut rest, mut count) = (plt.range(), 0);
    while !rest.is_empty() {
        target.pace(count)?;
        let (offset, size) = (rest.start, rest.len());
        let address = image.address(Span { offset, ..plt });
        let unknown = || {
            let (name, offset) = (Escaped(name), offset - plt.offset);
            fault!(
                BAD_SHARED_OBJECT,
                "the code at {name}+{offset:#x} is no entry of a PLT"
            )
        };
        let code = image.bytes(Span {
            offset,
            size,
            ..plt
        })?;
        let (size, slot) = entry(address, code)
            .filter(|e| e.0 <= size)
            .ok_or_else(unknown)?;
        let jump = slot.map(|slot| {
            let bytes = image
                .locate(slot)
                .and_then(|(_, bytes)| bytes.first_chunk());
            let callee = u64::from_le_bytes(*bytes.ok_or_else(unknown)?);
            distance(address.wrapping_add(1), callee).ok_or_else(|| {
                let (name, offset) = (Escaped(name), offset - plt.offset);
                fault!(
                    RELOCATION_OVERFLOW,
                    "the callee of {name}+{offset:#x} is beyond 32 bits"
                )
            })
        });
        let jump = jump.transpose()?;
        let code = image.bytes_mut(Span {
            offset,
            size,
            ..plt
        })?;
        code.fill(TRAP);
        if let (Some([a, b, c, d]), Some(start)) = (jump, code.first_chunk_mut()) {
            *start = [JUMP, a, b, c, d];
            count += 1;
        }
        rest.start += size;
    }
    Ok(count)
}

/// The size of the entry that `code` begins with at `address`, and the slot that it jumps through.
fn entry(address: u64, code: &[u8]) -> Option<(usize, Option<u64>)> {
    let body = code.strip_prefix(super::sites::ENDBR64).unwrap_or(code);
    // Older linkers add the prefix of MPX.
    let body = body.strip_prefix(&[0xf2]).unwrap_or(body);
    match body {
        // A push, of the file's handle or of an entry's number.
        [0xff, 0x35, ..] | [0x68, ..] => Some((16, None)),
        [0xff, 0x25, operand @ ..] => {
            let len = code.len() - operand.len() + DISTANCE;
            let slot = destination(address.wrapping_add(len as u64), operand)?;
            // Only an entry with neither ENDBR nor a lazy part is short, and ends in a NOP.
            let is_short = matches!(code.get(len..8), Some([0x66, 0x90] | [0x90]));
            Some((if is_short { 8 } else { 16 }, Some(slot)))
        }
        _ => None,
    }
}

/// If the instruction at `site` branches to an entry of the `plts`, makes it go where that goes.
fn lead_past(plts: &[Option<Span>], site: u64, image: &mut Image<'_>) -> Option<()> {
    let (area, code) = image.locate(site).filter(|(area, _)| area.is_text())?;
    let (0xe8 | 0xe9, operand) = (match code {
        [0x2e, 0x0f, 0x80..=0x8f, operand @ ..] | [0x0f, 0x80..=0x8f, operand @ ..] => {
            (JUMP, operand)
        }
        [0x2e, opcode, operand @ ..] | [opcode, operand @ ..] => (*opcode, operand),
        [] => return None,
    }) else {
        return None;
    };
    let field = site.wrapping_add((code.len() - operand.len()) as u64);
    let callee = callee(plts, destination(field.wrapping_add(4), operand)?, image)?;
    let offset = index(field.wrapping_sub(image[area].address));
    *image[area].bytes.get_mut(offset..)?.first_chunk_mut()? = distance(field, callee)?;
    Some(())
}

/// Where the rewritten entry at `address` jumps to, if that is in one of the `plts`.
fn callee(plts: &[Option<Span>], address: u64, image: &Image<'_>) -> Option<u64> {
    let text = &image[Area::Text];
    let offset = index(address.wrapping_sub(text.address));
    let mut plts = plts.iter().flatten();
    plts.find(|plt| plt.area == Area::Text && plt.range().contains(&offset))?;
    let operand = text.bytes.get(offset..)?.strip_prefix(&[JUMP])?;
    destination(address.wrapping_add(5), operand)
}

/// What the operand at `field`, which ends its branch, must hold to lead to `callee`.
fn distance(field: u64, callee: u64) -> Option<[u8; DISTANCE]> {
    let distance = callee.wrapping_sub(field.wrapping_add(DISTANCE as u64));
    i32::try_from(distance as i64).ok().map(i32::to_le_bytes)
}
