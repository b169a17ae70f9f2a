// SPDX-License-Identifier: GPL-2.0

//! Waiting for a load's turn, so that a caller can unpack and verify many files at once and still
//! start them in its own order.

use super::{gates, Attempt};
use crate::base::prelude::*;
use crate::kernel::module::Admitted;
use crate::kernel::sys::pipe::Pipe;
use crate::kernel::Kernel;
use crate::link::object::Force;
use kernel::prelude::EBADF;

/// The descriptor of a pipe. A byte from it lets the load go on, and its end cancels the load.
#[derive(Clone, Copy)]
pub(crate) struct Turn(pub(crate) i32);

impl Turn {
    /// Waits with an `image` that has been `admitted`, and says whether it still is.
    pub(super) fn wait<'a>(
        self,
        kernel: &Kernel,
        (image, force): (&'a [u8], Force),
        admitted: Admitted<'a>,
        attempt: &mut Attempt,
    ) -> Result<Admitted<'a>> {
        let Some(pipe) = Pipe::open(self.0) else {
            let fault = fault!(BAD_REQUEST, "the turn is not the reading end of a pipe");
            return Err(fault.with_errno(EBADF));
        };
        let byte = attempt.clock.pause(|| pipe.read_byte()).map_err(|error| {
            fault!(INTERRUPTED, "the wait for its turn has failed").with_errno(error)
        })?;
        if byte.is_none() {
            let fault = fault!(INTERRUPTED, "the caller has cancelled it before its turn");
            return Err(fault.with_errno(Errno::ECANCELED));
        }
        // sig_enforce or lockdown may have been turned on meanwhile. A trusted signature meets both.
        match admitted.is_verified() {
            true => Ok(admitted),
            false => gates::signature(kernel, image, force),
        }
    }
}
