// SPDX-License-Identifier: GPL-2.0

//! The layouts of the kernel's structs, which depend on its configuration.

use crate::base::prelude::*;
use crate::link::types::btf::{Btf, Field};

/// A [`Field`] of whole bytes. It is small, because an [`Abi`] passes over the kernel's stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Member {
    /// Its first byte.
    pub offset: u16,
    /// Its size.
    pub size: u16,
}

impl Member {
    /// Its bytes.
    #[inline]
    pub fn range(self) -> core::ops::Range<usize> {
        usize::from(self.offset)..usize::from(self.offset) + usize::from(self.size)
    }
}

impl From<Field> for Member {
    #[inline]
    fn from(field: Field) -> Self {
        Self {
            offset: field.offset as u16,
            size: (field.bits / 8) as u16,
        }
    }
}

/// Declares [`Abi`], with one member for each struct of the kernel's that the linker reads or
/// writes. A struct that this kernel does not have, or a field, has size 0.
macro_rules! abi {
    (@member $field:ident) => { stringify!($field) };
    (@member $field:ident $member:literal) => { $member };
    ($($name:ident as $layout:ident: $kind:ty { $($field:ident $(= $member:literal)?),* $(,)? })+) => {
        $(
            #[doc = concat!("The layout of `struct ", stringify!($name), "`.")]
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $layout {
                /// The size of the struct.
                pub size: usize,
                $(
                    #[doc = concat!("Its `", abi!(@member $field $($member)?), "`.")]
                    pub $field: $kind,
                )*
            }
        )+

        /// The layouts of the kernel's structs.
        #[derive(Clone, Copy, Debug, Default)]
        pub struct Abi {
            $(#[doc = concat!("`struct ", stringify!($name), "`.")] pub $name: $layout,)+
        }

        impl Abi {
            /// What `btf` says of them, whether or not rsloader.ko could run on that kernel.
            pub fn read(btf: &Btf<'_>) -> Self {
                Self {
                    $($name: $layout {
                        size: btf.size_of(stringify!($name)).unwrap_or_default(),
                        $($field: field(btf, stringify!($name), abi!(@member $field $($member)?)),)*
                    },)+
                }
            }
        }
    };
}

abi! {
    module as ModuleAbi: Field { name, init, exit, ctors }
    mod_kallsyms as KallsymsAbi: Field {}
    kernel_symbol as ExportAbi: Field {
        value = "value_offset", name = "name_offset", namespace = "namespace_offset",
    }
    modversion_info as VersionAbi: Field { crc, name }
    orc_entry as OrcAbi: Field { kind = "type" }

    alt_instr as AlternativeAbi: Member {
        instr_offset, repl_offset, cpuid, flags, instrlen, replacementlen,
        orig_offset, alt_offset, cpucap, orig_len, alt_len,
    }
    smp_alt_module as LockPatchAbi: Member {}
    cpuinfo_x86 as CpuAbi: Member { x86_capability }
    jump_entry as JumpAbi: Member { code, target, key }
    static_key as KeyAbi: Member { enabled, kind = "type" }
    static_call_site as CallSiteAbi: Member { addr, key }
    static_call_key as CallKeyAbi: Member { func, kind = "type" }
    exception_table_entry as ExceptionAbi: Member { insn, fixup }
    bug_entry as BugAbi: Member {
        address = "bug_addr_disp", format = "format_disp", file = "file_disp",
    }
    error_injection_entry as InjectionAbi: Member { addr }

    kernel_param as ParameterAbi: Member { name, module = "mod", ops, perm, arg }
    kernel_param_ops as OperationsAbi: Member { set, get, free }
    kparam_string as StringAbi: Member { maxlen, string }
    kparam_array as ArrayAbi: Member { max, elemsize, num, ops, elem }

    tracepoint as TracepointAbi: Member {
        name, key, static_call_key, static_call_tramp, iterator, probestub, funcs, ext,
    }
    tracepoint_ext as TracepointExtAbi: Member { regfunc, unregfunc }
    trace_event_call as EventAbi: Member {
        class, name, event, print_fmt, flags, perf_refcount, perf_events, prog_array, perf_perm,
    }
    trace_event as PrinterAbi: Member { node, number = "type", funcs }
    trace_event_functions as PrintFunctionsAbi: Member { trace, raw, hex, binary }
    trace_event_class as ClassAbi: Member {
        system, probe, perf_probe, reg, fields_array, get_fields, fields, raw_init, btf_ids,
    }
    trace_event_fields as EventFieldAbi: Member { kind = "type", name }
    trace_eval_map as EvalAbi: Member { system, eval_string, eval_value }
    bpf_raw_event_map as RawEventAbi: Member { tp, bpf_func }

    srcu_struct as SrcuAbi: Member { srcu_sup }
    srcu_usage as SrcuUsageAbi: Member { node, srcu_gp_seq_needed }
    _ddebug as DebugSiteAbi: Member { modname, function, filename, format, key }
    ddebug_class_map as DebugClassesAbi: Member { mod_name, class_names, length }
    pi_entry as PrintkAbi: Member { fmt, func, file, level, subsys_fmt_prefix }
    kunit_suite as SuiteAbi: Member {
        name, suite_init, suite_exit, init, exit, test_cases, debugfs, log,
    }
    kunit_case as CaseAbi: Member {
        run_case, name, generate_params, param_init, param_exit, module_name, log,
    }
    alloc_tag as TagAbi: Member { ct, counters }
    codetag as CodeTagAbi: Member { modname, function, filename }
}

// Not inlined: there are over a hundred calls.
#[inline(never)]
fn field<T: From<Field>>(btf: &Btf<'_>, name: &str, member: &str) -> T {
    btf.field(name, member).unwrap_or_default().into()
}

impl Abi {
    /// Reads the layouts from the kernel's own description of them.
    pub fn from_btf(btf: &Btf<'_>) -> Result<Self> {
        let abi = Self::read(btf);
        ensure!(
            abi.module.exit.bits > 0 && abi.kernel_symbol.value.bits > 0,
            BAD_BTF,
            "the kernel's BTF describes no modules that can be unloaded and have relative exports"
        );
        Ok(abi)
    }
}
