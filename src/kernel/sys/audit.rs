// SPDX-License-Identifier: GPL-2.0

//! The audit record of a load. Rules on `init_module` do not see a device, so it writes its own.

use crate::base::fault::Errno;
use crate::kernel::Kernel;
use crate::link::object::Name;
use kernel::prelude::*;

/// Records that the current task's `operation` on the module `name` succeeded, or gave `errno`.
/// It may concern one `symbol`, which takes the `Kernel` to encode.
#[cfg(CONFIG_AUDIT)]
pub(crate) fn record(
    operation: &CStr,
    name: Option<Name>,
    errno: Option<Errno>,
    symbol: Option<(&Kernel, &[u8])>,
) {
    use crate::kernel::{bindings, unexported};

    let name = name.as_ref().map_or(c"?", Name::as_c_str);
    let kind = bindings::AUDIT_KERN_MODULE as c_int;
    // SAFETY: Each call takes the null buffer that means that auditing is off, and the arguments
    // match their formats. A `Name` has no byte that would need the encoding of untrusted text.
    unsafe {
        let buffer = bindings::audit_log_start(core::ptr::null_mut(), bindings::GFP_KERNEL, kind);
        bindings::audit_log_format(
            buffer,
            c"op=%s name=\"%s\" errno=%d".as_char_ptr(),
            operation.as_char_ptr(),
            name.as_char_ptr(),
            errno.map_or(0, |errno| errno.0),
        );
        if let Some((_, symbol)) = symbol {
            bindings::audit_log_format(buffer, c" symbol=".as_char_ptr());
            unexported::audit_log_n_untrustedstring(buffer, symbol.as_ptr(), symbol.len());
        }
        bindings::audit_log_task_info(buffer);
        bindings::audit_log_format(
            buffer,
            c" res=%d".as_char_ptr(),
            c_int::from(errno.is_none()),
        );
        bindings::audit_log_end(buffer);
    }
}

/// This kernel has no audit log.
#[cfg(not(CONFIG_AUDIT))]
pub(crate) fn record(_: &CStr, _: Option<Name>, _: Option<Errno>, _: Option<(&Kernel, &[u8])>) {}
