// SPDX-License-Identifier: GPL-2.0

//! The decoder for Zstandard.

use super::{Decoder, Progress};
use crate::kernel::bindings;
use crate::kernel::contents::Contents;
use crate::link::fault::{ensure, fault, Result};
use crate::link::limits::MAX_IMAGE;
use core::ptr::NonNull;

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
        // SAFETY: The struct is integers, for which all zeroes is valid.
        let mut header: bindings::zstd_frame_header = unsafe { core::mem::zeroed() };
        // SAFETY: It reads the input and writes the header.
        let lacking = unsafe {
            bindings::zstd_get_frame_header(&mut header, input.as_ptr().cast(), input.len())
        };
        ensure!(
            lacking == 0,
            BAD_COMPRESSION,
            "a zstd frame's header is damaged or cut short"
        );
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
        // SAFETY: By the invariant, and it uses the two buffers during this call alone.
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
