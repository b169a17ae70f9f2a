// SPDX-License-Identifier: GPL-2.0

//! The decoder for the blocks of an xz stream.

use crate::base::prelude::*;
use crate::kernel::{bindings, unexported, Kernel};
use crate::unpack::xz::Block;
use kernel::types::ScopeGuard;

/// The input of one call. Even at xz's best ratio, that is a fraction of a second's work.
const STEP: usize = 1 << 14;

impl Kernel {
    /// Unpacks `block` into `output`, which also serves as its dictionary, however large that is.
    /// It calls `checkpoint` now and then, and gives up if that fails.
    pub(crate) fn unpack_block(
        &self,
        block: &Block<'_>,
        output: &mut [u8],
        checkpoint: impl Fn() -> Result,
    ) -> Result {
        // SAFETY: It takes no pointer.
        let lzma2 = unsafe { unexported::xz_dec_lzma2_create(bindings::XZ_SINGLE, 0) };
        if lzma2.is_null() {
            return Err(Fault::out_of_memory());
        }
        // SAFETY: The decoder was just made, and is not used after this function.
        let _end = ScopeGuard::new(|| unsafe { unexported::xz_dec_lzma2_end(lzma2) });
        let mut buffers = bindings::xz_buf {
            in_: block.data.as_ptr(),
            in_pos: 0,
            in_size: 0,
            out: output.as_mut_ptr(),
            out_pos: 0,
            out_size: output.len(),
        };
        // SAFETY: The decoder is valid.
        let mut status = unsafe { unexported::xz_dec_lzma2_reset(lzma2, block.dictionary) };
        if let (bindings::XZ_OK, Some(filter)) = (status, block.branch_filter) {
            // The filter rewrites the output, so it cannot run before the dictionary is done with.
            buffers.in_size = block.data.len();
            status = bindings::XZ_OPTIONS_ERROR;
            #[cfg(CONFIG_XZ_DEC_BCJ)]
            // SAFETY: The decoder is reset, and the buffers are valid. The filter is from `kmalloc`.
            unsafe {
                let bcj = unexported::xz_dec_bcj_create(true);
                if bcj.is_null() {
                    return Err(Fault::out_of_memory());
                }
                if unexported::xz_dec_bcj_reset(bcj, filter) == bindings::XZ_OK {
                    status = unexported::xz_dec_bcj_run(bcj, lzma2, &mut buffers);
                }
                bindings::kfree(bcj);
            }
        }
        while status == bindings::XZ_OK && buffers.in_size < block.data.len() {
            checkpoint()?;
            buffers.in_size = block.data.len().min(buffers.in_size + STEP);
            // SAFETY: The decoder is reset, and the buffers are valid and the same in each call.
            status = unsafe { unexported::xz_dec_lzma2_run(lzma2, &mut buffers) };
        }
        ensure!(
            status != bindings::XZ_OPTIONS_ERROR,
            BAD_COMPRESSION,
            "an xz block has a dictionary size or a branch filter that this kernel lacks"
        );
        ensure!(
            status == bindings::XZ_STREAM_END && buffers.out_pos == buffers.out_size,
            BAD_COMPRESSION,
            "the xz data is damaged"
        );
        Ok(())
    }
}
