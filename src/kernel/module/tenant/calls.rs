// SPDX-License-Identifier: GPL-2.0

//! `rsloader_services`, the one export of rsloader's, through which `<rsloader/payload.h>` calls.

use super::slots::tenant_of;
use crate::kernel::bindings::{self, module};
use core::ptr::{null_mut, with_exposed_provenance_mut, NonNull};
use kernel::prelude::*;

/// helpers.c exports it.
#[export_name = "rsloader_services"]
static SERVICES: bindings::rsloader_services = bindings::rsloader_services {
    device: Some(device),
    open: Some(open),
    symbol: Some(symbol),
    close: Some(close),
};

/// A parameter that was never set is null, which is refused as the empty name is.
///
/// # Safety
///
/// `name` must be null, or a string that lasts for `'s`.
unsafe fn string<'s>(name: *const c_char) -> &'s CStr {
    // SAFETY: By this function's contract.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_char_ptr(name) });
    name.unwrap_or_default()
}

/// # Safety
///
/// `caller` must be the module that calls.
unsafe extern "C" fn device(caller: *mut module) -> *mut bindings::device {
    // SAFETY: By this function's contract.
    let tenant = unsafe { tenant_of(caller) };
    let tenant = tenant.ok_or_else(|| Error::from_errno(-(bindings::EOPNOTSUPP as c_int)));
    let device = tenant.and_then(|tenant| tenant.device());
    device.map_or_else(Error::to_ptr, NonNull::as_ptr)
}

/// # Safety
///
/// As for [`device`], and `name` must be null or a string.
unsafe extern "C" fn open(caller: *mut module, name: *const c_char) -> *mut c_void {
    // SAFETY: By this function's contract.
    let (tenant, name) = unsafe { (tenant_of(caller), string(name)) };
    let handle = tenant.and_then(|tenant| tenant.host.clone().open(&tenant, name));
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
    // SAFETY: By this function's contract.
    let (tenant, name) = unsafe { (tenant_of(caller), string(name)) };
    let address = tenant.and_then(|t| t.host.symbol(&t, handle.addr(), name.to_bytes()));
    address.map_or(null_mut(), |at| with_exposed_provenance_mut(at as usize))
}

/// # Safety
///
/// As for [`device`].
unsafe extern "C" fn close(caller: *mut module, handle: *mut c_void) -> c_int {
    // SAFETY: By this function's contract.
    match unsafe { tenant_of(caller) } {
        Some(tenant) if tenant.close(handle.addr()) => 0,
        _ => EINVAL.to_errno(),
    }
}
