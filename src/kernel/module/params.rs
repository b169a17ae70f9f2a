// SPDX-License-Identifier: GPL-2.0

//! A module's parameters.

use super::Coming;
use crate::base::prelude::*;
use crate::kernel::{bindings, series, slice, string, unexported};
use crate::link::policy::parameters::advice;
use kernel::error::from_err_ptr;
use kernel::prelude::{c_char, c_int, c_void, CStr};
use kernel::str::CStrExt;

/// What is done with a name and its value, if it has one, that no parameter takes.
type Unknown<'f> = &'f mut dyn FnMut(&CStr, *mut c_char);

impl Coming<'_, '_> {
    /// Sets the parameters from `text`, in `insmod`'s syntax. That may run code of the module's.
    #[doc(alias = "parse_args")]
    pub(super) fn set_parameters(&self, text: &[u8], report: &mut Report) -> Result {
        let (module, mut copy) = (self.0.module().as_ptr(), Buffer::c_string(text)?);
        // SAFETY: Only a loader uses these fields, and the default is a static flag. The link has
        // checked the table, and nothing changes it.
        let (arguments, parameters) = unsafe {
            (*module).async_probe_requested = unexported::async_probe().read_volatile();
            let parameters = slice((*module).kp, (*module).num_kp as usize);
            (series::lasting_arguments(module, &mut copy)?, parameters)
        };
        if text.is_empty() {
            return Ok(());
        }
        // SAFETY: The link has checked that each parameter has a name and operations.
        let parts = |p: &bindings::kernel_param| unsafe { (string(p.name), (*p.ops).set) };
        let declared = parameters.iter().map(parts);
        let read_only = declared.clone().filter(|(_, setter)| setter.is_none());
        self.refuse_to_set(read_only.map(|(name, _)| name), text)?;

        let known = declared.map(|(name, _)| name.to_bytes());
        // SAFETY: The arguments are a lasting copy, and none that they name lacks a setter. A value
        // is null or a part of them.
        let ignored = unsafe {
            self.parse(text, arguments, parameters, &mut |name, value| {
                if !self.set_common(name, value) {
                    let (name, advice) = (name.to_bytes(), advice(name.to_bytes(), known.clone()));
                    let name = Escaped(name);
                    report.note(format_args!("unknown parameter '{name}' ignored: {advice}"));
                }
            })
        }?;
        if !ignored.is_empty() {
            let ignored = Escaped(&ignored);
            report.note(format_args!(
                "the parameters after -- are ignored: {ignored}"
            ));
        }
        Ok(())
    }

    /// Fails if `text` has one of these `names`. The kernel would call the setter that they lack.
    fn refuse_to_set<'n>(
        &self,
        names: impl Iterator<Item = &'n CStr> + Clone,
        text: &[u8],
    ) -> Result {
        if names.clone().next().is_none() {
            return Ok(());
        }
        let (mut copy, mut verdict) = (Buffer::c_string(text)?, Ok(()));
        // SAFETY: No parameter is passed, so nothing keeps the copy. `parameq` reads two strings.
        unsafe {
            self.parse(text, copy.as_mut_ptr(), &[], &mut |given, _| {
                let is_given =
                    |own: &CStr| unexported::parameq(given.as_char_ptr(), own.as_char_ptr());
                if names.clone().any(is_given) {
                    let given = Escaped(given.to_bytes());
                    verdict = Err(fault!(BAD_PARAMETER, "{given} cannot be set"));
                }
            })
        }?;
        verdict
    }

    /// Has the kernel set the `parameters` that `text` names, and returns what follows a `--`.
    ///
    /// # Safety
    ///
    /// The `parameters` must be this module's, and those that are named must have setters.
    /// `arguments` must be a copy of `text` with a NUL, and last as long as those may expect.
    unsafe fn parse(
        &self,
        text: &[u8],
        arguments: *mut u8,
        parameters: &[bindings::kernel_param],
        mut unknown: Unknown<'_>,
    ) -> Result<Buffer<u8>> {
        /// # Safety
        ///
        /// `name` must be a string, and `unknown` the only pointer in use to an [`Unknown`].
        unsafe extern "C" fn pass_on(
            name: *mut c_char,
            value: *mut c_char,
            _: *const c_char,
            unknown: *mut c_void,
        ) -> c_int {
            // SAFETY: The caller passes such a name and such a pointer.
            unsafe { (*unknown.cast::<Unknown<'_>>())(string(name), value) };
            0
        }

        // SAFETY: The caller vouches for the parameters, and the arguments are a string that may be
        // cut up. What it returns is an error, null, or the rest of that string.
        let rest = unsafe {
            from_err_ptr(unexported::parse_args(
                (&raw const (*self.0.module().as_ptr()).name).cast(),
                arguments,
                parameters.as_ptr(),
                parameters.len() as u32,
                i16::MIN,
                i16::MAX,
                (&raw mut unknown).cast(),
                Some(pass_on),
            ))
            .map(|rest| string(rest))
        };
        let rest = rest.map_err(|error| {
            let text = Escaped(text);
            fault!(
                BAD_PARAMETER,
                "a value in \"{text}\" is refused with {error:?}; the kernel log names it"
            )
            .with_errno(error)
        })?;
        Buffer::copied(rest.to_bytes())
    }

    /// Sets a parameter that every module has, and returns whether `name` is one.
    ///
    /// # Safety
    ///
    /// `value` must be null or a string that may be cut up.
    #[doc(alias = "unknown_module_param_cb")]
    unsafe fn set_common(&self, name: &CStr, value: *mut c_char) -> bool {
        let module = self.0.module().as_ptr();
        // SAFETY: Both parsers take such a value. Only a loader uses the module's flag, and dynamic
        // debug does not write to the name.
        unsafe {
            if name == c"async_probe" {
                let flag = &raw mut (*module).async_probe_requested;
                if bindings::kstrtobool(value, flag) != 0 {
                    *flag = true;
                }
                return true;
            }
            #[cfg(CONFIG_DYNAMIC_DEBUG_CORE)]
            if unexported::ddebug_dyndbg_module_param_cb(
                name.as_char_ptr().cast_mut(),
                value,
                (&raw const (*module).name).cast(),
            ) == 0
            {
                return true;
            }
        }
        false
    }
}
