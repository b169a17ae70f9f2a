// SPDX-License-Identifier: GPL-2.0

//! Filling a zeroed `struct module` from a link.

use super::memory::{Allocation, EXECMEM_AREAS};
use crate::kernel::{arch, bindings};
use crate::link::image::{PerArea, Span};
use crate::link::kallsyms::SymbolTable;
use crate::link::object::exports;
use crate::link::{Area, LoadInfo};
use core::ptr;

/// A pointer to the start of `span`.
pub(in crate::kernel) fn pointer<T>(linked: &LoadInfo<'_>, span: Span) -> *mut T {
    ptr::with_exposed_provenance_mut(linked.address(span) as usize)
}

/// The start of the section `name`, and the number of `T`s in it. An absent one is null and empty.
pub(in crate::kernel) fn table<T>(linked: &LoadInfo<'_>, name: &[u8]) -> (*mut T, u32) {
    const {
        assert!(
            size_of::<T>() > 0,
            "bindgen has not seen this struct's definition"
        )
    };
    linked
        .layout
        .span(name)
        .map_or((ptr::null_mut(), 0), |span| {
            // No area has 2 GiB.
            (pointer(linked, span), (span.size / size_of::<T>()) as u32)
        })
}

/// Like [`table`], for a field whose type does not tell that its entries are `E`s.
fn table_of<E, T>(linked: &LoadInfo<'_>, name: &[u8]) -> (*mut T, u32) {
    let (start, count) = table::<E>(linked, name);
    (start.cast(), count)
}

/// Like [`table`], for a field that counts in an `int`.
#[cfg(any(CONFIG_HAVE_STATIC_CALL_INLINE, CONFIG_KUNIT))]
fn signed_table<T>(linked: &LoadInfo<'_>, name: &[u8]) -> (*mut T, i32) {
    let (start, count) = table(linked, name);
    (start, count as i32)
}

/// The kernel's description of `table`.
pub(super) fn kallsyms(linked: &LoadInfo<'_>, table: SymbolTable) -> bindings::mod_kallsyms {
    bindings::mod_kallsyms {
        symtab: pointer(linked, table.symbols),
        num_symtab: table.count() as u32,
        strtab: pointer(linked, table.strings),
        typetab: pointer(linked, table.types),
    }
}

/// Says where the module's memory is.
pub(super) fn memory(module: &mut bindings::module, areas: &PerArea<Allocation>) {
    for (area, index) in EXECMEM_AREAS {
        if let Some(region) = module.mem.get_mut(index as usize) {
            region.base = areas[area].start();
            region.size = areas[area].size as u32;
            region.is_rox = areas[area].is_rox;
        }
    }
    module.percpu = areas[Area::PerCpu].start();
    module.percpu_size = areas[Area::PerCpu].size as u32;
}

/// Says where the module's tables are.
#[doc(alias = "find_module_sections")]
pub(super) fn tables(m: &mut bindings::module, l: &LoadInfo<'_>) {
    m.core_kallsyms = kallsyms(l, l.layout.kallsyms.core);
    m.kallsyms = pointer(l, l.layout.kallsyms.init_descriptor);

    (m.kp, m.num_kp) = table(l, b"__param");
    let (entries, count) = table::<bindings::kernel_symbol>(l, exports::TABLE);
    (m.syms, m.num_syms) = (entries.cast(), count);
    m.flagstab = table(l, exports::FLAGS).0;
    m.crcs = table(l, exports::CRCS).0;
    (m.extable, m.num_exentries) = table(l, b"__ex_table");
    (m.noinstr_text_start, m.noinstr_text_size) = table_of::<u8, _>(l, b".noinstr.text");

    #[cfg(CONFIG_CONSTRUCTORS)]
    {
        let name = l
            .layout
            .output(b".ctors")
            .map_or(&b".init_array"[..], |o| o.name);
        (m.ctors, m.num_ctors) = table(l, name);
    }
    #[cfg(CONFIG_TREE_SRCU)]
    {
        (m.srcu_struct_ptrs, m.num_srcu_structs) = table(l, b"___srcu_struct_ptrs");
    }
    #[cfg(CONFIG_JUMP_LABEL)]
    {
        (m.jump_entries, m.num_jump_entries) = table(l, b"__jump_table");
    }
    #[cfg(CONFIG_HAVE_STATIC_CALL_INLINE)]
    {
        (m.static_call_sites, m.num_static_call_sites) = signed_table(l, b".static_call_sites");
    }
    #[cfg(CONFIG_PRINTK_INDEX)]
    {
        (m.printk_index_start, m.printk_index_size) = table(l, b".printk_index");
    }
    #[cfg(CONFIG_KUNIT)]
    {
        (m.kunit_suites, m.num_kunit_suites) = signed_table(l, b".kunit_test_suites");
        (m.kunit_init_suites, m.num_kunit_init_suites) =
            signed_table(l, b".kunit_init_test_suites");
    }
    #[cfg(CONFIG_DYNAMIC_DEBUG_CORE)]
    {
        (m.dyndbg_info.descs, m.dyndbg_info.num_descs) = table(l, b"__dyndbg");
        (m.dyndbg_info.classes, m.dyndbg_info.num_classes) = table(l, b"__dyndbg_classes");
    }
    tracing_tables(m, l);
    arch::describe(m, l);
}

fn tracing_tables(m: &mut bindings::module, l: &LoadInfo<'_>) {
    (m.tracepoints_ptrs, m.num_tracepoints) = table(l, b"__tracepoints_ptrs");
    #[cfg(CONFIG_BPF_EVENTS)]
    {
        (m.bpf_raw_events, m.num_bpf_raw_events) = table(l, b"__bpf_raw_tp_map");
    }
    #[cfg(CONFIG_EVENT_TRACING)]
    {
        (m.trace_events, m.num_trace_events) = table(l, b"_ftrace_events");
        (m.trace_evals, m.num_trace_evals) = table(l, b"_ftrace_eval_map");
    }
    #[cfg(CONFIG_TRACING)]
    {
        (m.trace_bprintk_fmt_start, m.num_trace_bprintk_fmt) = table(l, b"__trace_printk_fmt");
    }
    #[cfg(CONFIG_DYNAMIC_FTRACE)]
    {
        (m.ftrace_callsites, m.num_ftrace_callsites) = table(l, arch::FTRACE_SITES);
    }
    #[cfg(CONFIG_FUNCTION_ERROR_INJECTION)]
    {
        (m.ei_funcs, m.num_ei_funcs) =
            table_of::<bindings::error_injection_entry, _>(l, b"_error_injection_whitelist");
    }
    (m.kprobes_text_start, m.kprobes_text_size) = table_of::<u8, _>(l, b".kprobes.text");
    (m.kprobe_blacklist, m.num_kprobe_blacklist) = table(l, b"_kprobe_blacklist");
}
