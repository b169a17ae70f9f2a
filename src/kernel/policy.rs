// SPDX-License-Identifier: GPL-2.0

//! The kernel's own verdicts on a load: its switches, its security modules, its signature check.

use super::{bindings, services, Kernel};
use crate::base::fault::Errno;
use crate::link::object::{Force, Name};
use crate::link::policy::signature::Enforcement;
use bindings::kernel_load_data_id_LOADING_MODULE as LOADING_MODULE;
use kernel::error::to_result;
use kernel::prelude::*;

/// An image that `module_sig_check` has let pass. Only such an image can become a module.
pub(crate) struct Admitted<'a> {
    pub(super) image: &'a [u8],
    /// The flags that it was judged with.
    pub(super) force: Force,
    bytes: &'a [u8],
    is_verified: bool,
}

impl<'a> Admitted<'a> {
    /// The bytes that the check left: the image without the signature that it looked at.
    pub(super) fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Whether a trusted key signed them.
    pub(super) fn is_verified(&self) -> bool {
        self.is_verified
    }
}

/// A `load_info` that says no more than where the file is.
pub(super) fn load_info(bytes: &[u8]) -> bindings::load_info {
    // SAFETY: The struct is integers and pointers, for which all zeroes is valid.
    let mut info: bindings::load_info = unsafe { core::mem::zeroed() };
    info.hdr = bytes.as_ptr().cast_mut().cast();
    info.len = bytes.len();
    info
}

impl Kernel {
    /// Whether `kernel.modules_disabled` is set.
    pub(crate) fn modules_are_disabled(&self) -> bool {
        // SAFETY: It is a static integer, which a sysctl may set at any time.
        unsafe { services::modules_disabled().read_volatile() != 0 }
    }

    /// Whether `module_blacklist=` lists `name`.
    pub(crate) fn is_blacklisted(&self, name: Name) -> bool {
        // SAFETY: The parameter is set at boot, and is read-only after that.
        let list = unsafe { services::module_blacklist().read() };
        // SAFETY: Likewise, and it is null or a string.
        let list = (!list.is_null()).then(|| unsafe { CStr::from_char_ptr(list) }.to_bytes());
        list.is_some_and(|list| {
            list.split(|&byte| byte == b',')
                .any(|n| n == name.as_bytes())
        })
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

    /// Has `module_sig_check` judge `image`. It also applies `sig_enforce` and lockdown.
    pub(crate) fn check_signature<'a>(
        &self,
        image: &'a [u8],
        force: Force,
    ) -> Result<Admitted<'a>> {
        let mut info = load_info(image);
        #[cfg(CONFIG_MODULE_SIG)]
        {
            let flags = u32::from(force.vermagic) * bindings::MODULE_INIT_IGNORE_VERMAGIC
                + u32::from(force.versions) * bindings::MODULE_INIT_IGNORE_MODVERSIONS;
            // SAFETY: It reads the `len` bytes at `hdr`, and writes only to `info`.
            to_result(unsafe { services::module_sig_check(&raw mut info, flags.try_into()?) })?;
        }
        Ok(Admitted {
            image,
            force,
            bytes: image
                .get(..info.len)
                .ok_or(super::error_of(Errno::EBADMSG))?,
            is_verified: info.sig_ok,
        })
    }

    /// Why the signature of `signed`, an image without its final marker, does not verify.
    /// `module_sig_check` gives one error for several causes, so this serves to explain it.
    pub(crate) fn diagnose_signature(&self, signed: &[u8]) -> Result {
        #[cfg(CONFIG_MODULE_SIG)]
        {
            let mut info = load_info(signed);
            // SAFETY: It reads the `len` bytes at `hdr`, and writes only to `info`.
            to_result(unsafe { services::mod_verify_sig(info.hdr.cast(), &raw mut info) })?;
        }
        Ok(())
    }

    /// What it is that insists on a signature, given that something does.
    pub(crate) fn enforcement(&self) -> Enforcement {
        #[cfg(CONFIG_MODULE_SIG)]
        // SAFETY: It only reads a flag.
        if unsafe { bindings::is_module_sig_enforced() } {
            return Enforcement::SigEnforce;
        }
        Enforcement::Lockdown
    }
}
