// SPDX-License-Identifier: GPL-2.0

//! Finding symbols that are not exported, for `import_kallsyms`.

use super::{Entry, ModuleList, State};
use crate::base::prelude::*;
use crate::kernel::{bindings, slice, unexported, Kernel};
use crate::link::arch::Arch;
use crate::link::imports::{Definition, Provider, Reach};
use crate::link::{Area, Running};
use kernel::prelude::CStr;
use kernel::str::CStrExt;

impl ModuleList<'_> {
    /// The symbols called `name` in the kernel, and those that stay after init in each module.
    pub(super) fn defining(&self, kernel: &Kernel, name: &[u8]) -> Result<Buffer<Definition<'_>>> {
        let string = Buffer::c_string(name)?;
        let string = CStr::from_bytes_until_nul(&string).unwrap_or_default();
        let (mut found, mut result) = (Buffer::new(), Ok(()));
        unexported::for_each_address(string, &mut |address| {
            let definition = kernel.definition(address, unexported::_stext().addr(), None);
            result = core::mem::replace(&mut result, Ok(())).and(found.push(definition));
        });
        for entry in self.entries() {
            let (start, addresses) = entry.symbols_called(name);
            let provider = Some(entry.as_provider());
            found.extend(addresses.map(|address| kernel.definition(address, start, provider)))?;
        }
        result.map(|()| found)
    }
}

impl Kernel {
    fn definition<'l>(
        &self,
        address: usize,
        start: usize,
        provider: Option<Provider<'l>>,
    ) -> Definition<'l> {
        let is_within =
            |start: *mut u8, end: *mut u8| (start.addr()..end.addr()).contains(&address);
        // Per-CPU variables are named by their place in a template, which is init memory.
        let is_gone = is_within(unexported::__init_begin(), unexported::__init_end())
            && !is_within(unexported::__per_cpu_start(), unexported::__per_cpu_end());
        let is_sealed = |word: u64| self.arch.is_sealed(&word.to_le_bytes());
        let is_sealed = cfg!(CONFIG_X86_KERNEL_IBT)
            && self.is_text(address as u64)
            && self.word(address as u64).is_none_or(is_sealed);
        Definition {
            address: address as u64,
            offset: address.wrapping_sub(start) as i64,
            provider,
            reach: match (is_gone, is_sealed) {
                (true, _) => Reach::Gone,
                (_, true) => Reach::Sealed,
                _ => Reach::Free,
            },
        }
    }
}

impl<'l> Entry<'l> {
    /// Where its code starts, or else its data, and the addresses of its lasting symbols that are
    /// called `name`.
    fn symbols_called<'n>(
        self,
        name: &'n [u8],
    ) -> (usize, impl Iterator<Item = usize> + use<'l, 'n>) {
        let (module, is_formed) = (self.as_ptr(), self.state() != State::Unformed);
        // SAFETY: The locked list keeps the module. This table is complete once a module is formed, and constant.
        let (symbols, strings) = unsafe {
            let table = &raw const (*module).core_kallsyms;
            let count = is_formed.then(|| (*table).num_symtab as usize);
            (slice((*table).symtab, count.unwrap_or(0)), (*table).strtab)
        };
        // A live patch's table has all of its symbols, those of init too.
        let lasting = [
            Area::Text,
            Area::Data,
            Area::Rodata,
            Area::RoAfterInit,
            Area::PerCpu,
        ]
        .map(|area| self.area(area));
        let start = lasting.iter().find(|range| !range.is_empty());
        let start = start.map_or(0, |range| range.start);
        let is_match = move |symbol: &&'l bindings::elf64_sym| {
            // SAFETY: Each symbol's name is a string in that table.
            let own = unsafe { CStr::from_char_ptr(strings.add(symbol.st_name as usize)) };
            let is_defined = !matches!(
                u32::from(symbol.st_shndx),
                bindings::SHN_UNDEF | bindings::SHN_LIVEPATCH
            );
            is_defined && own.to_bytes() == name
        };
        let matches = symbols.iter().filter(is_match);
        let addresses = matches.map(|symbol| symbol.st_value as usize);
        let lasts = move |address: &usize| lasting.iter().any(|range| range.contains(address));
        (start, addresses.filter(lasts))
    }
}
