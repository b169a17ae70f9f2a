// SPDX-License-Identifier: GPL-2.0

//! zlib's decoder for deflate.

use super::{Decoder, Progress};
use crate::base::prelude::*;
use crate::kernel::bindings;
use crate::kernel::sys::pages::Contents;

/// # Invariants
///
/// `stream` is initialised, and its state is in `_workspace`.
pub(crate) struct Inflate {
    stream: bindings::z_stream,
    _workspace: Contents,
}

impl Inflate {
    /// A decoder for raw deflate data.
    pub(crate) fn new() -> Result<Self> {
        // SAFETY: It returns a constant.
        let size = unsafe { bindings::zlib_inflate_workspacesize() } as usize;
        let mut workspace = Contents::zeroed(size)?;
        // SAFETY: The struct is integers and pointers, for which all zeroes is valid.
        let mut stream: bindings::z_stream = unsafe { core::mem::zeroed() };
        stream.workspace = workspace.as_mut_ptr().cast();
        // SAFETY: The workspace has the size that zlib asks for, and zlib initialises it.
        let status =
            unsafe { bindings::zlib_inflateInit2(&mut stream, -(bindings::MAX_WBITS as i32)) };
        ensure!(
            status == bindings::Z_OK as i32,
            BAD_COMPRESSION,
            "zlib fails with {status}"
        );
        Ok(Self {
            stream,
            _workspace: workspace,
        })
    }
}

impl Decoder for Inflate {
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Option<Progress> {
        let stream = &mut self.stream;
        (stream.next_in, stream.avail_in) = (input.as_ptr(), input.len());
        (stream.next_out, stream.avail_out) = (output.as_mut_ptr(), output.len());
        // SAFETY: The stream is initialised, and it uses the two buffers during this call alone.
        let status = u32::try_from(unsafe { bindings::zlib_inflate(stream, 0) }).ok()?;
        matches!(status, bindings::Z_OK | bindings::Z_STREAM_END).then(|| Progress {
            read: input.len() - stream.avail_in,
            written: output.len() - stream.avail_out,
            is_done: status == bindings::Z_STREAM_END,
        })
    }
}
