// SPDX-License-Identifier: GPL-2.0

//! Filling a zeroed `struct module` from a link.

use crate::kernel::{arch, bindings};
use crate::link::image::Span;
use crate::link::kallsyms::SymbolTable;
use crate::link::object::exports;
use crate::link::LoadInfo;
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
    let Some(span) = linked.layout.span(name) else {
        return (ptr::null_mut(), 0);
    };
    // No area has 2 GiB.
    (pointer(linked, span), (span.size / size_of::<T>()) as u32)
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

/// Says where the module's tables are.
#[doc(alias = "find_module_sections")]
#[expect(clippy::as_underscore, reason = "some of the counts are signed")]
pub(super) fn tables(module: &mut bindings::module, linked: &LoadInfo<'_>) {
    /// Each line has the option, if any; the fields for the start and the count; and the section,
    /// with the type of an entry where that of the start does not tell it.
    macro_rules! tables {
        (@entry) => { _ };
        (@entry $entry:ty) => { $entry };
        ($($([$option:meta])? $($start:ident).+, $($count:ident).+ = $name:expr $(=> $entry:ty)?;)+) => {$(
            $(#[cfg($option)])?
            {
                let (start, count) = table::<tables!(@entry $($entry)?)>(linked, $name);
                module.$($start).+ = start $(.cast::<$entry>().cast())?;
                module.$($count).+ = count as _;
            }
        )+};
    }
    #[cfg(CONFIG_CONSTRUCTORS)]
    let constructors = linked
        .layout
        .output(b".ctors")
        .map_or(&b".init_array"[..], |o| o.name);
    tables! {
        kp, num_kp = b"__param";
        syms, num_syms = exports::TABLE => bindings::kernel_symbol;
        extable, num_exentries = b"__ex_table";
        noinstr_text_start, noinstr_text_size = b".noinstr.text" => u8;
        kprobes_text_start, kprobes_text_size = b".kprobes.text" => u8;
        kprobe_blacklist, num_kprobe_blacklist = b"_kprobe_blacklist";
        tracepoints_ptrs, num_tracepoints = b"__tracepoints_ptrs";
        [CONFIG_CONSTRUCTORS] ctors, num_ctors = constructors;
        [CONFIG_TREE_SRCU] srcu_struct_ptrs, num_srcu_structs = b"___srcu_struct_ptrs";
        [CONFIG_JUMP_LABEL] jump_entries, num_jump_entries = b"__jump_table";
        [CONFIG_HAVE_STATIC_CALL_INLINE]
            static_call_sites, num_static_call_sites = b".static_call_sites";
        [CONFIG_PRINTK_INDEX] printk_index_start, printk_index_size = b".printk_index";
        [CONFIG_KUNIT] kunit_suites, num_kunit_suites = b".kunit_test_suites";
        [CONFIG_KUNIT] kunit_init_suites, num_kunit_init_suites = b".kunit_init_test_suites";
        [CONFIG_DYNAMIC_DEBUG_CORE] dyndbg_info.descs, dyndbg_info.num_descs = b"__dyndbg";
        [CONFIG_DYNAMIC_DEBUG_CORE]
            dyndbg_info.classes, dyndbg_info.num_classes = b"__dyndbg_classes";
        [CONFIG_BPF_EVENTS] bpf_raw_events, num_bpf_raw_events = b"__bpf_raw_tp_map";
        [CONFIG_EVENT_TRACING] trace_events, num_trace_events = b"_ftrace_events";
        [CONFIG_EVENT_TRACING] trace_evals, num_trace_evals = b"_ftrace_eval_map";
        [CONFIG_TRACING] trace_bprintk_fmt_start, num_trace_bprintk_fmt = b"__trace_printk_fmt";
        [CONFIG_DYNAMIC_FTRACE] ftrace_callsites, num_ftrace_callsites = arch::FTRACE_SITES;
        [CONFIG_FUNCTION_ERROR_INJECTION] ei_funcs, num_ei_funcs =
            b"_error_injection_whitelist" => bindings::error_injection_entry;
    }
    module.flagstab = table(linked, exports::FLAGS).0;
    module.crcs = table(linked, exports::CRCS).0;
    module.core_kallsyms = kallsyms(linked, linked.layout.kallsyms.core);
    module.kallsyms = pointer(linked, linked.layout.kallsyms.init_descriptor);
    arch::describe(module, linked);
}
