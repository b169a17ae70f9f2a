// SPDX-License-Identifier: GPL-2.0

//! Finding names, and showing them.

use rsloader_link::base::text::{Escaped, SymbolName, Text};
use rsloader_link::names::{NameIndex, Nearest};

const MANGLED: [&str; 6] = [
    "_RNvNtCsb5MLIFMWygY_6kernel5print11call_printk",
    "_RNvXs1_NtCsb5MLIFMWygY_6kernel5errorNtB5_5ErrorNtNtCs1234_4core3fmt5Debug3fmt",
    "_RNvMNtCs1234_4core3stre9from_utf8",
    "_RNCNvCs1_4mine3runs_0",
    "_RNvXCs1_4mineRSTOhAtj10_EINtB2_4FromQL_eE4fromB2_",
    "_RNvYINtCs1_4mine3BoxTlEKj2a_ENtB5_4Drop4drop",
];

fn shown(name: &[u8]) -> String {
    SymbolName(name).to_string()
}

#[test]
fn rust_names_read_as_rustc_shows_them() {
    assert_eq!(shown(MANGLED[0].as_bytes()), "kernel::print::call_printk");
    for name in MANGLED {
        let expected = format!("{:#}", rustc_demangle::try_demangle(name).expect(name));
        assert_eq!(shown(name.as_bytes()), expected);
    }
}

#[test]
fn other_names_are_shown_as_they_are() {
    let deep = format!("_R{}C1a{}", "Nv".repeat(1000), "1a".repeat(1000));
    for name in [
        "printk",
        "_R",
        "_RNvC3a-b1c",
        "_RB_",
        "_RNvC9a",
        "_RNvC1a1b.cold",
        &deep,
    ] {
        assert_eq!(shown(name.as_bytes()), name);
    }
}

#[test]
fn damaged_rust_names_stay_short_and_plain() {
    let mut rng = fastrand::Rng::with_seed(1);
    for name in MANGLED.iter().cycle().take(50_000) {
        let mut name = name.as_bytes().to_vec();
        for _ in 0..rng.usize(1..4) {
            let (from, to) = (rng.usize(..name.len()), rng.usize(..name.len()));
            name[to] = if rng.bool() { name[from] } else { rng.u8(..) };
        }
        let text = shown(&name);
        assert!(text.len() < 1 << 15 && text.bytes().all(|byte| matches!(byte, b' '..=b'~')));
    }
}

#[test]
fn bytes_that_could_act_are_escaped() {
    assert_eq!(
        Escaped(b"a\n\x1b\\\xff~").to_string(),
        r"a\x0a\x1b\x5c\xff~"
    );
}

#[test]
fn long_text_says_that_it_is_cut() {
    let text = Text::new(format_args!("{}", Escaped(&[b'a'; 10_000]))).to_string();
    assert!(text.len() < 9000 && text.ends_with("a... (cut short)"));
}

#[test]
fn an_index_finds_every_name() {
    let names: Vec<_> = (0..5000).map(|number| format!("name{number}")).collect();
    let entries = || names.iter().map(String::as_bytes).zip(0..);
    let index = NameIndex::new(names.len(), entries()).unwrap();
    assert!(entries().all(|(name, number)| index.candidates(name).any(|found| found == number)));
}

#[test]
fn only_a_near_name_is_suggested() {
    let nearest = |wanted: &'static str| {
        let mut nearest = Nearest::new(wanted.as_bytes());
        for name in ["mount", "count", "counter", "kmalloc"] {
            nearest.offer(name.as_bytes());
        }
        nearest.best()
    };
    assert_eq!(nearest("cuont"), Some(&b"count"[..]));
    assert_eq!(nearest("counte"), Some(&b"count"[..]));
    assert_eq!(nearest("printk"), None);
}
