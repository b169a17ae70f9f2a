// SPDX-License-Identifier: GPL-2.0

//! Making a module's functions traceable.
//!
//! For each function, `ftrace_module_enable` scans the module's whole symbol table to see whether
//! the site is at the start of a symbol. That is most of the stock loader's time. A sorted table
//! gives the same answers, and as long as no tracer wants one of the functions, the answers are
//! all that there is to do.

use super::{arch, stand_in, Formed};
use crate::base::buffer::Buffer;
use crate::base::fault::Result;
use crate::base::sort::sort;
use crate::kernel::lock::Held;
use crate::kernel::module_list::region_of;
use crate::kernel::{bindings, services, slice};
use crate::link::elf::format::SHN_UNDEF;
use core::ops::Range;

/// Does what `ftrace_module_init` does.
///
/// # Safety
///
/// `module` must be unformed, with checked sites and writable code, and not known to ftrace.
pub(super) unsafe fn init(module: *mut bindings::module) {
    // SAFETY: By this function's contract.
    unsafe {
        #[cfg(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS)]
        if arch::arm64_ftrace::prepare_sites(module).is_some() {
            return;
        }
        services::ftrace_module_init(module);
    }
}

/// Does what `ftrace_module_enable` does.
pub(super) fn enable(formed: &Formed<'_>) {
    // A stand-in has no sites, so that all it gets is the `:mod:` filters that wait for its name.
    let stand_in = filters_wait().then(|| stand_in(formed.patched.listed.unlisted.name()));
    let is_done = !matches!(stand_in, Some(Err(_)))
        && Code::of(formed).is_ok_and(|code| code.enable_untraced());
    // SAFETY: The module is formed, and the stand-in valid.
    unsafe {
        match stand_in {
            _ if !is_done => services::ftrace_module_enable(formed.as_ptr()),
            Some(Ok(mut stand_in)) => services::ftrace_module_enable(&raw mut *stand_in),
            _ => {}
        }
    }
}

/// Whether any tracer has a `:mod:` filter for a module that is not there yet.
fn filters_wait() -> bool {
    // SAFETY: It is a static mutex, and guards the list.
    unsafe {
        let _held = Held::lock(services::trace_types_lock());
        bindings::rsloader_filters_wait(services::ftrace_trace_arrays())
    }
}

/// A module's code.
struct Code {
    regions: [Range<usize>; 2],
    /// The addresses in it that kallsyms has a name for, sorted.
    symbols: Buffer<usize>,
}

impl Code {
    fn of(formed: &Formed<'_>) -> Result<Self> {
        let module = formed.as_ptr();
        // SAFETY: A formed module's regions and symbols are constant until its init has returned.
        let (regions, table) = unsafe {
            let text = region_of(module, bindings::mod_mem_type_MOD_TEXT);
            let init_text = region_of(module, bindings::mod_mem_type_MOD_INIT_TEXT);
            ([text, init_text], *(*module).kallsyms)
        };
        if arch::FTRACE_MAX_OFFSET.is_none() {
            let symbols = Buffer::new();
            return Ok(Self { regions, symbols });
        }
        // SAFETY: Likewise.
        let entries: &[bindings::elf64_sym] =
            unsafe { slice(table.symtab, table.num_symtab as usize) };
        let mut symbols = Buffer::with_capacity(entries.len())?;
        for symbol in entries {
            let address = symbol.st_value as usize;
            // SAFETY: Each symbol's name is a string in the table, so a byte follows any but a NUL.
            let is_named = || unsafe {
                let name = table.strtab.add(symbol.st_name as usize);
                !matches!(*name, 0 | b'$')
                    && !matches!([*name, *name.add(1)], [b'.', b'L'] | [b'L', b'0'])
            };
            if regions.iter().any(|r| r.contains(&address))
                && symbol.st_shndx != SHN_UNDEF
                && is_named()
            {
                symbols.push(address)?;
            }
        }
        sort(&mut symbols)?;
        Ok(Self { regions, symbols })
    }

    #[inline(always)]
    fn holds(&self, address: usize) -> bool {
        let [text, init_text] = &self.regions;
        text.contains(&address) || init_text.contains(&address)
    }

    /// Whether `site` is at the start of a function. One of a weak function that lost is not.
    fn starts_function(&self, site: usize) -> bool {
        let Some(max_offset) = arch::FTRACE_MAX_OFFSET else {
            return true;
        };
        let before = self
            .symbols
            .partition_point(|&symbol| symbol <= site)
            .checked_sub(1);
        before
            .and_then(|before| self.symbols.get(before))
            .is_some_and(|symbol| {
                site - symbol <= max_offset
                    && self
                        .regions
                        .iter()
                        .any(|r| r.contains(symbol) && r.contains(&site))
            })
    }

    /// Enables the records of the valid sites, unless one of them is to be traced right away.
    fn enable_untraced(&self) -> bool {
        // SAFETY: It is a static mutex.
        let held = unsafe { Held::lock(services::ftrace_lock()) };
        // SAFETY: The lock guards the flag and the tracers, and the records are valid under it.
        unsafe {
            let is_traced = |ops| self.records(&held).any(|record| wants(ops, (*record).ip));
            if services::ftrace_disabled().read_volatile() != 0
                || enabled_tracers(&held).any(is_traced)
            {
                return false;
            }
            for record in self
                .records(&held)
                .filter(|&record| self.starts_function((*record).ip))
            {
                (*record).flags &= !(bindings::FTRACE_FL_DISABLED as usize);
            }
        }
        true
    }

    /// The module's records. Each module has pages of records to itself.
    fn records<'s>(
        &'s self,
        _locked: &'s Held,
    ) -> impl Iterator<Item = *mut bindings::dyn_ftrace> + 's {
        // SAFETY: The lock guards the list of pages, and `index` counts a page's records.
        unsafe {
            let first = services::ftrace_pages_start().read().as_ref();
            core::iter::successors(first, |page| page.next.as_ref())
                .filter(|page| page.index > 0 && self.holds((*page.records).ip))
                .flat_map(|page| (0..page.index as usize).map(|index| page.records.add(index)))
        }
    }
}

fn enabled_tracers(_locked: &Held) -> impl Iterator<Item = *mut bindings::ftrace_ops> + '_ {
    // SAFETY: The lock guards the list, which ends in `ftrace_list_end`.
    unsafe {
        core::iter::successors(Some(services::ftrace_ops_list().read()), |&ops| {
            Some((*ops).next)
        })
        .take_while(|&ops| ops != services::ftrace_list_end())
        .filter(|&ops| (*ops).flags & bindings::FTRACE_OPS_FL_ENABLED as usize != 0)
    }
}

/// Whether the filters of `ops` match `site`.
///
/// # Safety
///
/// `ftrace_lock` must be held, and `ops` registered.
unsafe fn wants(ops: *mut bindings::ftrace_ops, site: usize) -> bool {
    // Without registers it would answer no for a tracer that wants them. It does not read them.
    let registers = core::ptr::dangling_mut();
    // SAFETY: By this function's contract.
    unsafe { services::ftrace_ops_test(ops, site, registers) != 0 }
}
