// SPDX-License-Identifier: GPL-2.0

//! Applying the dynamic relocations. All are applied at once: nothing is bound lazily.

use super::{Meaning, Shared};
use crate::base::prelude::*;
use crate::link::elf::format::{index, Rela};
use crate::link::elf::Shndx;
use crate::link::{Area, Image, Layout, Object};

impl Shared<'_> {
    /// Relocates `object`, whose tables these are, given the address of each of its symbols.
    #[inline(never)]
    pub(crate) fn relocate(
        &self,
        object: &Object<'_>,
        layout: &Layout<'_>,
        addresses: &[u64],
        image: &mut Image<'_>,
    ) -> Result {
        let frame = layout.frame.as_ref().filter(|frame| {
            let place = |origin: usize| frame.base(image).wrapping_add(origin as u64);
            let is_placed = |area| {
                frame
                    .origin(area)
                    .is_none_or(|at| place(at) == image[area].address)
            };
            Area::ALL.into_iter().all(is_placed)
        });
        let frame = frame.ok_or_else(|| {
            fault!(
                OUT_OF_MEMORY,
                "the memory given does not keep the shared object's distances"
            )
        })?;
        let (base, mut slots) = (frame.base(image), 0);
        for (step, rela) in self.dynamic.relocations().enumerate() {
            object.target.pace(step)?;
            let it = self.describe(object, rela);
            let symbol = || {
                let address = self.address(rela, base, addresses);
                address.ok_or_else(|| fault!(BAD_RELOCATION, "{it} refers to no symbol"))
            };
            let place = base.wrapping_add(rela.r_offset.get());
            let meaning = self.arch.meaning(rela.r_type.get());
            let (start, size) = match meaning {
                Some(Meaning::None) => continue,
                Some(Meaning::Relative) => (base, 8),
                Some(Meaning::Absolute | Meaning::JumpSlot) => (symbol()?, 8),
                Some(Meaning::Distance32) => (symbol()?.wrapping_sub(place), 4),
                Some(Meaning::Distance64) => (symbol()?.wrapping_sub(place), 8),
                _ => return Err(fault!(BAD_SHARED_OBJECT, "{it} is not for shared objects")),
            };
            slots += usize::from(meaning == Some(Meaning::JumpSlot));
            let value = start.wrapping_add_signed(rela.r_addend.get());
            ensure!(
                size == 8 || i32::try_from(value as i64).is_ok(),
                RELOCATION_OVERFLOW,
                "{it} does not fit its 32 bits"
            );
            let span = frame.span(rela.r_offset.get(), size);
            let span = span.filter(|span| !span.area.is_text());
            let span = span.ok_or_else(|| fault!(BAD_RELOCATION, "{it} is not in loaded data"))?;
            let field = image.bytes_mut(span)?.iter_mut();
            field
                .zip(value.to_le_bytes())
                .for_each(|(to, from)| *to = from);
        }
        self.arch.bind_calls(&object.target, layout, slots, image)
    }

    /// The address of the symbol that `rela` names. The file's own are never overridden.
    fn address(&self, rela: &Rela, base: u64, addresses: &[u64]) -> Option<u64> {
        let number = index(rela.r_sym.get());
        match self.dynamic.symbols.get(number)? {
            (_, Shndx::Undefined) => addresses.get(*self.imports.get(number)?).copied(),
            (symbol, Shndx::Section(_)) => Some(base.wrapping_add(symbol.st_value.get())),
            (symbol, Shndx::Absolute) => Some(symbol.st_value.get()),
            (_, Shndx::Common | Shndx::Livepatch) => None,
        }
    }
}
