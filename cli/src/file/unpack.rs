// SPDX-License-Identifier: GPL-2.0

//! Decompression, which the kernel does with its own decoders.

use crate::verdict::fault;
use rsloader_link::Result;
use rsloader_link::base::limits::MAX_IMAGE;
use rsloader_link::unpack::{Compression, Format, check_after_packed, gzip, members, xz};
use std::io::{self, Read};

/// The contents of a file, whether it is compressed or not.
pub fn unpack(bytes: Vec<u8>) -> Result<Vec<u8>> {
    let Some(Format::Packed(compression)) = Format::of(&bytes) else {
        return Ok(bytes);
    };
    let mut unpacked = Vec::new();
    let (_, rest) = members(compression, &bytes, |input| {
        unpack_one(compression, input, &mut unpacked).map(|rest| (unpacked.len(), rest))
    })?;
    check_after_packed(rest, false)?;
    Ok(unpacked)
}

/// Appends the first stream of `bytes` to `unpacked`, and gives what follows it.
fn unpack_one<'a>(
    compression: Compression,
    mut bytes: &'a [u8],
    unpacked: &mut Vec<u8>,
) -> Result<&'a [u8]> {
    match compression {
        Compression::Xz => {
            // The loader's own reading of the container refuses what liblzma alone would take.
            let stream = xz::Stream::parse(bytes, crc32)?;
            append(Ok(liblzma::bufread::XzDecoder::new(bytes)), unpacked)?;
            bytes = stream.rest;
        }
        Compression::Gzip => {
            let start = unpacked.len();
            bytes = gzip::after_header(bytes)?;
            append(
                Ok(flate2::bufread::DeflateDecoder::new(&mut bytes)),
                unpacked,
            )?;
            bytes = gzip::after_trailer(bytes, crc32(&unpacked[start..]), unpacked.len() - start)?;
        }
        Compression::Zstd => {
            let decoder = zstd::Decoder::with_buffer(&mut bytes).and_then(|mut decoder| {
                decoder.window_log_max(MAX_IMAGE.ilog2() + 1)?;
                Ok(decoder.single_frame())
            });
            append(decoder, unpacked)?;
        }
    }
    Ok(bytes)
}

fn append(decoder: io::Result<impl Read>, unpacked: &mut Vec<u8>) -> Result {
    let room = (MAX_IMAGE + 1 - unpacked.len()) as u64;
    match decoder.and_then(|decoder| decoder.take(room).read_to_end(unpacked)) {
        Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
            Err(rsloader_link::Fault::out_of_memory())
        }
        Err(error) => Err(fault!(
            BAD_COMPRESSION,
            "the compressed data is damaged: {error}"
        )),
        Ok(_) if unpacked.len() > MAX_IMAGE => Err(fault!(
            TOO_LARGE,
            "the file unpacks to more than the limit of {MAX_IMAGE} bytes"
        )),
        Ok(_) => Ok(()),
    }
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forms(data: &[u8]) -> [Vec<u8>; 3] {
        let mut gzip = Vec::new();
        let mut encoder = flate2::read::GzEncoder::new(data, Default::default());
        encoder.read_to_end(&mut gzip).unwrap();
        let xz = liblzma::encode_all(data, 0).unwrap();
        [xz, gzip, zstd::encode_all(data, 1).unwrap()]
    }

    fn code(bytes: Vec<u8>) -> &'static str {
        unpack(bytes).unwrap_err().code().name
    }

    #[test]
    fn joins_the_members_of_one_file() {
        for (first, second) in forms(b"one ").into_iter().zip(forms(b"two")) {
            assert_eq!(unpack([first, second].concat()).unwrap(), b"one two");
        }
    }

    #[test]
    fn refuses_what_is_cut_short_or_followed_by_more() {
        for form in forms(b"some data") {
            assert_eq!(code(form[..form.len() - 3].to_vec()), "bad-compression");
            assert_eq!(code([&form[..], b"junk"].concat()), "trailing-bytes");
        }
    }
}
