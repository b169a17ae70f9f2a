// SPDX-License-Identifier: GPL-2.0

//! The kernel's check of a signature.

use super::load_info;
use crate::base::fault::Errno;
use crate::kernel::{bindings, unexported, Kernel};
use crate::link::object::Force;
use crate::link::policy::signature::Enforcement;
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
    pub(crate) fn is_verified(&self) -> bool {
        self.is_verified
    }
}

impl Kernel {
    /// Has `module_sig_check` judge `image`. It also applies `sig_enforce` and lockdown.
    #[doc(alias = "module_sig_check")]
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
            to_result(unsafe { unexported::module_sig_check(&raw mut info, flags.try_into()?) })?;
        }
        Ok(Admitted {
            image,
            force,
            bytes: image.get(..info.len).ok_or(Error::from(Errno::EBADMSG))?,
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
            to_result(unsafe { unexported::mod_verify_sig(info.hdr.cast(), &raw mut info) })?;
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
