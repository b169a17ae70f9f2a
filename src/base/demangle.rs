// SPDX-License-Identifier: GPL-2.0

//! Rust's v0 symbol names, as RFC 2603 defines them, without their crates' hashes.
//!
//! It knows what exports are made of. Function pointers, trait objects, constants other than whole
//! numbers, and names that are not ASCII are left mangled.

use core::fmt::{self, Write};

/// The deepest nesting that is followed. Each level is a frame of the kernel's stack.
const MAX_DEPTH: u8 = 24;
/// The most steps and bytes for one name. References back to earlier parts can multiply it.
const MAX_WORK: usize = 2048;

/// The basic types, by their letters from `a` on.
const BASIC: [&str; 26] = [
    "i8", "bool", "char", "f64", "str", "f32", "", "u8", "isize", "usize", "", "i32", "u32",
    "i128", "u128", "_", "", "", "i16", "u16", "()", "...", "", "i64", "u64", "!",
];

/// Writes the path that `symbol` stands for. If it is not understood, nothing is written.
pub(crate) fn demangle(symbol: &[u8], out: &mut dyn Write) -> Option<fmt::Result> {
    let name = symbol.strip_prefix(b"_R")?;
    Printer::print(name, None)?;
    Some(Printer::print(name, Some(out)).ok_or(fmt::Error))
}

struct Printer<'a, 'o> {
    name: &'a [u8],
    at: usize,
    out: Option<&'o mut dyn Write>,
    depth: u8,
    work: usize,
}

/// Reads and prints one production of the grammar.
type Step<'a, 'o> = fn(&mut Printer<'a, 'o>) -> Option<()>;

impl<'a, 'o> Printer<'a, 'o> {
    fn print(name: &'a [u8], out: Option<&'o mut dyn Write>) -> Option<()> {
        let mut printer = Self {
            name,
            at: 0,
            out,
            depth: 0,
            work: 0,
        };
        printer.path()?;
        // The crate that instantiated a generic item.
        if printer.at < name.len() {
            printer.skip_path()?;
        }
        (printer.at == name.len()).then_some(())
    }

    fn put(&mut self, text: impl fmt::Display) -> Option<()> {
        let out = self.out.as_mut();
        out.map_or(Ok(()), |out| write!(out, "{text}")).ok()
    }

    fn spend(&mut self, work: usize) -> Option<()> {
        self.work += work;
        (self.work <= MAX_WORK).then_some(())
    }

    fn next(&mut self) -> Option<u8> {
        self.spend(1)?;
        self.at += 1;
        self.name.get(self.at - 1).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let is_there = self.name.get(self.at) == Some(&byte);
        self.at += usize::from(is_there);
        is_there
    }

    /// A number in base 62 that ends in `_`, and counts from 1 if it has digits.
    fn number(&mut self) -> Option<u64> {
        let mut number: Option<u64> = None;
        loop {
            let digit = match self.next()? {
                b'_' => return number.map_or(Some(0), |number| number.checked_add(1)),
                digit @ b'0'..=b'9' => digit - b'0',
                digit @ b'a'..=b'z' => digit - b'a' + 10,
                digit @ b'A'..=b'Z' => digit - b'A' + 36,
                _ => return None,
            };
            number = Some(
                number
                    .unwrap_or(0)
                    .checked_mul(62)?
                    .checked_add(digit.into())?,
            );
        }
    }

    fn disambiguator(&mut self) -> Option<u64> {
        if self.eat(b's') {
            return self.number()?.checked_add(1);
        }
        Some(0)
    }

    fn identifier(&mut self) -> Option<&'a str> {
        let mut len = (char::from(self.next()?).to_digit(10)?) as usize;
        while let (1..=MAX_WORK, Some(digit @ b'0'..=b'9')) = (len, self.name.get(self.at)) {
            len = len * 10 + usize::from(digit - b'0');
            self.at += 1;
        }
        self.eat(b'_');
        self.spend(len)?;
        let text = self.name.get(self.at..)?.get(..len)?;
        self.at += len;
        let is_plain = text.iter().all(|&b| b.is_ascii_alphanumeric() || b == b'_');
        core::str::from_utf8(text).ok().filter(|_| is_plain)
    }

    fn nested(&mut self, step: Step<'a, 'o>) -> Option<()> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then(|| step(self))??;
        self.depth -= 1;
        Some(())
    }

    /// Takes `step` again at an earlier place.
    fn back(&mut self, step: Step<'a, 'o>) -> Option<()> {
        let earlier = usize::try_from(self.number()?)
            .ok()
            .filter(|&at| at < self.at)?;
        let resume = core::mem::replace(&mut self.at, earlier);
        self.nested(step)?;
        self.at = resume;
        Some(())
    }

    /// Takes `step` until the end of a list, and returns how often.
    fn list(&mut self, step: Step<'a, 'o>) -> Option<usize> {
        let mut count = 0;
        while !self.eat(b'E') {
            self.put(if count > 0 { ", " } else { "" })?;
            self.nested(step)?;
            count += 1;
        }
        Some(count)
    }

    fn skip_path(&mut self) -> Option<()> {
        let out = self.out.take();
        self.nested(Self::path)?;
        self.out = out;
        Some(())
    }

    fn path(&mut self) -> Option<()> {
        match self.next()? {
            b'C' => {
                self.disambiguator()?;
                let name = self.identifier()?;
                self.put(name)
            }
            b'N' => {
                let namespace = self.next()?;
                self.nested(Self::path)?;
                self.item(namespace)
            }
            kind @ (b'M' | b'X' | b'Y') => {
                if kind != b'Y' {
                    self.disambiguator()?;
                    self.skip_path()?;
                }
                self.put("<")?;
                self.nested(Self::kind)?;
                if kind != b'M' {
                    self.put(" as ")?;
                    self.nested(Self::path)?;
                }
                self.put(">")
            }
            b'I' => {
                self.nested(Self::path)?;
                self.put("<")?;
                self.list(Self::argument)?;
                self.put(">")
            }
            b'B' => self.back(Self::path),
            _ => None,
        }
    }

    // Not inlined, so that the recursion has no formatting arguments in its frames.
    #[inline(never)]
    fn item(&mut self, namespace: u8) -> Option<()> {
        let (number, name) = (self.disambiguator()?, self.identifier()?);
        match (namespace, name) {
            (b'C', "") => self.put(format_args!("::{{closure#{number}}}")),
            (b'a'..=b'z', "") => Some(()),
            (b'a'..=b'z', _) => self.put(format_args!("::{name}")),
            _ => None,
        }
    }

    fn argument(&mut self) -> Option<()> {
        if self.eat(b'L') {
            self.number()?;
            self.put("'_")
        } else if self.eat(b'K') {
            self.constant()
        } else {
            self.kind()
        }
    }

    fn constant(&mut self) -> Option<()> {
        match self.next()? {
            b'p' => self.put("_"),
            b'B' => self.back(Self::constant),
            b'h' | b'j' | b'm' | b't' | b'y' => {
                let mut value: u64 = 0;
                while !self.eat(b'_') {
                    let digit = char::from(self.next()?).to_digit(16)?;
                    value = value.checked_mul(16)? | u64::from(digit);
                }
                self.put(value)
            }
            _ => None,
        }
    }

    /// A type.
    fn kind(&mut self) -> Option<()> {
        let letter = self.next()?;
        let (before, after) = match letter {
            b'a'..=b'z' => {
                let name = BASIC.get(usize::from(letter - b'a'));
                return self.put(name.filter(|name| !name.is_empty())?);
            }
            b'T' => {
                self.put("(")?;
                let count = self.list(Self::kind)?;
                return self.put(if count == 1 { ",)" } else { ")" });
            }
            b'B' => return self.back(Self::kind),
            b'R' => ("&", ""),
            b'Q' => ("&mut ", ""),
            b'P' => ("*const ", ""),
            b'O' => ("*mut ", ""),
            b'S' | b'A' => ("[", "]"),
            _ => {
                self.at -= 1;
                return self.path();
            }
        };
        if matches!(letter, b'R' | b'Q') && self.eat(b'L') {
            self.number()?;
        }
        self.put(before)?;
        self.nested(Self::kind)?;
        if letter == b'A' {
            self.put("; ")?;
            self.constant()?;
        }
        self.put(after)
    }
}
