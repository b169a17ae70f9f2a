// SPDX-License-Identifier: GPL-2.0

//! `rsloader_services`, the one export of rsloader's, through which `<rsloader/payload.h>` calls.

use super::slots::client_of;
use crate::kernel::bindings::{self, module};
use crate::kernel::string;
use core::ptr::{null_mut, NonNull};
use kernel::prelude::*;

/// helpers.c exports it.
#[export_name = "rsloader_services"]
static SERVICES: bindings::rsloader_services = bindings::rsloader_services {
    device: Some(device),
    open: Some(open),
    symbol: Some(symbol),
    close: Some(close),
};

/// # Safety
///
/// `caller` must be the module that calls.
unsafe extern "C" fn device(caller: *mut module) -> *mut bindings::device {
    // SAFETY: The calling module stays during its call.
    let client = unsafe { client_of(caller) };
    let client = client.ok_or_else(|| Error::from_errno(-(bindings::EOPNOTSUPP as c_int)));
    let device = client.and_then(|client| client.device());
    device.map_or_else(Error::to_ptr, NonNull::as_ptr)
}

/// # Safety
///
/// As for [`device`], and `name` must be a string, or null as a parameter that was never set is.
unsafe extern "C" fn open(caller: *mut module, name: *const c_char) -> *mut c_void {
    // SAFETY: The calling module stays during its call, and so does the name.
    let (client, name) = unsafe { (client_of(caller), string(name)) };
    let handle = client.and_then(|client| client.services.clone().open(&client, name));
    handle.map_or(null_mut(), core::ptr::without_provenance_mut)
}

/// # Safety
///
/// As for [`open`].
unsafe extern "C" fn symbol(
    caller: *mut module,
    handle: *mut c_void,
    name: *const c_char,
) -> *mut c_void {
    // SAFETY: The calling module stays during its call, and so does the name.
    let (client, name) = unsafe { (client_of(caller), string(name)) };
    let symbol = client.and_then(|t| t.services.symbol(&t, handle.addr(), name.to_bytes()));
    symbol.map_or(null_mut(), |symbol| symbol.0)
}

/// # Safety
///
/// As for [`device`].
unsafe extern "C" fn close(caller: *mut module, handle: *mut c_void) -> c_int {
    // SAFETY: The calling module stays during its call.
    let closed = unsafe { client_of(caller) }.and_then(|client| client.close(handle.addr()));
    closed.map_or(EINVAL.to_errno(), |()| 0)
}
