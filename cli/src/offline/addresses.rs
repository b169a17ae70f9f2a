// SPDX-License-Identifier: GPL-2.0

//! The addresses of a kernel's symbols, from `System.map` or `/proc/kallsyms`.

use crate::output::shown;
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// A line such as `ffffffff81000000 T _text`.
pub struct Entry<'a> {
    address: &'a [u8],
    is_global: bool,
    pub name: &'a [u8],
}

impl Entry<'_> {
    /// `/proc/kallsyms` shows 0 to those who may not know.
    fn address(&self) -> Option<u64> {
        let digits = std::str::from_utf8(self.address).ok()?;
        let digits = digits
            .trim_start_matches('\u{feff}')
            .trim_start_matches("0x");
        u64::from_str_radix(digits, 16).ok().filter(|&at| at != 0)
    }
}

/// The lines of `text` that name a symbol.
pub fn entries(text: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    text.split(|&byte| matches!(byte, b'\n' | b'\r'))
        .filter_map(|line| {
            let mut words = line
                .split(u8::is_ascii_whitespace)
                .filter(|word| !word.is_empty());
            let (address, &[kind], name) = (words.next()?, words.next()?, words.next()?) else {
                return None;
            };
            Some(Entry {
                address,
                is_global: kind.is_ascii_uppercase(),
                name,
            })
        })
}

/// For each name, its address if it is global.
type Symbols = HashMap<Vec<u8>, Option<u64>>;

/// The symbols of a kernel. Its own `System.map` is read only if it is needed.
pub struct Addresses {
    system_map: PathBuf,
    symbols: OnceLock<Symbols>,
}

impl Addresses {
    pub(super) fn new(system_map: PathBuf) -> Self {
        Self {
            system_map,
            symbols: OnceLock::new(),
        }
    }

    /// Takes the symbols from the files at `paths` instead. Later files win.
    pub fn read(&mut self, paths: &[impl AsRef<Path>]) -> Result<()> {
        let mut symbols = Symbols::new();
        for path in paths {
            let text =
                std::fs::read(path).with_context(|| format!("cannot read {}", shown(path)))?;
            ensure!(
                entries(&text).next().is_some(),
                "{} has no line of the form \"ffffffff81000000 T name\"",
                shown(path)
            );
            add(&mut symbols, &text);
        }
        self.symbols = symbols.into();
        Ok(())
    }

    fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| {
            let mut symbols = Symbols::new();
            // Headers come without one.
            add(
                &mut symbols,
                &std::fs::read(&self.system_map).unwrap_or_default(),
            );
            symbols
        })
    }

    /// The address of the global symbol `name`.
    pub fn of(&self, name: &[u8]) -> Option<u64> {
        *self.symbols().get(name)?
    }

    pub(super) fn has(&self, name: &[u8]) -> bool {
        self.symbols().contains_key(name)
    }
}

fn add(symbols: &mut Symbols, text: &[u8]) {
    for entry in entries(text) {
        let known = symbols.entry(entry.name.to_vec()).or_default();
        *known = entry.address().filter(|_| entry.is_global).or(*known);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_global_symbol_with_a_visible_address_has_one() {
        let mut symbols = Symbols::new();
        add(
            &mut symbols,
            b"\xef\xbb\xbf10 T a\r\n20 t a\r30 t b\n0000 T c\n0x40 D d\t[m]\n",
        );
        let found = [b"a", b"b", b"c", b"d"].map(|name| symbols[&name[..]]);
        assert_eq!(found, [Some(0x10), None, None, Some(0x40)]);
    }
}
