// SPDX-License-Identifier: GPL-2.0

//! Making a module's functions traceable.
//!
//! For each function, `ftrace_module_enable` scans the module's whole symbol table to see whether
//! the site is at the start of a symbol. That is most of the stock loader's time. A sorted table
//! gives the same answers, and as long as no tracer wants one of the functions, the answers are
//! all that there is to do.

use crate::kernel::module::{placeholder, sections, Formed};
use crate::kernel::{arch, bindings, slice, unexported};
use crate::link::function_starts::FunctionStarts;
use crate::link::Area;
use core::iter::successors;

/// Does what `ftrace_module_enable` does, or else calls that.
#[doc(alias = "ftrace_module_enable")]
pub(in crate::kernel) fn enable(formed: &Formed<'_, '_>) {
    // A placeholder has no sites, so all that it gets is the `:mod:` filters that wait for its name.
    let mut named = filters_wait().then(|| placeholder(formed.module().name()));
    let is_done = !matches!(named, Some(Err(_))) && enable_untraced(formed).is_some();
    let module = match &mut named {
        _ if !is_done => formed.module().as_ptr(),
        Some(Ok(named)) => &raw mut **named,
        _ => return,
    };
    // SAFETY: The module is formed and its records still disabled, or else it has none.
    unsafe { unexported::ftrace_module_enable(module) };
}

/// Whether any tracer has a `:mod:` filter for a module that is not there yet.
fn filters_wait() -> bool {
    let _locked = unexported::trace_types_lock();
    // SAFETY: That lock guards the list.
    unsafe { bindings::rsloader_filters_wait(unexported::ftrace_trace_arrays()) }
}

/// Enables the records of the valid sites, unless one of them is to be traced right away.
fn enable_untraced(formed: &Formed<'_, '_>) -> Option<()> {
    let (linked, table) = (formed.linked, formed.linked.layout.kallsyms.init);
    let code = [Area::Text, Area::InitText].map(|area| formed.module().area(area));
    // SAFETY: The link has written both, and they are constant until init has returned.
    let (symbols, names) = unsafe {
        let symbols = slice(sections::pointer(linked, table.symbols), table.count());
        (
            symbols,
            slice(sections::pointer(linked, table.strings), table.strings.size),
        )
    };
    let starts = arch::FTRACE_MAX_OFFSET.map(|_| FunctionStarts::new(symbols, names, code.clone()));
    let check = starts.transpose().ok()?.zip(arch::FTRACE_MAX_OFFSET);
    let is_valid = |site| {
        check
            .as_ref()
            .is_none_or(|(starts, max)| starts.is_near_start(site, *max))
    };
    let [text, init_text] = &code;

    let _locked = unexported::ftrace_lock();
    // SAFETY: The lock guards the list of pages, and `index` counts a page's records. Each module
    // has pages to itself.
    let records = unsafe {
        let first = unexported::ftrace_pages_start().read().as_ref();
        let is_own = |site| text.contains(&site) || init_text.contains(&site);
        successors(first, |page| page.next.as_ref())
            .filter(move |page| page.index > 0 && is_own((*page.records).ip))
            .flat_map(|page| (0..page.index as usize).map(|index| page.records.add(index)))
    };
    // SAFETY: The lock guards the flag and the list of tracers, which ends in `ftrace_list_end`.
    // Without registers the test would answer no for a tracer that wants them; it does not read them.
    let is_for_the_kernel = unsafe {
        let wants =
            |ops, site| unexported::ftrace_ops_test(ops, site, core::ptr::dangling_mut()) != 0;
        unexported::ftrace_disabled().read_volatile() != 0
            || successors(Some(unexported::ftrace_ops_list().read()), |&ops| {
                Some((*ops).next)
            })
            .take_while(|&ops| ops != unexported::ftrace_list_end())
            .filter(|&ops| (*ops).flags & bindings::FTRACE_OPS_FL_ENABLED as usize != 0)
            .any(|ops| records.clone().any(|record| wants(ops, (*record).ip)))
    };
    if is_for_the_kernel {
        return None;
    }
    // SAFETY: The lock guards the records, and no tracer wants these: there is no code to patch.
    unsafe {
        for record in records.filter(|&record| is_valid((*record).ip)) {
            (*record).flags &= !(bindings::FTRACE_FL_DISABLED as usize);
        }
    }
    Some(())
}
