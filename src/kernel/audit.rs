// SPDX-License-Identifier: GPL-2.0

//! The audit record of a load. Rules on `init_module` do not see a device, so it writes its own.

use crate::link::fault::Errno;
use crate::link::object::Name;
use kernel::prelude::*;

/// Records that the current task's `operation` on the module `name` succeeded, or gave `errno`.
#[cfg(CONFIG_AUDIT)]
pub(crate) fn record(operation: &CStr, name: Option<Name>, errno: Option<Errno>) {
    use super::bindings;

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
pub(crate) fn record(_operation: &CStr, _name: Option<Name>, _errno: Option<Errno>) {}
