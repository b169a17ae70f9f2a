// SPDX-License-Identifier: GPL-2.0

//! The gzip container (RFC 1952). The kernel's zlib takes only the deflate data inside it.

use crate::base::prelude::*;

/// What a member begins with, its compression method included.
pub const MAGIC: &[u8] = &[0x1f, 0x8b, 8];

const HEADER_CRC: u8 = 1 << 1;
const EXTRA: u8 = 1 << 2;
const NAME: u8 = 1 << 3;
const COMMENT: u8 = 1 << 4;
/// These may announce fields that a reader does not know of, and so cannot skip.
const RESERVED: u8 = !0 << 5;

/// What follows the header of the member that `bytes` begin with.
pub fn after_header(bytes: &[u8]) -> Result<&[u8]> {
    ensure!(
        bytes
            .get(MAGIC.len())
            .is_none_or(|flags| flags & RESERVED == 0),
        BAD_COMPRESSION,
        "the gzip header has a reserved flag set"
    );
    skip_header(bytes).ok_or_else(|| fault!(BAD_COMPRESSION, "the gzip header is cut short"))
}

fn skip_header(bytes: &[u8]) -> Option<&[u8]> {
    let (&[_, _, _, flags, ..], mut rest) = bytes.split_first_chunk::<10>()?;
    if flags & EXTRA != 0 {
        let (len, extra) = rest.split_first_chunk()?;
        rest = extra.get(usize::from(u16::from_le_bytes(*len))..)?;
    }
    for text in [NAME, COMMENT] {
        if flags & text != 0 {
            rest = rest.get(rest.iter().position(|&byte| byte == 0)? + 1..)?;
        }
    }
    rest.get(if flags & HEADER_CRC != 0 { 2 } else { 0 }..)
}

/// What follows the trailer that `bytes` begin with, if it fits data of this `crc` and `len`.
pub fn after_trailer(bytes: &[u8], crc: u32, len: usize) -> Result<&[u8]> {
    // The length is kept modulo 2^32.
    let expected = [crc.to_le_bytes(), (len as u32).to_le_bytes()];
    let rest = bytes.strip_prefix(expected.as_flattened());
    rest.ok_or_else(|| {
        fault!(
            BAD_COMPRESSION,
            "the gzip data does not match its checksum and length"
        )
    })
}
