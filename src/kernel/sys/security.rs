// SPDX-License-Identifier: GPL-2.0

//! The kernel's switches against loading, and its security modules.

use crate::kernel::{bindings, string, unexported, Kernel};
use bindings::kernel_load_data_id_LOADING_MODULE as LOADING_MODULE;
use kernel::error::to_result;
use kernel::prelude::*;

impl Kernel {
    /// Whether `kernel.modules_disabled` is set.
    pub(crate) fn modules_are_disabled(&self) -> bool {
        // SAFETY: It is a static integer, which a sysctl may set at any time.
        unsafe { unexported::modules_disabled().read_volatile() != 0 }
    }

    /// The value of `module_blacklist=`.
    pub(crate) fn module_blacklist(&self) -> &[u8] {
        // SAFETY: It is null or a string, is set at boot, and is read-only after that.
        unsafe { string(unexported::module_blacklist().read()) }.to_bytes()
    }

    /// Asks the security modules whether a module may come from a buffer.
    pub(crate) fn permit_stream(&self) -> Result {
        #[cfg(CONFIG_SECURITY)]
        // SAFETY: It takes no pointer.
        to_result(unsafe { bindings::security_kernel_load_data(LOADING_MODULE, true) })?;
        Ok(())
    }

    /// Shows the security modules an `image` that came from a buffer.
    pub(crate) fn permit_streamed(&self, image: &[u8]) -> Result {
        #[cfg(CONFIG_SECURITY)]
        // SAFETY: The hooks only read the image and the description.
        to_result(unsafe {
            bindings::security_kernel_post_load_data(
                image.as_ptr().cast_mut(),
                image.len().try_into()?,
                LOADING_MODULE,
                c"rsloader".as_char_ptr().cast_mut(),
            )
        })?;
        Ok(())
    }
}
