// SPDX-License-Identifier: GPL-2.0

//! Unpacking xz, gzip and zstd.

use super::checkpoint;
use crate::kernel::caller::should_stop;
use crate::kernel::contents::{Contents, Pages};
use crate::kernel::unpack::{crc32, sha256, Decoder, Inflate, Zstd};
use crate::kernel::{worker, Kernel};
use crate::link::buffer::Buffer;
use crate::link::fault::{ensure, fault, Errno, Result};
use crate::link::stream::xz::{self, Check};
use crate::link::stream::{crc64, gzip, Compression, Format};
use core::sync::atomic::{AtomicBool, Ordering};

/// The most input for one step of a decoder, which may read without ever writing.
const STEP: usize = 1 << 18;

/// Unpacks the data that `input` begins with. Returns that, and the rest of the input.
pub(crate) fn unpack<'a>(
    kernel: &Kernel,
    compression: Compression,
    input: &'a [u8],
) -> Result<(Contents, &'a [u8])> {
    match compression {
        Compression::Xz => unpack_xz(kernel, input),
        Compression::Gzip => members(compression, input, gzip_member),
        Compression::Zstd => {
            let mut decoder = None;
            members(compression, input, |input, output| {
                let zstd = Zstd::for_frame(input, decoder.take())?;
                drain(decoder.insert(zstd), "zstd", input, output, |_| ())
            })
        }
    }
}

/// Unpacks all the members that follow each other, since parallel compressors split one file into
/// many. A later member that fails is left in the input: it may be another object's, whose turn
/// comes after that of those before it.
fn members<'a>(
    compression: Compression,
    input: &'a [u8],
    mut member: impl FnMut(&'a [u8], &mut Pages) -> Result<&'a [u8]>,
) -> Result<(Contents, &'a [u8])> {
    let (mut output, mut rest) = (Pages::default(), input);
    while Format::of(rest) == Some(Format::Packed(compression)) {
        let len = output.len();
        match member(rest, &mut output) {
            Ok(after) => rest = after,
            Err(fault) if len == 0 || fault.errno() != Errno::EINVAL => return Err(fault),
            Err(_) => {
                output.truncate(len);
                break;
            }
        }
    }
    Ok((output.into_contents()?, rest))
}

fn gzip_member<'a>(input: &'a [u8], output: &mut Pages) -> Result<&'a [u8]> {
    let (start, mut crc) = (output.len(), 0);
    let data = gzip::after_header(input)?;
    let trailer = drain(&mut Inflate::new()?, "gzip", data, output, |bytes| {
        crc = crc32(crc, bytes)
    })?;
    gzip::after_trailer(trailer, crc, output.len() - start)
}

/// Runs `decoder` to the end of its data, shows `observe` what it writes, and returns what follows.
fn drain<'a>(
    decoder: &mut dyn Decoder,
    format: &str,
    mut input: &'a [u8],
    output: &mut Pages,
    mut observe: impl FnMut(&[u8]),
) -> Result<&'a [u8]> {
    let mut is_done = false;
    while !is_done {
        checkpoint()?;
        output.append(|room| {
            let progress = decoder.step(input.get(..STEP).unwrap_or(input), room);
            let progress = progress.filter(|step| step.is_done || step.read + step.written > 0);
            let progress = progress.ok_or_else(|| {
                fault!(BAD_COMPRESSION, "the {format} data is damaged or cut short")
            })?;
            observe(room.get(..progress.written).unwrap_or_default());
            input = input.get(progress.read..).unwrap_or_default();
            is_done = progress.is_done;
            Ok(progress.written)
        })?;
    }
    Ok(input)
}

fn unpack_xz<'a>(kernel: &Kernel, input: &'a [u8]) -> Result<(Contents, &'a [u8])> {
    let stream = xz::Stream::parse(input, |bytes| crc32(0, bytes))?;
    let mut contents = Contents::zeroed(stream.size)?;
    let mut jobs = Buffer::with_capacity(stream.blocks.len())?;
    let mut room = &mut *contents;
    for block in stream.blocks.iter() {
        let output;
        (output, room) = room.split_at_mut_checked(block.size).unwrap_or_default();
        jobs.push((block, output, Ok(())))?;
    }

    // Only the caller can be killed, so it tells the workers.
    let is_killed = AtomicBool::new(false);
    let shared_checkpoint = || {
        let is_killed = is_killed.fetch_or(should_stop(), Ordering::Relaxed);
        ensure!(!is_killed, INTERRUPTED, "the loading process was killed");
        Ok(())
    };
    worker::on_all_cpus(&mut jobs, |(block, output, result)| {
        *result = kernel
            .unpack_block(block, output, shared_checkpoint)
            .and_then(|()| verify(stream.check, block.check, output));
    })?;
    jobs.iter_mut()
        .try_for_each(|(.., result)| core::mem::replace(result, Ok(())))?;
    drop(jobs);
    Ok((contents, stream.rest))
}

fn verify(check: Check, expected: &[u8], data: &[u8]) -> Result {
    let is_intact = match check {
        Check::None => true,
        Check::Crc32 => crc32(0, data).to_le_bytes() == expected,
        Check::Crc64 => crc64(0, data).to_le_bytes() == expected,
        Check::Sha256 => sha256(data) == expected,
    };
    ensure!(
        is_intact,
        BAD_COMPRESSION,
        "the xz data does not match its checksum"
    );
    Ok(())
}
