// SPDX-License-Identifier: GPL-2.0

//! Telling the items of a byte stream apart, and the containers of compressed ones.

#![forbid(unsafe_code)]

mod crc64;
pub mod gzip;
pub mod xz;
pub mod zstd;

pub use crc64::crc64;

use crate::base::prelude::*;
use crate::link::elf::format::MAGIC;
use crate::link::elf::Elf;
use crate::link::signature;

/// How a file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// xz.
    Xz,
    /// gzip.
    Gzip,
    /// Zstandard.
    Zstd,
}

/// What an item of a stream is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// An object, with its signature if it has one.
    Elf,
    /// Compressed objects.
    Packed(Compression),
    /// A line of parameters for the next object.
    Params,
}

const PARAMS: &[u8] = b"params:";
/// Editors on Windows put this before a line of text.
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

impl Format {
    /// So many bytes are enough to tell any format.
    pub const PREFIX_LEN: usize = BYTE_ORDER_MARK.len() + PARAMS.len();

    /// The format of the item that `bytes` begin with.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            _ if bytes.starts_with(&MAGIC) => Some(Self::Elf),
            _ if bytes.starts_with(xz::MAGIC) => Some(Self::Packed(Compression::Xz)),
            _ if bytes.starts_with(gzip::MAGIC) => Some(Self::Packed(Compression::Gzip)),
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Some(Self::Packed(Compression::Zstd))
            }
            _ => after_params(bytes).map(|_| Self::Params),
        }
    }

    /// The fault of `bytes` that begin with no known format.
    pub fn unknown(bytes: &[u8]) -> Fault {
        let start = bytes.get(..64).unwrap_or(bytes);
        let start = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start);
        let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        if start.is_empty() || !start.iter().all(is_text) {
            let start = Escaped(bytes.get(..8).unwrap_or(bytes));
            return fault!(
                NOT_ELF,
                "the file begins with \"{start}\", not with ELF's magic number"
            );
        }
        let line = start.trim_ascii_start().split(|&byte| byte == b'\n').next();
        let line = Escaped(line.unwrap_or(start).trim_ascii_end());
        fault!(NOT_ELF, "the file is text, and begins with \"{line}\"")
    }
}

fn after_params(bytes: &[u8]) -> Option<&[u8]> {
    let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    text.strip_prefix(PARAMS)
}

/// The parameters in the [`Format::Params`] item that `bytes` begin with, and what follows it.
pub fn split_params(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    let text = after_params(bytes).unwrap_or_default();
    let end = text
        .iter()
        .take(MAX_PARAMS + 1)
        .position(|&byte| matches!(byte, b'\n' | 0));
    match end.and_then(|end| text.split_at_checked(end)) {
        Some((line, [b'\n', rest @ ..])) => {
            let rest = rest.trim_ascii_start();
            ensure!(
                matches!(Format::of(rest), Some(Format::Elf | Format::Packed(_))),
                BAD_REQUEST,
                "no object follows the params: line"
            );
            Ok((line.trim_ascii(), rest))
        }
        _ => Err(fault!(
            BAD_REQUEST,
            "the params: line does not end with a line break within the limit of {MAX_PARAMS} bytes"
        )),
    }
}

/// The object that `bytes` begin with, signature included, and the items that follow it.
///
/// What cannot be split is left whole: the gates judge it first, and then the parser says what is
/// wrong with it, in the order in which the stock loader would.
pub fn split_object(bytes: &[u8]) -> (&[u8], &[u8]) {
    let split = Elf::parse(bytes).ok().and_then(|elf| {
        let signatures = signature::appended_len(bytes.get(elf.extent()..)?);
        bytes.split_at_checked(elf.extent() + signatures)
    });
    split
        .filter(|(_, rest)| Format::of(rest).is_some())
        .unwrap_or((bytes, &[]))
}

/// Has `member` unpack each stream, member or frame at the start of `input`, since parallel
/// compressors split one file into many. It returns the size of all output so far, and the rest of
/// the input; and so does this, for the last that is intact.
///
/// A later one that is damaged is left in the input: it may be another object's, whose turn comes
/// after that of those before it.
pub fn members<'a>(
    compression: Compression,
    input: &'a [u8],
    mut member: impl FnMut(&'a [u8]) -> Result<(usize, &'a [u8])>,
) -> Result<(usize, &'a [u8])> {
    let (mut size, mut rest) = (0, input);
    while Format::of(rest) == Some(Format::Packed(compression)) {
        match member(rest) {
            Ok(after) => (size, rest) = after,
            Err(fault) if size == 0 || fault.errno() != Errno::EINVAL => return Err(fault),
            Err(_) => break,
        }
    }
    Ok((size, rest))
}

/// Checks `rest`, which follows compressed data. Only in a stream may that be another item.
pub fn check_after_packed(rest: &[u8], in_stream: bool) -> Result {
    ensure!(
        signature::appended_len(rest) == 0,
        SIGNED_AFTER_COMPRESSING,
        "a signature follows the compressed data, where the kernel does not look for one"
    );
    ensure!(
        rest.is_empty() || in_stream && Format::of(rest).is_some(),
        TRAILING_BYTES,
        "{} bytes follow the compressed data",
        rest.len()
    );
    Ok(())
}
