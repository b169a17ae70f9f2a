// SPDX-License-Identifier: GPL-2.0

//! Whether code goes round the retpolines, by objtool's rule.

use super::decode::decode;
use crate::base::prelude::*;
use crate::link::elf::format::{Rela, SHF_ALLOC, SHF_EXECINSTR};
use crate::link::Object;

/// Whether `object` has an indirect call or jump that its source does not vouch for, as it does
/// for those that the kernel makes direct.
pub(super) fn has_indirect_branch(object: &Object<'_>) -> Result<bool> {
    let mut annotated = Buffer::new();
    let tables = object.elf.relocations();
    for (table, _) in tables.filter(|(_, target)| target.is(b".discard.annotate_insn")) {
        let entries = table.entries::<Rela>()?.iter();
        annotated.extend(entries.filter_map(|rela| object.symbols.place_of(rela)))?;
    }
    sort(&mut annotated)?;

    let sections = object.elf.sections();
    let mut steps = 0..;
    for section in sections.filter(|section| section.header.has(SHF_ALLOC | SHF_EXECINSTR)) {
        let mut at = 0;
        while let (Some(code @ [_, ..]), Some(step)) = (section.data.get(at..), steps.next()) {
            object.target.pace(step)?;
            let instruction = decode(code);
            if instruction.is_some_and(|instruction| instruction.is_indirect_branch)
                && annotated.binary_search(&(section.index, at)).is_err()
            {
                return Ok(true);
            }
            at += instruction.map_or(1, |instruction| instruction.len);
        }
    }
    Ok(false)
}
