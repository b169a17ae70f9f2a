// SPDX-License-Identifier: GPL-2.0

//! The kernel's decoders and checksums.

mod inflate;
mod lzma2;
mod zstd;

pub(crate) use inflate::Inflate;
pub(crate) use zstd::{SizedFrame, Zstd};

use crate::base::fault::Result;
use crate::kernel::bindings;
use crate::link::types::dwarf::Compression;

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

/// Decodes the `input` of a compressed section, and returns whether that has filled `output`.
pub(crate) fn debug_section(format: Compression, input: &[u8], output: &mut [u8]) -> Result<bool> {
    /// The most that is read or written between two chances for other work to run.
    const PIECE: usize = 1 << 20;
    const ZLIB_HEADER: usize = 2;
    let (decoder, mut read): (&mut dyn Decoder, _) = match format {
        Compression::Zlib => (&mut Inflate::new()?, ZLIB_HEADER),
        Compression::Zstd => (&mut Zstd::for_frame(input, None)?, 0),
    };
    let mut written = 0;
    while written < output.len() {
        super::task::checkpoint()?;
        let from = input.get(read..input.len().min(read + PIECE));
        let to = output
            .get_mut(written..)
            .and_then(|rest| rest.chunks_mut(PIECE).next());
        match from.zip(to).and_then(|(from, to)| decoder.step(from, to)) {
            Some(step) if step.read + step.written > 0 => {
                (read, written) = (read + step.read, written + step.written);
            }
            _ => return Ok(false),
        }
    }
    Ok(true)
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
