// SPDX-License-Identifier: GPL-2.0

//! Where kallsyms takes a module's functions to start.

use crate::base::prelude::*;
use crate::link::elf::format::{Symbol, SHN_UNDEF};
use core::ops::Range;

/// The addresses in a module's code that kallsyms has a name for, sorted.
pub struct FunctionStarts {
    code: [Range<usize>; 2],
    addresses: Buffer<usize>,
}

impl FunctionStarts {
    /// From the module's relocated `symbols`, their `names`, and its two areas of `code`.
    pub fn new(symbols: &[Symbol], names: &[u8], code: [Range<usize>; 2]) -> Result<Self> {
        let mut addresses = Buffer::with_capacity(symbols.len())?;
        for symbol in symbols {
            let address = symbol.st_value.get() as usize;
            // As `is_mapping_symbol` has it.
            let is_named = || {
                !matches!(
                    names.get(symbol.st_name.get() as usize..),
                    None | Some([] | [0 | b'$', ..] | [b'.', b'L', ..] | [b'L', b'0', ..])
                )
            };
            let is_code = code.iter().any(|area| area.contains(&address));
            if is_code && symbol.st_shndx != SHN_UNDEF && is_named() {
                addresses.push(address)?;
            }
        }
        sort(&mut addresses)?;
        Ok(Self { code, addresses })
    }

    /// Whether `site` is at most `max_offset` into a function. One of a weak function that lost is not.
    #[inline]
    #[doc(alias = "test_for_valid_rec")]
    pub fn is_near_start(&self, site: usize, max_offset: usize) -> bool {
        let after = self.addresses.partition_point(|&start| start <= site);
        let start = after.checked_sub(1).and_then(|at| self.addresses.get(at));
        start.is_some_and(|start| {
            let holds_both = |area: &Range<usize>| area.contains(start) && area.contains(&site);
            site - start <= max_offset && self.code.iter().any(holds_both)
        })
    }
}
