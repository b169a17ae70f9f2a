// SPDX-License-Identifier: GPL-2.0

//! Every unexported function and variable of the kernel's that rsloader uses.
//!
//! The build reads this file too: keep `fn NAME(` at the start of a line, and its `cfg` above it.
//! List no `static` function, which a compiler may inline or clone.

use super::unexported;
use crate::kernel::bindings::*;
use kernel::ffi::{c_char, c_int, c_uint, c_ulong, c_void};

unexported! {
    functions {
        // Symbols.
        fn kallsyms_on_each_match_symbol(
            visit: unsafe extern "C" fn(*mut c_void, c_ulong) -> c_int,
            name: *const c_char,
            data: *mut c_void,
        ) -> c_int;
        fn kallsyms_lookup_name(name: *const c_char) -> c_ulong;
        fn kallsyms_show_value(cred: *const cred) -> bool;
        #[cfg(CONFIG_AUDIT)]
        fn audit_log_n_untrustedstring(buffer: *mut audit_buffer, text: *const c_char, len: usize);
        fn kernel_text_address(address: c_ulong) -> c_int;
        #[cfg(CONFIG_JUMP_LABEL)]
        fn jump_label_lock();
        #[cfg(CONFIG_JUMP_LABEL)]
        fn jump_label_unlock();

        // Tasks.
        fn task_work_add(
            task: *mut task_struct,
            work: *mut callback_head,
            notify: task_work_notify_mode,
        ) -> c_int;
        fn task_work_cancel(task: *mut task_struct, work: *mut callback_head) -> bool;
        fn switch_task_namespaces(task: *mut task_struct, namespaces: *mut nsproxy);
        fn set_fs_root(fs: *mut fs_struct, root: *const path);
        fn set_fs_pwd(fs: *mut fs_struct, pwd: *const path);

        // Signatures.
        #[cfg(CONFIG_MODULE_SIG)]
        fn module_sig_check(info: *mut load_info, flags: c_int) -> c_int;
        #[cfg(CONFIG_MODULE_SIG)]
        fn mod_verify_sig(file: *const c_void, info: *mut load_info) -> c_int;

        // Unpacking.
        fn xz_dec_lzma2_create(mode: xz_mode, dictionary_max: u32) -> *mut c_void;
        fn xz_dec_lzma2_reset(lzma2: *mut c_void, dictionary: u8) -> xz_ret;
        fn xz_dec_lzma2_run(lzma2: *mut c_void, buffers: *mut xz_buf) -> xz_ret;
        fn xz_dec_lzma2_end(lzma2: *mut c_void);
        #[cfg(CONFIG_XZ_DEC_BCJ)]
        fn xz_dec_bcj_create(single_call: bool) -> *mut c_void;
        #[cfg(CONFIG_XZ_DEC_BCJ)]
        fn xz_dec_bcj_reset(filter: *mut c_void, id: u8) -> xz_ret;
        #[cfg(CONFIG_XZ_DEC_BCJ)]
        fn xz_dec_bcj_run(filter: *mut c_void, lzma2: *mut c_void, buffers: *mut xz_buf) -> xz_ret;

        // Memory.
        fn execmem_alloc(kind: execmem_type, size: usize) -> *mut c_void;
        fn execmem_alloc_rw(kind: execmem_type, size: usize) -> *mut c_void;
        fn execmem_vmap(size: usize) -> *mut vm_struct;
        fn __vmalloc_node_range_noprof(
            size: c_ulong,
            align: c_ulong,
            start: c_ulong,
            end: c_ulong,
            flags: gfp_t,
            protection: c_ulong,
            vm_flags: c_ulong,
            node: c_int,
            caller: *const c_void,
        ) -> *mut c_void;
        fn execmem_free(memory: *mut c_void);
        #[cfg(CONFIG_ARCH_HAS_EXECMEM_ROX)]
        fn execmem_restore_rox(memory: *mut c_void, size: usize) -> c_int;
        fn execmem_is_rox(kind: execmem_type) -> bool;
        fn module_enable_rodata_ro(module: *const module) -> c_int;
        fn module_enable_rodata_ro_after_init(module: *const module) -> c_int;
        fn module_enable_text_rox(module: *const module) -> c_int;
        #[cfg(CONFIG_LOCKDEP)]
        fn lockdep_free_key_range(start: *mut c_void, size: c_ulong);
        #[cfg(CONFIG_DEBUG_KMEMLEAK)]
        fn kmemleak_load_module(module: *const module, info: *const load_info);

        // Allocation tags.
        #[cfg(CONFIG_CODE_TAGGING)]
        fn codetag_needs_module_section(
            module: *mut module,
            name: *const c_char,
            size: c_ulong,
        ) -> bool;
        #[cfg(CONFIG_CODE_TAGGING)]
        fn codetag_alloc_module_section(
            module: *mut module,
            name: *const c_char,
            size: c_ulong,
            prepend: c_uint,
            align: c_ulong,
        ) -> *mut c_void;
        #[cfg(CONFIG_CODE_TAGGING)]
        fn codetag_free_module_sections(module: *mut module);
        #[cfg(CONFIG_CODE_TAGGING)]
        fn codetag_load_module(module: *mut module) -> c_int;
        #[cfg(CONFIG_CODE_TAGGING)]
        fn codetag_unload_module(module: *mut module);

        // Registration.
        fn init_param_lock(module: *mut module);
        #[cfg(CONFIG_MITIGATION_RETPOLINE)]
        fn retpoline_module_ok(has_retpoline: bool) -> bool;
        #[cfg(CONFIG_MODULES_TREE_LOOKUP)]
        fn mod_tree_insert(module: *mut module);
        #[cfg(CONFIG_MODULES_TREE_LOOKUP)]
        fn mod_tree_remove_init(module: *mut module);
        #[cfg(CONFIG_MODULES_TREE_LOOKUP)]
        fn mod_tree_remove(module: *mut module);
        fn sort_extable(start: *mut exception_table_entry, end: *mut exception_table_entry);
        fn trim_init_extable(module: *mut module);
        fn module_finalize(
            header: *const elf64_hdr,
            sections: *const elf64_shdr,
            module: *mut module,
        ) -> c_int;
        fn module_arch_cleanup(module: *mut module);
        #[cfg(CONFIG_GENERIC_BUG)]
        fn module_bug_finalize(
            header: *const elf64_hdr,
            sections: *const elf64_shdr,
            module: *mut module,
        );
        #[cfg(CONFIG_GENERIC_BUG)]
        fn module_bug_cleanup(module: *mut module);
        fn mod_sysfs_setup(
            module: *mut module,
            info: *const load_info,
            params: *mut kernel_param,
            count: c_uint,
        ) -> c_int;
        fn mod_sysfs_teardown(module: *mut module);
        #[cfg(CONFIG_MODULE_UNLOAD_TAINT_TRACKING)]
        fn try_add_tainted_module(module: *mut module) -> c_int;
        fn do_one_initcall(init: unsafe extern "C" fn() -> c_int) -> c_int;

        // Parameters.
        fn parse_args(
            doing: *const c_char,
            args: *mut c_char,
            params: *const kernel_param,
            count: c_uint,
            min_level: i16,
            max_level: i16,
            data: *mut c_void,
            unknown: parse_unknown_fn,
        ) -> *mut c_char;
        fn parameq(given: *const c_char, declared: *const c_char) -> bool;
        fn module_destroy_params(params: *const kernel_param, count: c_uint);
        #[cfg(CONFIG_DYNAMIC_DEBUG_CORE)]
        fn ddebug_dyndbg_module_param_cb(
            param: *mut c_char,
            value: *mut c_char,
            module: *const c_char,
        ) -> c_int;

        // Tracing.
        fn __traceiter_module_load(data: *mut c_void, module: *mut module) -> c_int;
        fn __traceiter_module_free(data: *mut c_void, module: *mut module) -> c_int;
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        fn ftrace_module_init(module: *mut module);
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        fn ftrace_module_enable(module: *mut module);
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        fn ftrace_release_mod(module: *mut module);
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        fn ftrace_free_mem(module: *mut module, start: *mut c_void, end: *mut c_void);
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        fn ftrace_ops_test(ops: *mut ftrace_ops, ip: c_ulong, regs: *mut c_void) -> c_int;

        // Live patches.
        #[cfg(CONFIG_LIVEPATCH)]
        fn klp_apply_section_relocs(
            patch: *mut module,
            sections: *mut elf64_shdr,
            section_names: *const c_char,
            symbol_names: *const c_char,
            symbols: c_uint,
            section: c_uint,
            patched: *const c_char,
        ) -> c_int;
        #[cfg(CONFIG_LIVEPATCH)]
        fn klp_module_coming(module: *mut module) -> c_int;
        #[cfg(CONFIG_LIVEPATCH)]
        fn klp_module_going(module: *mut module);
        #[cfg(CONFIG_LIVEPATCH)]
        fn copy_module_elf(module: *mut module, info: *mut load_info) -> c_int;
        #[cfg(CONFIG_LIVEPATCH)]
        fn free_module_elf(module: *mut module);
    }

    mutexes {
        static module_mutex;
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        static ftrace_lock;
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        static trace_types_lock;
    }

    variables {
        static __start_BTF: u8;
        static __stop_BTF: u8;
        static __start___ksymtab: kernel_symbol;
        static __stop___ksymtab: kernel_symbol;
        static __start___kflagstab: u8;
        #[cfg(CONFIG_MODVERSIONS)]
        static __start___kcrctab: u32;
        static vermagic: c_char;
        static _stext: u8;
        static __init_begin: u8;
        static __init_end: u8;
        static __per_cpu_start: u8;
        static __per_cpu_end: u8;
        #[cfg(CONFIG_HAVE_STATIC_CALL_INLINE)]
        static __start_static_call_tramp_key: static_call_tramp_key;
        #[cfg(CONFIG_HAVE_STATIC_CALL_INLINE)]
        static __stop_static_call_tramp_key: static_call_tramp_key;

        static modules_disabled: c_int;
        static module_blacklist: *const c_char;
        static async_probe: bool;

        #[cfg(CONFIG_DEBUG_INFO_BTF_MODULES)]
        static btf_modules: list_head;
        #[cfg(CONFIG_DEBUG_INFO_BTF_MODULES)]
        static btf_module_mutex: mutex;

        static modules: list_head;
        static mod_tree: mod_tree_root;
        static module_wq: wait_queue_head;
        static module_notify_list: blocking_notifier_head;
        static init_free_list: llist_head;
        static init_free_wq: work_struct;

        static __tracepoint_module_load: tracepoint;
        static __tracepoint_module_free: tracepoint;
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        static ftrace_disabled: c_int;
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        static ftrace_pages_start: *mut ftrace_page;
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        static ftrace_ops_list: *mut ftrace_ops;
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        static ftrace_list_end: ftrace_ops;
        #[cfg(CONFIG_DYNAMIC_FTRACE)]
        static ftrace_trace_arrays: list_head;
        #[cfg(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS)]
        static ftrace_nop_ops: ftrace_ops;
        #[cfg(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS)]
        static ftrace_pages: *mut ftrace_page;
        #[cfg(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS)]
        static ftrace_number_of_pages: c_ulong;
        #[cfg(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS)]
        static ftrace_number_of_groups: c_ulong;
        #[cfg(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS)]
        static ftrace_update_tot_cnt: c_ulong;
    }
}
