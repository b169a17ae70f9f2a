// SPDX-License-Identifier: GPL-2.0

//! Reading a module from a file, as `finit_module(2)` does.

use super::{unpack::unpack, Attempt};
use crate::kernel::sys::file::ModuleFile;
use crate::kernel::sys::pages::Contents;
use crate::kernel::sys::uapi::Phase;
use crate::kernel::Kernel;
use crate::link::Result;
use crate::unpack::{check_after_packed, Format};

/// The unpacked contents of `file`, once the security modules have accepted them.
pub(crate) fn read(kernel: &Kernel, file: &ModuleFile, attempt: &mut Attempt) -> Result<Contents> {
    let mut is_unseen = file.looks_packed();
    let mut image = file.read(is_unseen)?;
    if let Some(Format::Packed(compression)) = Format::of(&image) {
        attempt.enter(Phase::Unpack);
        let (unpacked, rest) = unpack(kernel, compression, &image)?;
        check_after_packed(rest, false)?;
        (image, is_unseen) = (unpacked, true);
    }
    if is_unseen {
        attempt.enter(Phase::Admit);
        file.permit_unpacked(&image)?;
    }
    Ok(image)
}
