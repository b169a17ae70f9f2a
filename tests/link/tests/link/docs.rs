// SPDX-License-Identifier: GPL-2.0

//! docs/errors.md lists what the code has.

use rsloader_link::base::fault::{Errno, codes};
use rsloader_link::base::limits::*;

const PAGE: &str = include_str!("../../../../docs/errors.md");

#[test]
fn every_code_has_a_row_with_its_errno() {
    macro_rules! named {
        ($($name:ident),+) => { [$((Errno::$name, stringify!($name))),+] };
    }
    let names = named!(
        EPERM,
        ENOENT,
        EINTR,
        ENOEXEC,
        ENOMEM,
        EBUSY,
        EEXIST,
        EINVAL,
        EFBIG,
        EKEYREJECTED
    );
    let name = |errno| names.iter().find(|name| name.0 == errno).unwrap().1;
    let mut codes: Vec<_> = codes::ALL.iter().map(|c| (c.name, name(c.errno))).collect();
    let rows = PAGE.lines().filter_map(|line| {
        let (code, rest) = line.strip_prefix("| `")?.split_once("` | `")?;
        Some((code, rest.split_once('`')?.0))
    });
    let mut rows: Vec<_> = rows.collect();
    codes.sort();
    rows.sort();
    let missing: Vec<_> = codes.iter().filter(|code| !rows.contains(code)).collect();
    assert!(missing.is_empty(), "docs/errors.md lacks {missing:?}");
    assert_eq!(rows, codes);
}

#[test]
fn every_limit_has_its_figure() {
    let limits = [
        ("Bytes in an upload", MAX_IMAGE),
        ("Sections", MAX_SECTIONS),
        ("Symbols", MAX_SYMBOLS),
        ("Imports", MAX_LINKAGE),
        ("Parameters", MAX_REGISTERED),
        ("Entries", MAX_ENTRIES),
        ("Bytes in one name", MAX_NAME),
        ("Bytes in all names", MAX_ALL_NAMES),
        ("Bytes in a debug section", MAX_DEBUG_SECTION),
        ("Bytes in `.debug_abbrev`", MAX_ABBREVIATIONS),
        ("Times its own size", MAX_DEBUG_RATIO),
        ("Passes over", MAX_DEBUG_PASSES),
        ("Bytes of parameters", MAX_PARAMS),
        ("Names in `import_kallsyms`", MAX_UNEXPORTED),
    ];
    for (what, limit) in limits {
        let row = PAGE
            .lines()
            .find(|line| line.starts_with(&format!("| {what}")));
        let row = row.expect(what).replace(',', "");
        assert!(row.contains(&format!("| {limit} |")), "{row}");
    }
}
