// SPDX-License-Identifier: GPL-2.0

//! The room that a module needs for veneers, which is set aside before any address is known.
//!
//! It is counted as the stock loader counts it, so that every section has the same offset.

use super::instruction::PAGE;
use super::relocations::{kind, Kind};
use super::Arm64;
use crate::base::prelude::*;
use crate::link::arch::{Plan, SyntheticSection};
use crate::link::elf::format::{index, Rela, SHF_EXECINSTR, SHF_RELA_LIVEPATCH, SHT_RELA};
use crate::link::elf::Shndx;
use crate::link::{Object, Target};

const CACHE_LINE: usize = 64;

pub(super) fn plan(object: &Object<'_>, adrp_erratum: bool) -> Result<Plan> {
    // The linker of a shared object has made the veneers that it needs.
    let mut plan = match object.shared {
        None => for_veneers(object, adrp_erratum)?,
        Some(_) => Plan::default(),
    };
    for name in Arm64::TRAMPOLINES {
        let (align, size) = (align_of::<u32>(), Arm64::VENEER_SIZE);
        plan.sections.push(SyntheticSection { name, align, size })?;
    }
    Ok(plan)
}

fn for_veneers(object: &Object<'_>, adrp_erratum: bool) -> Result<Plan> {
    let mut counter = Counter {
        object,
        last_wanted_by: Buffer::filled([0; 2], object.symbols.entries.len())?,
    };
    let mut plan = Plan::default();
    if adrp_erratum {
        plan.alignments = Buffer::filled(1, object.elf.section_count())?;
    }
    let [mut text, mut init] = [0, 0];
    for (table, code) in object.elf.relocations() {
        if table.header.sh_type != SHT_RELA || !code.header.has(SHF_EXECINSTR) {
            continue;
        }
        // The kernel would apply these later, with veneers of its own making.
        ensure!(
            !table.header.has(SHF_RELA_LIVEPATCH),
            UNSUPPORTED_RELOCATION,
            "section {table} has a live patch relocate its code, which takes the stock loader on arm64"
        );
        let entries = table.entries()?;
        let mut count = counter.branches(entries, table.index, code.index)?;
        if let Some(alignment) = plan.alignments.get_mut(code.index) {
            count += keep_adrp_from_page_ends(entries, alignment);
            // A veneer's own ADRP has to avoid them too.
            count += count.div_ceil(PAGE as usize / Arm64::VENEER_SIZE);
        }
        match code.name_starts_with(b".init") {
            true => init += count,
            false => text += count,
        }
    }
    for (name, count) in Arm64::VENEERS.into_iter().zip([text, init]) {
        let (align, size) = (CACHE_LINE, (count + 1) * Arm64::VENEER_SIZE);
        plan.sections.push(SyntheticSection { name, align, size })?;
    }
    Ok(plan)
}

struct Counter<'o, 'a> {
    object: &'o Object<'a>,
    /// For each symbol, the last table that has counted a jump to it, and a call.
    last_wanted_by: Buffer<[u32; 2]>,
}

impl Counter<'_, '_> {
    /// The veneers that the branches among the `entries` of `table` may need to leave `code`.
    fn branches(&mut self, entries: &[Rela], table: usize, code: usize) -> Result<usize> {
        let symbols = &self.object.symbols;
        let leaves = |rela: &&Rela| {
            let shndx = || symbols.get(index(rela.r_sym.get())).map(|(_, shndx)| shndx);
            matches!(kind(rela.r_type.get()), Kind::Branch) && shndx() != Some(Shndx::Section(code))
        };
        let (entries, mut count) = match entries {
            // Of a table that holds nothing else, the stock loader leaves the last one unsorted.
            [rest @ .., last] if entries.iter().all(|rela| leaves(&rela)) => {
                let key = |rela: &Rela| (rela.r_type.get(), rela.r_sym.get(), rela.r_addend.get());
                let is_repeat = last.r_addend == 0 && rest.iter().map(key).max() == Some(key(last));
                (rest, usize::from(!is_repeat))
            }
            _ => (entries, 0),
        };
        for batch in entries.chunks(Target::STRIDE) {
            for rela in batch.iter().filter(leaves) {
                let both = self.last_wanted_by.get_mut(index(rela.r_sym.get()));
                let last = both.and_then(|both| both.get_mut(index(rela.r_type.get() % 2)));
                let is_repeat = last
                    .filter(|_| rela.r_addend == 0)
                    .is_some_and(|last| core::mem::replace(last, table as u32) == table as u32);
                count += usize::from(!is_repeat);
            }
            self.object.target.pace(batch.len() - 1)?;
        }
        Ok(count)
    }
}

/// Raises a section's `alignment` until no `ADRP` can come to lie in the last eight bytes of a page,
/// and returns the number of those that are there at any alignment.
fn keep_adrp_from_page_ends(entries: &[Rela], alignment: &mut u16) -> usize {
    let is_adrp = |rela: &&Rela| matches!(kind(rela.r_type.get()), Kind::Page { .. });
    let mut count = 0;
    for rela in entries.iter().filter(is_adrp) {
        // One bit of the offset that is clear, and that stays so, is enough.
        match (rela.r_offset.get() | 7).trailing_ones() {
            bit if bit < PAGE.ilog2() => *alignment = (*alignment).max(2 << bit),
            _ => count += 1,
        }
    }
    count
}
