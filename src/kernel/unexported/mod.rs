// SPDX-License-Identifier: GPL-2.0

//! Reaching the kernel's unexported functions and variables.
//!
//! They are looked up once, when rsloader loads. A function is then the target of a static call, so
//! that it is entered by a direct jump: where the CPU enforces IBT, the kernel has sealed such
//! functions against calls through pointers.

mod table;

pub(super) use table::*;

use super::bindings;
use crate::link::types::btf::{Btf, Shape};
use core::ptr;
use core::sync::atomic::Ordering;
use kernel::error::to_result;
use kernel::prelude::*;

/// A type that a function takes or returns.
trait CType {
    const SHAPE: Shape;
}

macro_rules! integers {
    ($($integer:ty),+) => {
        $(impl CType for $integer {
            const SHAPE: Shape = Shape::Integer(size_of::<Self>());
        })+
    };
}
integers!(bool, u8, i16, i32, u32, usize);

impl CType for () {
    const SHAPE: Shape = Shape::Void;
}

impl<T> CType for *const T {
    // `c_void` has one byte, and a struct that bindgen saw only declared has none.
    const SHAPE: Shape = Shape::Pointer(if size_of::<T>() > 1 {
        size_of::<T>()
    } else {
        0
    });
}

impl<T> CType for *mut T {
    const SHAPE: Shape = <*const T>::SHAPE;
}

impl<R> CType for unsafe extern "C" fn() -> R {
    const SHAPE: Shape = Shape::Pointer(0);
}

impl<A, B, R> CType for unsafe extern "C" fn(A, B) -> R {
    const SHAPE: Shape = Shape::Pointer(0);
}

impl CType for bindings::parse_unknown_fn {
    const SHAPE: Shape = Shape::Pointer(0);
}

/// An unexported function, and the static call that leads to it.
struct Function {
    name: &'static CStr,
    result: Shape,
    parameters: &'static [Shape],
    key: *mut bindings::static_call_key,
    trampoline: *mut c_void,
}

/// Declares each function as its trampoline, each variable as a function that points to it, and each
/// mutex as a function that locks it.
macro_rules! unexported {
    (
        functions {$(
            $(#[$function_cfg:meta])?
            fn $function:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)?;
        )+}
        mutexes {$($(#[$mutex_cfg:meta])? static $mutex:ident;)+}
        variables {$($(#[$variable_cfg:meta])? static $variable:ident: $held:ty;)+}
    ) => {
        #[allow(improper_ctypes, reason = "some configurations leave the kernel's structs empty")]
        extern "C" {$(
            $(#[$function_cfg])?
            #[link_name = concat!("__SCT__rsloader_", stringify!($function))]
            pub(in crate::kernel) fn $function($($parameter: $type),*) $(-> $result)?;
        )+}

        #[allow(unused_parens, reason = "without a result they make the unit type")]
        pub(super) const FUNCTIONS: &[super::Function] = &[$($(#[$function_cfg])? {
            #[allow(improper_ctypes, reason = "as above")]
            extern "C" {
                #[link_name = concat!("__SCK__rsloader_", stringify!($function))]
                static mut KEY: static_call_key;
            }
            super::Function {
                name: kernel::c_str!(stringify!($function)),
                result: <($($result)?) as super::CType>::SHAPE,
                parameters: &[$(<$type as super::CType>::SHAPE),*],
                key: &raw mut KEY,
                trampoline: $function as *mut c_void,
            }
        }),+];

        #[expect(non_upper_case_globals, reason = "the names are the kernel's")]
        mod addresses {
            use core::sync::atomic::AtomicUsize;
            $($(#[$mutex_cfg])? pub(super) static $mutex: AtomicUsize = AtomicUsize::new(0);)+
            $($(#[$variable_cfg])? pub(super) static $variable: AtomicUsize = AtomicUsize::new(0);)+
        }

        $(
            $(#[$mutex_cfg])?
            pub(in crate::kernel) fn $mutex() -> kernel::sync::MutexGuard<'static, ()> {
                let address = addresses::$mutex.load(core::sync::atomic::Ordering::Relaxed);
                // SAFETY: `bind` has found the static mutex of this name.
                unsafe { kernel::sync::Mutex::from_raw(address as *mut _) }.lock()
            }
        )+

        $(
            $(#[$variable_cfg])?
            #[allow(non_snake_case, reason = "the name is the kernel's")]
            pub(in crate::kernel) fn $variable() -> *mut $held {
                addresses::$variable.load(core::sync::atomic::Ordering::Relaxed) as *mut $held
            }
        )+

        pub(super) static VARIABLES: &[(&core::ffi::CStr, &core::sync::atomic::AtomicUsize)] = &[
            $($(#[$mutex_cfg])? (kernel::c_str!(stringify!($mutex)), &addresses::$mutex),)+
            $($(#[$variable_cfg])? (kernel::c_str!(stringify!($variable)), &addresses::$variable),)+
        ];
    };
}
use unexported;

/// Finds everything, and returns the kernel's BTF, against which the functions were checked.
///
/// Nothing in [`table`] may be used unless this has succeeded.
pub(super) fn bind() -> Result<Btf<'static>> {
    // The table begins with the function that finds the rest.
    let [finder, ..] = FUNCTIONS else {
        return Err(ENOENT);
    };
    // SAFETY: The kprobe has found the function by its name.
    unsafe { finder.aim_at(address_by_kprobe(finder.name)?) };

    for (name, address) in VARIABLES {
        address.store(address_of(name)?, Ordering::Relaxed);
    }
    let (start, stop) = (__start_BTF(), __stop_BTF());
    // SAFETY: The linker puts these two symbols around the kernel's BTF, which is constant.
    let btf = unsafe { core::slice::from_raw_parts(start, stop.addr() - start.addr()) };
    let btf = Btf::parse(btf).map_err(super::refuse_to_start)?;

    for function in FUNCTIONS {
        let name = function.name.to_str()?;
        if btf.has_prototype(name, function.result, function.parameters) != Some(true) {
            pr_err!("the kernel's BTF does not give {name} the prototype that rsloader knows\n");
            return Err(EINVAL);
        }
        // SAFETY: It is the only symbol of this name, and has the prototype of the table.
        unsafe { function.aim_at(address_of(function.name)?) };
    }
    Ok(btf)
}

impl Function {
    /// # Safety
    ///
    /// `address` must be where the kernel's function of this name is entered.
    unsafe fn aim_at(&self, address: usize) {
        // SAFETY: helpers.c defines the key and the trampoline as one static call.
        unsafe { bindings::rsloader_aim(self.key, self.trampoline, address as *mut _) };
    }
}

/// Where the function `name` can be entered: a kprobe's address is its start, or just past `ENDBR`.
fn address_by_kprobe(name: &CStr) -> Result<usize> {
    // SAFETY: All zeroes is a kprobe that nothing is set in yet.
    let mut probe: bindings::kprobe = unsafe { core::mem::zeroed() };
    probe.symbol_name = name.as_char_ptr();
    probe.flags = bindings::KPROBE_FLAG_DISABLED;
    // SAFETY: `probe` and `name` stay where they are until it is unregistered below.
    to_result(unsafe { bindings::register_kprobe(&raw mut probe) })
        .inspect_err(|error| pr_err!("a kprobe cannot find {name}: {error:?}\n"))?;
    let address = probe.addr.addr();
    // SAFETY: It was registered above.
    unsafe { bindings::unregister_kprobe(&raw mut probe) };
    Ok(address)
}

/// Visits the address of each symbol of the kernel's that is called exactly `name`.
pub(super) fn for_each_address(name: &CStr, mut visit: &mut dyn FnMut(usize)) {
    /// # Safety
    ///
    /// `visit` must be the only pointer in use to a `&mut dyn FnMut(usize)`.
    unsafe extern "C" fn each(visit: *mut c_void, address: c_ulong) -> c_int {
        // SAFETY: The caller passes such a pointer.
        (unsafe { &mut *visit.cast::<&mut dyn FnMut(usize)>() })(address);
        0
    }

    let visit = ptr::from_mut(&mut visit).cast();
    // SAFETY: `bind` finds this function first, and it hands `visit` to `each` alone.
    unsafe { kallsyms_on_each_match_symbol(each, name.as_char_ptr(), visit) };
}

/// The address of the one symbol of the kernel's that is called exactly `name`.
fn address_of(name: &CStr) -> Result<usize> {
    let (mut count, mut last) = (0, 0);
    for_each_address(name, &mut |address| (count, last) = (count + 1, address));
    if count != 1 {
        pr_err!("the kernel has {count} symbols called {name}, not one\n");
        return Err(ENOENT);
    }
    Ok(last)
}
