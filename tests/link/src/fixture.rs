// SPDX-License-Identifier: GPL-2.0

//! Modules for the mock kernel, which gcc builds from the sources in fixtures/.

use crate::kernel::Kernel;
use rsloader_link::arch::Arm64;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

const HEADER: &str = include_str!("../fixtures/kernel.h");
const CODE: &str = include_str!("../fixtures/code.S");
const ARM64_CODE: &str = include_str!("../fixtures/arm64.s");
const DATA: &str = include_str!("../fixtures/data.c");
const VERMAGIC: &[u8] = b"1.0 SMP mod_unload ";

/// The output of the shell `command`, run in `folder` on this `input`.
pub fn shell(command: &str, folder: &Path, input: &[u8]) -> Vec<u8> {
    let mut child = Command::new("sh")
        .args(["-c", command])
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("a shell");
    let mut stdin = child.stdin.take().expect("a pipe");
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().expect("the command's output")
    });
    assert!(output.status.success(), "`{command}` failed");
    output.stdout
}

/// The file `out` that the shell `command` makes from the `sources`, each a name and its contents.
pub fn make(command: &str, sources: &[(&str, &[u8])]) -> Vec<u8> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for (name, contents) in sources {
        std::fs::write(folder.path().join(name), contents).expect("room for a source");
    }
    shell(&format!("{command} && cat out"), folder.path(), b"")
}

/// The kernel that fixtures/kernel.h describes.
pub fn kernel() -> Kernel {
    static TYPES: LazyLock<Vec<u8>> = LazyLock::new(|| types(""));
    let mut kernel = Kernel::new(&TYPES, VERMAGIC);
    kernel.config.allocation_tags = true;
    kernel
}

/// The machine of [`arm64_kernel`].
pub const ARM64_KERNEL: Arm64 = Arm64 {
    ftrace_call_ops: true,
    adrp_erratum: true,
    cpu_capabilities: 64,
};

/// Its like on arm64, on a CPU with the ADRP erratum. Its exports are out of a branch's reach.
pub fn arm64_kernel() -> Kernel {
    static TYPES: LazyLock<Vec<u8>> = LazyLock::new(|| types("-DARM64"));
    Kernel {
        arch: Box::new(ARM64_KERNEL),
        ..Kernel::new(&TYPES, VERMAGIC)
    }
}

fn types(flags: &str) -> Vec<u8> {
    let command = format!("gcc -c -gbtf -DKERNEL {flags} -x c kernel.h -o out");
    make(&command, &[("kernel.h", HEADER.as_bytes())])
}

fn edited<const N: usize>(sources: [&str; N], edits: &[(&str, &str)]) -> [String; N] {
    let mut sources = sources.map(String::from);
    for (old, new) in edits {
        let count: usize = sources.iter().map(|s| s.matches(old).count()).sum();
        assert_eq!(count, 1, "\"{old}\" must stand once in the fixture");
        sources = sources.map(|source| source.replace(old, new));
    }
    sources
}

/// The arm64 object that this assembly `source` gives.
pub fn assemble_arm64(source: &str) -> Vec<u8> {
    make(
        "aarch64-linux-gnu-as -W in -o out",
        &[("in", source.as_bytes())],
    )
}

/// A stamped arm64 `.o` with every kind of veneer and patch site, after each of the `edits`.
pub fn arm64(edits: &[(&str, &str)]) -> Vec<u8> {
    let [source] = edited([ARM64_CODE], edits);
    assemble_arm64(&source)
}

fn build(flags: &str, edits: &[(&str, &str)]) -> Vec<u8> {
    let sources = edited([CODE, DATA], edits);
    let [code, data] = sources.each_ref().map(String::as_bytes);
    let command = format!(
        "gcc -w -r -nostdlib -fno-pic -no-pie {flags} -fno-toplevel-reorder -malign-data=abi \
         -Wa,--noexecstack,-W data.c code.S -o out"
    );
    let header = ("kernel.h", HEADER.as_bytes());
    make(&command, &[header, ("code.S", code), ("data.c", data)])
}

/// A stamped `.o` with an entry in every table, after each of the `edits` to its source.
pub fn bare(edits: &[(&str, &str)]) -> Vec<u8> {
    build("", edits)
}

/// The same with debug data.
pub fn bare_with_types(edits: &[(&str, &str)]) -> Vec<u8> {
    build("-g", edits)
}

/// The same module as a `.ko`.
pub fn ko(edits: &[(&str, &str)]) -> Vec<u8> {
    build("-DMODPOST", edits)
}

/// The same module as a shared object, without what one cannot have, linked with more `options`.
pub fn shared(options: &str, edits: &[(&str, &str)]) -> Vec<u8> {
    link_shared(&format!("-T shared.lds {options}"), edits)
}

/// As [`shared`], but the `options` must name the linker script, if there is to be one.
pub fn link_shared(options: &str, edits: &[(&str, &str)]) -> Vec<u8> {
    const SCRIPT: &[u8] = include_bytes!("../../../include/rsloader/shared.lds");
    const POSITION_INDEPENDENT: &[(&str, &str)] = &[
        (
            "call *pv_ops+8(%rip)",
            "mov imported_data@GOTPCREL(%rip), %rax",
        ),
        ("TABLE(.altinstructions, \"a\", .long indirect", "//"),
        (".section .data..percpu,", ".section .data,"),
        ("IN(\".codetag.alloc_tags\")", "//"),
        ("__mcount_loc, \"a\"", "__mcount_loc, \"aw\""),
        (
            "\"a\", .asciz \"GPL\"",
            "\"\", __export_symbol_work: .asciz \"GPL\"",
        ),
        (
            "\"a\", .asciz \"\", \"\"",
            "\"\", __export_symbol_counter: .asciz \"\", \"\"",
        ),
    ];
    let object = build("-fPIC", &[POSITION_INDEPENDENT, edits].concat());
    let command = format!(
        "ld -shared -Bsymbolic -z now -z relro -z separate-code -init=init_module \
         -fini=cleanup_module --defsym=__symbols_size=4096 {options} in -o out"
    );
    make(&command, &[("in", &object), ("shared.lds", SCRIPT)])
}
