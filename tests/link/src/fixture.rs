// SPDX-License-Identifier: GPL-2.0

//! Modules for the mock kernel, which gcc builds from the sources in fixtures/.

use crate::kernel::Kernel;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

const HEADER: &str = include_str!("../fixtures/kernel.h");
const CODE: &str = include_str!("../fixtures/code.S");
const DATA: &str = include_str!("../fixtures/data.c");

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
    static TYPES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let command = "gcc -c -gbtf -DKERNEL -x c kernel.h -o out";
        make(command, &[("kernel.h", HEADER.as_bytes())])
    });
    let mut kernel = Kernel::new(&TYPES, b"1.0 SMP mod_unload ");
    kernel.config.allocation_tags = true;
    kernel
}

fn build(flags: &str, edits: &[(&str, &str)]) -> Vec<u8> {
    let mut sources = [CODE, DATA].map(String::from);
    for (old, new) in edits {
        let count: usize = sources.iter().map(|s| s.matches(old).count()).sum();
        assert_eq!(count, 1, "\"{old}\" must stand once in the fixture");
        sources = sources.map(|source| source.replace(old, new));
    }
    let [code, data] = sources.each_ref().map(String::as_bytes);
    let command = format!(
        "gcc {flags} -w -r -nostdlib -fno-pic -no-pie -fno-toplevel-reorder -malign-data=abi \
         -Wa,--noexecstack,-W data.c code.S -o out"
    );
    let header = ("kernel.h", HEADER.as_bytes());
    make(&command, &[header, ("code.S", code), ("data.c", data)])
}

/// A stamped `.o` with an entry in every table, after each of the `edits` to its source.
pub fn bare(edits: &[(&str, &str)]) -> Vec<u8> {
    build("", edits)
}

/// The same module as a `.ko`.
pub fn ko(edits: &[(&str, &str)]) -> Vec<u8> {
    build("-DMODPOST", edits)
}
