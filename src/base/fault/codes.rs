// SPDX-License-Identifier: GPL-2.0

//! Every kind of fault. docs/errors.md lists them for users.

use super::{Code, Errno};

macro_rules! codes {
    ($($constant:ident = $name:literal, $errno:ident, $fix:expr;)+) => {
        $(
            #[doc = concat!("The code `", $name, "`.")]
            pub static $constant: Code = Code { name: $name, errno: Errno::$errno, fix: $fix };
        )+

        /// All the codes.
        pub static ALL: &[&Code] = &[$(&$constant),+];
    };
}

const REBUILD: &str = "the file is damaged; copy or build it again";
const RELINK: &str = "build it with <rsloader/shared.mk>, as docs/shared-objects.md says, \
    and remove nothing but debug data";
const RECONFIGURE: &str = "rebuild against the headers and .config of this very kernel; \
    without pahole installed, Kbuild turns BTF off and so changes struct module";

codes! {
    // Who may load.
    NOT_CAPABLE = "not-capable", EPERM,
        "open and write the device as root, outside any user namespace";
    SECCOMP = "seccomp", EPERM,
        "load from a process whose filters allow init_module whatever its arguments";
    MODULES_DISABLED = "modules-disabled", EPERM,
        "reboot, and load the module before kernel.modules_disabled is set";
    BLACKLISTED = "blacklisted", EPERM,
        "take the name out of module_blacklist= on the kernel's command line, and reboot";
    POLICY_REFUSES_STREAM = "policy-refuses-stream", EPERM,
        "LoadPin, IPE or IMA may want to see the file itself: use `rsloader load FILE`, \
        which passes its descriptor";
    POLICY_REFUSES_FILE = "policy-refuses-file", EPERM,
        "see the audit log for the security module that refused, and meet its policy";

    // Signatures.
    UNSIGNED = "unsigned", EKEYREJECTED,
        "sign it with sign-file and an enrolled key; stripping removes a signature, \
        so strip first, then sign";
    UNTRUSTED_KEY = "untrusted-key", EKEYREJECTED,
        "enrol the key with `mokutil --import`, or sign with a key that the kernel trusts";
    BAD_SIGNATURE = "bad-signature", EKEYREJECTED,
        "sign the file again, after the last change to it";
    FORCE_REFUSED = "force-refused", EKEYREJECTED,
        "load without force flags; for a .o, include <rsloader/stamp.h> or load the .ko";
    SIGNED_AFTER_COMPRESSING = "signed-after-compressing", EINVAL,
        "sign first, then compress";

    // The upload.
    BAD_REQUEST = "bad-request", EINVAL,
        "see docs/device.md for what the device takes";
    UNREADABLE = "unreadable", EINVAL,
        "pass a regular file that is open for reading, and that nobody has open for writing";
    TOO_LARGE = "too-large", EFBIG,
        "strip the debug data with `strip -g`, or split the module";
    OUT_OF_MEMORY = "out-of-memory", ENOMEM,
        "free some memory, or let other uploads end, and try again";
    INTERRUPTED = "interrupted", EINTR,
        "load it again";
    BAD_COMPRESSION = "bad-compression", EINVAL,
        "test the file with xz, gzip or zstd -t, and compress it again with default filters";
    TRAILING_BYTES = "trailing-bytes", ENOEXEC,
        "remove what follows the object; several objects can share a stream, but not a descriptor";

    // ELF.
    NOT_ELF = "not-elf", ENOEXEC,
        "pass a .ko or Kbuild's .o, plain or compressed with xz, gzip or zstd";
    WRONG_MACHINE = "wrong-machine", ENOEXEC,
        "build the module for this kernel's architecture";
    NOT_RELOCATABLE = "not-relocatable", ENOEXEC,
        "pass a module, built with `make -C /lib/modules/$(uname -r)/build M=$PWD`";
    TRUNCATED = "truncated", ENOEXEC, REBUILD;
    BAD_HEADER = "bad-header", ENOEXEC, REBUILD;
    BAD_SECTION = "bad-section", ENOEXEC, REBUILD;
    BAD_SYMBOL = "bad-symbol", ENOEXEC, REBUILD;
    NO_SYMBOLS = "no-symbols", ENOEXEC,
        "strip debug data only: `strip -g`, not `strip -s`";
    COMMON_SYMBOL = "common-symbol", ENOEXEC,
        "compile with -fno-common, as Kbuild does";
    WRITABLE_CODE = "writable-code", ENOEXEC,
        "keep code and writable data in sections of different names";

    // What it was built with, and for.
    NOT_KBUILD = "not-kbuild", ENOEXEC,
        "give it a MODULE_LICENSE, build it with `make -C /lib/modules/$(uname -r)/build M=$PWD`, \
        and load the .o that is named in obj-m";
    BAD_NAME = "bad-name", ENOEXEC,
        "name the module with letters, digits and underscores, and build it again";
    NO_NAME = "no-name", ENOEXEC,
        "load it unstripped, or include <rsloader/stamp.h> in one of its files";
    WRONG_KERNEL = "wrong-kernel", ENOEXEC,
        "rebuild against the headers of the kernel that is to load it";
    MODULE_STRUCT_SIZE = "module-struct-size", ENOEXEC, RECONFIGURE;
    MODULE_STRUCT_LAYOUT = "module-struct-layout", ENOEXEC, RECONFIGURE;
    TYPE_MISMATCH = "type-mismatch", ENOEXEC,
        "rebuild against this kernel's headers and .config, and those of the modules that it uses";
    BAD_DEBUG_DATA = "bad-debug-data", ENOEXEC, REBUILD;
    NO_LIVEPATCH = "no-livepatch", ENOEXEC,
        "boot a kernel that has CONFIG_LIVEPATCH";
    BAD_BTF = "bad-btf", EINVAL,
        "rebuild against this very kernel build, or drop the type data with \
        `objcopy -R .BTF -R .BTF.base`";

    // Symbols.
    UNKNOWN_SYMBOL = "unknown-symbol", ENOENT,
        "load the module that exports it first (`rsloader check FILE` names it), \
        or correct the name";
    NOT_EXPORTED = "not-exported", ENOENT,
        "use an exported interface, or add EXPORT_SYMBOL_GPL where the symbol is defined";
    KALLSYMS_REFUSED = "kallsyms-refused", EPERM,
        "do without import_kallsyms: it is for debugging GPL code on a kernel that is not locked down";
    AMBIGUOUS_SYMBOL = "ambiguous-symbol", EINVAL,
        "import a symbol whose name is unique, or unload the modules that share the name";
    SEALED_FUNCTION = "sealed-function", ENOEXEC,
        "call it directly; where a pointer is needed, take that of a function of yours that calls it";
    GPL_ONLY = "gpl-only", ENOENT,
        "do without these symbols, or declare a GPL-compatible MODULE_LICENSE if the code has one";
    PROPRIETARY_CLASH = "proprietary-clash", ENOENT,
        "import from the proprietary module or use GPL-only symbols, not both";
    NAMESPACE = "namespace", EINVAL,
        "add that line to the module's source";
    PRIVATE_SYMBOL = "private-symbol", EINVAL,
        "do without these symbols: their owner exports them to the named modules alone";
    PRIVATE_NAMESPACE = "private-namespace", EPERM,
        "remove that MODULE_IMPORT_NS: only the exporter can grant a module: namespace";
    SYMBOL_VERSION = "symbol-version", EINVAL,
        "rebuild against the Module.symvers of the provider that is loaded";
    PROVIDER_BUSY = "provider-busy", EBUSY,
        "let that module finish loading or unloading, then try again";
    DUPLICATE_EXPORT = "duplicate-export", ENOEXEC,
        "rename these exports, or unload their owner";
    BAD_EXPORT = "bad-export", ENOEXEC,
        "export each symbol once, from the module that defines it, and not as static";

    // Linking.
    BAD_RELOCATION = "bad-relocation", ENOEXEC, REBUILD;
    UNSUPPORTED_RELOCATION = "unsupported-relocation", ENOEXEC,
        "compile with Kbuild's own flags: its -mcmodel, and neither -fPIC nor -fPIE";
    RELOCATION_OVERFLOW = "relocation-overflow", ENOEXEC,
        "compile with Kbuild's own code model: -mcmodel=kernel on x86-64, the default on arm64";
    BAD_TABLE = "bad-table", ENOEXEC,
        "build the module again, with Kbuild, against this very kernel; if the fault stays, \
        correct the source of that entry";
    NO_ENDBR = "no-endbr", ENOEXEC,
        "this CPU enforces IBT: compile with -fcf-protection=branch, as this kernel's Kbuild does";
    MODULE_AREA_FULL = "module-area-full", ENOMEM,
        "allocate large buffers at run time with kvmalloc or alloc_percpu, or unload other modules";

    // Shared objects.
    USER_LIBRARY = "user-library", ENOEXEC,
        "a library for user space cannot run in the kernel; docs/shared-objects.md has the recipe \
        for one that can, which takes its imports from the kernel's exports";
    BAD_SHARED_OBJECT = "bad-shared-object", ENOEXEC, RELINK;
    MISSING_TABLE = "missing-table", ENOEXEC, RELINK;
    TEXT_RELOCATION = "text-relocation", ENOEXEC,
        "compile every part with -fPIC, as <rsloader/shared.mk> does, or load the .ko";
    NO_RUNTIME = "no-runtime", ENOEXEC,
        "do without __thread and ifunc, which need a C library's loader";
    NEEDS_RELOCATABLE = "needs-relocatable", ENOEXEC,
        "load the module as a .ko or .o";

    // Starting.
    ALREADY_LOADED = "already-loaded", EEXIST,
        "unload it first, or use `rsloader reload FILE`; new parameters were not applied";
    NAME_BUSY = "name-busy", EBUSY,
        "let the other load or unload of this name end, then try again";
    BAD_PARAMETER = "bad-parameter", EINVAL,
        "see `modinfo -p FILE` for the parameters and their types";
    REGISTRATION_FAILED = "registration-failed", EINVAL,
        "see the kernel log, just before this refusal, for what the kernel objected to";
    TOO_MANY_TENANTS = "too-many-tenants", EBUSY,
        "unload a program, or a module that uses <rsloader/payload.h>";
    NO_SUCH_MODULE = "no-such-module", ENOENT,
        "give dlopen the name of an installed module or the path of a file, and dlsym its handle";
    INIT_FAILED = "init-failed", EINVAL,
        "the error is the module's own: see its lines in the kernel log";
    CRASHED = "crashed", EBUSY,
        "correct the module and reboot: the kernel can neither finish nor unload it";
}
