// SPDX-License-Identifier: GPL-2.0

//! What to make of a refusal by the module notifiers, which do not say which of them it was.

use crate::base::prelude::*;
use crate::link::elf::Elf;
use core::fmt::Debug;

/// The fault for `errno`, which is shown as `error`. Of the kernel's own notifiers only that of BTF,
/// if it `checks_btf`, refuses a checked module for another reason than a lack of memory.
pub fn refusal(elf: &Elf<'_>, errno: Errno, error: &dyn Debug, checks_btf: bool) -> Fault {
    if !checks_btf || errno == Errno::ENOMEM || elf.find(b".BTF").is_none() {
        let fault = fault!(
            REGISTRATION_FAILED,
            "a module notifier refuses with {error:?}"
        );
        return fault.with_errno(errno);
    }
    let has = elf.find(b".BTF.base").map_or("no", |_| "a");
    fault!(
        BAD_BTF,
        "a module notifier refuses with {error:?}; unless the kernel log names another cause, \
         the type data in .BTF, which has {has} .BTF.base, is for another kernel build"
    )
    .with_errno(errno)
}
