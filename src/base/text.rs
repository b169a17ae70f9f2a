// SPDX-License-Identifier: GPL-2.0

//! Text for people. Whatever comes from a file is shown through [`Escaped`] or [`SymbolName`].

use crate::base::buffer::Buffer;
use crate::base::demangle::demangle;
use core::fmt::{self, Display, Write};

/// Bytes from a file, shown so that they cannot act on a terminal or forge a line of a log.
#[derive(Clone, Copy)]
pub struct Escaped<'a>(pub &'a [u8]);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'\\' => f.write_char(char::from(byte)),
            _ => write!(f, "\\x{byte:02x}"),
        })
    }
}

/// The name of a symbol, as its author wrote it.
#[derive(Clone, Copy)]
pub struct SymbolName<'a>(pub &'a [u8]);

impl Display for SymbolName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        demangle(self.0, f).unwrap_or_else(|| Escaped(self.0).fmt(f))
    }
}

/// Items with commas between them.
pub struct List<I>(pub I);

impl<I: Iterator<Item: Display> + Clone> Display for List<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        self.0
            .clone()
            .try_for_each(|item| write!(f, "{}{item}", core::mem::replace(&mut separator, ", ")))
    }
}

/// Whatever a closure writes, as a value to format.
pub struct Written<F>(F);

/// Makes a [`Written`].
pub fn written<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result>(write: F) -> Written<F> {
    Written(write)
}

impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> Display for Written<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.0)(f)
    }
}

/// A formatted sentence of bounded length. Making one cannot fail: it is cut short instead.
#[derive(Default)]
pub struct Text {
    bytes: Buffer<u8>,
    is_cut: bool,
}

impl Text {
    /// The most bytes that are kept: room for a few hundred symbol names.
    const LIMIT: usize = 8192;

    /// Formats `arguments`.
    pub fn new(arguments: fmt::Arguments<'_>) -> Self {
        let mut text = Self::default();
        text.is_cut = text.write_fmt(arguments).is_err();
        text
    }

    /// Whether there is nothing to show.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }
}

impl Write for Text {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        if self.bytes.len() + piece.len() > Self::LIMIT {
            return Err(fmt::Error);
        }
        self.bytes.write_str(piece)
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(core::str::from_utf8(&self.bytes).unwrap_or_default())?;
        f.write_str(if self.is_cut { "... (cut short)" } else { "" })
    }
}

/// The bytes before the first NUL, or all of them.
#[inline]
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    const ONES: u64 = u64::MAX / 0xff;
    let mut len = 0;
    // A word at a time: the lowest bit that this leaves is in the word's first zero byte.
    while let Some(word) = bytes.get(len..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*word);
        let zeroes = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if zeroes != 0 {
            let len = len + zeroes.trailing_zeros() as usize / 8;
            return bytes.get(..len).unwrap_or(bytes);
        }
        len += size_of::<u64>();
    }
    while bytes.get(len).is_some_and(|&byte| byte != 0) {
        len += 1;
    }
    bytes.get(..len).unwrap_or(bytes)
}
