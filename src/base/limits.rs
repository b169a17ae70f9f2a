// SPDX-License-Identifier: GPL-2.0

//! The largest input that is taken. Each limit is far above any real module's figure.

/// Bytes in an upload, an unpacked image or an area of a module: the stock loader's limit.
pub const MAX_IMAGE: usize = i32::MAX as usize;

/// Sections in an object. An LTO build of amdgpu has 79,000.
pub const MAX_SECTIONS: usize = 1 << 20;

/// Symbols in an object. amdgpu has 57,000.
pub const MAX_SYMBOLS: usize = 1 << 22;

/// Imports, exports or symbol versions of an object. The kernel itself exports about 13,000.
pub const MAX_LINKAGE: usize = 1 << 16;

/// Symbols that an object names in `import_kallsyms`. Each is sought in every loaded module.
pub const MAX_UNEXPORTED: usize = 256;

/// Bytes in the name of a section or symbol.
pub const MAX_NAME: usize = 4096;

/// Bytes in the names of all loaded sections, or of all symbols. Names may share their bytes, so
/// the file's size is no bound on the work of reading them.
pub const MAX_ALL_NAMES: usize = 1 << 27;

/// Bytes in a module's parameters.
pub const MAX_PARAMS: usize = 1 << 20;

/// Parameters, tracepoints, trace events or the like of a module. The kernel's time to register
/// them grows with the square of their number. xfs has about 900 trace events.
pub const MAX_REGISTERED: usize = 1 << 13;

/// Entries in any other table that the kernel reads. amdgpu has 185,000 for its unwinder.
pub const MAX_ENTRIES: usize = 1 << 24;

/// Bytes in a debug section that types are read from.
pub const MAX_DEBUG_SECTION: usize = 1 << 30;

/// Bytes in `.debug_abbrev`, each of which takes up to twelve in memory.
pub const MAX_ABBREVIATIONS: usize = 1 << 26;

/// How many times its own size a compressed debug section unpacks to.
pub const MAX_DEBUG_RATIO: usize = 256;

/// How many times over the bytes of `.debug_info` may be read, as references lead to and fro.
pub const MAX_DEBUG_PASSES: usize = 32;
