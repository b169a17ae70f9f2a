// SPDX-License-Identifier: GPL-2.0

//! The kernel's decoders and checksums.

mod inflate;
mod lzma2;
mod zstd;

pub(crate) use inflate::Inflate;
pub(crate) use zstd::{SizedFrame, Zstd};

use crate::kernel::bindings;

/// How far one call of a decoder got.
pub(crate) struct Progress {
    /// The bytes of input that it took.
    pub(crate) read: usize,
    /// The bytes of output that it gave.
    pub(crate) written: usize,
    /// Whether that was the end of the compressed data.
    pub(crate) is_done: bool,
}

/// A decoder that works piece by piece.
pub(crate) trait Decoder {
    /// Decodes some of `input` into `output`, unless the data is damaged.
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Option<Progress>;
}

/// Continues the CRC-32 `crc`, which starts as 0, over `bytes`.
pub(crate) fn crc32(crc: u32, bytes: &[u8]) -> u32 {
    // SAFETY: It only reads the bytes.
    !unsafe { bindings::crc32_le(!crc, bytes.as_ptr().cast(), bytes.len()) }
}

/// The SHA-256 of `bytes`.
pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    let mut digest = [0; 32];
    // SAFETY: It reads the bytes, and writes a digest of this size.
    unsafe { bindings::sha256(bytes.as_ptr(), bytes.len(), digest.as_mut_ptr()) };
    digest
}
