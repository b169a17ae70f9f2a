// SPDX-License-Identifier: GPL-2.0

//! What autoclean knows to be harmless. `make census` shows which of Debian's modules that admits.

/// Exports of the kernel's by which a module sets nothing going, changes no setting and takes in no
/// data. A `*` stands for any text.
pub(super) const HARMLESS_IMPORTS: &[&str] = &[
    // What compilers call.
    "__asan_*",
    "__fentry__",
    "__fortify_panic",
    "__ref_stack_chk_guard",
    "__stack_chk_fail",
    "__stack_chk_guard",
    "__ubsan_handle_*",
    "__x86_indirect_thunk_*",
    "__x86_return_thunk",
    // On arm64, it turns instructions of the module's own into NOPs, once, during the load.
    "alt_cb_patch_nops",
    // The log, from C and from Rust.
    "_printk",
    "_R*_6kernel5print11call_printk",
    "_R*_6kernel5print14format_strings*",
    // Functions of their arguments alone.
    "memchr",
    "memcmp",
    "memcpy",
    "memmove",
    "memset",
    "scnprintf",
    "snprintf",
    "sprintf",
    "strchr",
    "strcmp",
    "strlen",
    "strncmp",
    "strnlen",
    "utf32_to_utf8",
    "utf8_to_utf32",
    // Whether a parameter can be set is judged apart.
    "param_array_ops",
    "param_ops_*",
    // Whoever uses a code page holds its module.
    "__register_nls",
    "load_nls",
    "unload_nls",
    "unregister_nls",
];

/// Modules of the kernel's tree that keep nothing between mounts, each of which holds them. Init
/// makes empty caches and buffers and registers the filesystem, and exit undoes just that.
///
/// Read these again for each new series of the kernel.
pub(super) const STATELESS_MODULES: &[&str] = &["exfat", "fat", "isofs", "msdos", "vfat"];

/// Writable sections that hold no variable, or none that changes after init.
pub(super) const CONSTANT_SECTIONS: &[&str] = &[
    ".data..ro_after_init",
    ".data.rel.ro*",
    ".discard.*",
    ".dynamic",
    ".exit.data",
    ".gnu.linkonce.this_module",
    ".got",
    ".init*",
    ".printk_index",
    "__mcount_loc",
    "__patchable_function_entries",
];

/// Whether `name` fits one of the patterns in `list`.
pub(super) fn has(list: &[&str], name: &[u8]) -> bool {
    list.iter().any(|pattern| fits(pattern, name))
}

fn fits(pattern: &str, name: &[u8]) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else {
        return pattern.as_bytes() == name;
    };
    name.strip_prefix(start.as_bytes()).is_some_and(|name| {
        let mut endings = (0..=name.len()).filter_map(|at| name.get(at..));
        endings.any(|ending| fits(pattern, ending))
    })
}
