// SPDX-License-Identifier: GPL-2.0

//! Unpacking xz, gzip and zstd.

use crate::base::prelude::*;
use crate::kernel::sys::decompress::{crc32, sha256, Decoder, Inflate, SizedFrame, Zstd};
use crate::kernel::sys::pages::{Contents, Pages};
use crate::kernel::sys::task::{checkpoint, should_stop};
use crate::kernel::{sys::workqueue, Kernel};
use crate::unpack::xz::{self, Check};
use crate::unpack::{crc64, gzip, members, zstd, Compression, Format};
use core::cmp::Reverse;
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
        Compression::Gzip => into_pages(compression, input, gzip_member),
        Compression::Zstd => unpack_zstd(input),
    }
}

/// Unpacks the [`members`] of `input` into pages, as they come.
fn into_pages<'a>(
    compression: Compression,
    input: &'a [u8],
    mut member: impl FnMut(&'a [u8], &mut Pages) -> Result<&'a [u8]>,
) -> Result<(Contents, &'a [u8])> {
    let mut output = Pages::default();
    let (size, rest) = members(compression, input, |input| {
        member(input, &mut output).map(|rest| (output.len(), rest))
    })?;
    output.truncate(size);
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

/// Kbuild writes one frame that states its size. A pipe or a parallel compressor does not.
fn unpack_zstd(input: &[u8]) -> Result<(Contents, &[u8])> {
    const ZSTD: Option<Format> = Some(Format::Packed(Compression::Zstd));
    if let Some(frame) = SizedFrame::of(input).filter(|frame| Format::of(frame.rest) != ZSTD) {
        return Ok((frame.unpack()?, frame.rest));
    }
    let mut decoder = None;
    into_pages(Compression::Zstd, input, |input, output| {
        zstd_frame(&mut decoder, input, output)
    })
}

fn zstd_frame<'a>(
    decoder: &mut Option<Zstd>,
    input: &'a [u8],
    output: &mut Pages,
) -> Result<&'a [u8]> {
    let beginning = zstd::Beginning::of(input);
    let zstd = Zstd::for_frame(beginning.bytes(), decoder.take())?;
    let zstd = decoder.insert(zstd);
    let changed = beginning.bytes().get(..zstd::Beginning::CHANGED);
    let progress = changed.and_then(|changed| zstd.step(changed, &mut []));
    let rest = progress.and_then(|progress| input.get(progress.read..));
    let rest = rest.ok_or_else(|| damaged("zstd"))?;
    drain(zstd, "zstd", rest, output, |_| ())
}

fn damaged(format: &str) -> Fault {
    fault!(BAD_COMPRESSION, "the {format} data is damaged or cut short")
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
            let progress = progress.ok_or_else(|| damaged(format))?;
            observe(room.get(..progress.written).unwrap_or_default());
            input = input.get(progress.read..).unwrap_or_default();
            is_done = progress.is_done;
            Ok(progress.written)
        })?;
    }
    Ok(input)
}

/// Unpacks the streams that follow each other, under the rule of [`members`].
fn unpack_xz<'a>(kernel: &Kernel, input: &'a [u8]) -> Result<(Contents, &'a [u8])> {
    let (mut streams, mut size, mut blocks) = (Buffer::new(), 0, 0);
    let (size, rest) = members(Compression::Xz, input, |input| {
        ensure!(
            blocks < xz::MAX_BLOCKS,
            BAD_COMPRESSION,
            "the xz data has too many blocks"
        );
        let stream = xz::Stream::parse(input, |bytes| crc32(0, bytes))?;
        blocks += stream.blocks.len().max(1);
        size += stream.size;
        let rest = stream.rest;
        streams.push(stream).map(|()| (size, rest))
    })?;
    let mut contents = Contents::zeroed(size)?;
    let Some((failed, fault)) = unpack_blocks(kernel, &streams, &mut contents)? else {
        return Ok((contents, rest));
    };
    let intact = streams.get(..failed).unwrap_or_default();
    let last = intact
        .last()
        .filter(|_| fault.errno() == Errno::EINVAL)
        .ok_or(fault)?;
    contents.truncate(intact.iter().map(|stream| stream.size).sum());
    Ok((contents, last.rest))
}

/// Unpacks all blocks side by side. Returns the first stream that fails, if one does, and why.
fn unpack_blocks(
    kernel: &Kernel,
    streams: &[xz::Stream<'_>],
    mut room: &mut [u8],
) -> Result<Option<(usize, Fault)>> {
    let mut jobs = Buffer::new();
    for (number, stream) in streams.iter().enumerate() {
        for block in stream.blocks.iter() {
            let output;
            (output, room) = room.split_at_mut_checked(block.size).unwrap_or_default();
            jobs.push(Job {
                stream: number,
                check: stream.check,
                block,
                output,
                fault: None,
            })?;
        }
    }

    // Only the caller can be killed, so it tells the workers.
    let is_killed = AtomicBool::new(false);
    let is_killed = || is_killed.fetch_or(should_stop(), Ordering::Relaxed);
    let checkpoint = || Fault::if_killed(is_killed());
    // The slowest first, so that no CPU is left with a long one at the end.
    let costs = jobs.iter().map(|job| Reverse(job.block.data.len()));
    let mut order = Buffer::collect(costs.zip(0_usize..))?;
    sort(&mut order)?;
    let mut waiting = Buffer::collect(jobs.iter_mut().map(Some))?;
    let queue = order
        .iter()
        .filter_map(|&(_, at)| waiting.get_mut(at)?.take());
    workqueue::on_all_cpus(&mut Buffer::collect(queue)?, |job| {
        let unpacked = kernel.unpack_block(job.block, job.output, checkpoint);
        job.fault = unpacked
            .and_then(|()| verify(job.check, job.block.check, job.output))
            .err();
    })?;
    drop(waiting);
    Ok(jobs
        .iter_mut()
        .find_map(|job| Some((job.stream, job.fault.take()?))))
}

struct Job<'j> {
    stream: usize,
    check: Check,
    block: &'j xz::Block<'j>,
    output: &'j mut [u8],
    fault: Option<Fault>,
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
