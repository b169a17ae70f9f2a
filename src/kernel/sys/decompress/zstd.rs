// SPDX-License-Identifier: GPL-2.0

//! The decoders for Zstandard.

use super::{Decoder, Progress};
use crate::base::prelude::*;
use crate::kernel::bindings;
use crate::kernel::sys::pages::Contents;
use core::ptr::NonNull;

/// The most that is unpacked in one call, which nothing can interrupt.
const MAX_AT_ONCE: usize = 64 << 20;

/// A whole frame that states its size. It needs no window, since its output serves as one.
pub(crate) struct SizedFrame<'a> {
    bytes: &'a [u8],
    size: usize,
    /// The input that follows it.
    pub(crate) rest: &'a [u8],
}

impl<'a> SizedFrame<'a> {
    /// The frame that `input` begins with, if it is such a one and is not too large.
    pub(crate) fn of(input: &'a [u8]) -> Option<Self> {
        let header = header_of(input).filter(|header| header.frameType == bindings::ZSTD_frame)?;
        // A frame that does not state its size has the largest number there.
        let size = usize::try_from(header.frameContentSize).ok()?;
        (size <= MAX_AT_ONCE).then_some(())?;
        let most = input.len().min(MAX_AT_ONCE);
        // SAFETY: It reads no more than so many bytes of the input.
        let len = unsafe { bindings::zstd_find_frame_compressed_size(input.as_ptr().cast(), most) };
        // An error is a number larger than any length.
        let (bytes, rest) = input.split_at_checked(len)?;
        Some(Self { bytes, size, rest })
    }

    /// Its contents.
    pub(crate) fn unpack(&self) -> Result<Contents> {
        let mut output = Contents::zeroed(self.size)?;
        // SAFETY: It returns a constant.
        let mut workspace = Contents::zeroed(unsafe { bindings::zstd_dctx_workspace_bound() })?;
        // SAFETY: The workspace is aligned to a page, and all three buffers have these sizes.
        let written = unsafe {
            let decoder = bindings::zstd_init_dctx(workspace.as_mut_ptr().cast(), workspace.len());
            (!decoder.is_null()).then(|| {
                let (to, from) = (output.as_mut_ptr().cast(), self.bytes.as_ptr().cast());
                bindings::zstd_decompress_dctx(decoder, to, self.size, from, self.bytes.len())
            })
        };
        ensure!(
            written == Some(self.size),
            BAD_COMPRESSION,
            "the zstd data is damaged"
        );
        Ok(output)
    }
}

fn header_of(input: &[u8]) -> Option<bindings::zstd_frame_header> {
    // SAFETY: The struct is integers, for which all zeroes is valid. The call reads the input and
    // writes the header.
    unsafe {
        let mut header = core::mem::zeroed();
        let lacking =
            bindings::zstd_get_frame_header(&mut header, input.as_ptr().cast(), input.len());
        (lacking == 0).then_some(header)
    }
}

/// A decoder for any frame, piece by piece.
///
/// # Invariants
///
/// `stream` is initialised inside `_workspace`, which is large enough for this `window`.
pub(crate) struct Zstd {
    stream: NonNull<bindings::zstd_dstream>,
    window: usize,
    _workspace: Contents,
}

impl Zstd {
    /// A decoder for the frame that `input` begins with: the `previous` one, if that will do.
    pub(crate) fn for_frame(input: &[u8], previous: Option<Self>) -> Result<Self> {
        let header = header_of(input).ok_or_else(|| {
            fault!(
                BAD_COMPRESSION,
                "a zstd frame's header is damaged or cut short"
            )
        })?;
        // The decoder never takes a window to be smaller than this.
        let window = (header.windowSize as usize).max(1 << 10);
        ensure!(
            window <= MAX_IMAGE,
            TOO_LARGE,
            "a zstd frame has a window of {window} bytes; the limit is {MAX_IMAGE}"
        );
        if let Some(previous) = previous.filter(|previous| previous.window >= window) {
            return Ok(previous);
        }
        // SAFETY: It only computes a size.
        let size = unsafe { bindings::zstd_dstream_workspace_bound(window) };
        let mut workspace = Contents::zeroed(size)?;
        // SAFETY: The workspace is aligned to a page, has that size, and does not move.
        let stream = unsafe {
            bindings::zstd_init_dstream(window, workspace.as_mut_ptr().cast(), workspace.len())
        };
        Ok(Self {
            stream: NonNull::new(stream)
                .ok_or_else(|| fault!(BAD_COMPRESSION, "zstd does not start"))?,
            window,
            _workspace: workspace,
        })
    }
}

impl Decoder for Zstd {
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Option<Progress> {
        let mut from = bindings::zstd_in_buffer {
            src: input.as_ptr().cast(),
            size: input.len(),
            pos: 0,
        };
        let mut to = bindings::zstd_out_buffer {
            dst: output.as_mut_ptr().cast(),
            size: output.len(),
            pos: 0,
        };
        // SAFETY: The stream is initialised, and it uses the two buffers during this call alone.
        let (hint, failed) = unsafe {
            let hint = bindings::zstd_decompress_stream(self.stream.as_ptr(), &mut to, &mut from);
            (hint, bindings::zstd_is_error(hint) != 0)
        };
        (!failed).then_some(Progress {
            read: from.pos,
            written: to.pos,
            is_done: hint == 0,
        })
    }
}
