// SPDX-License-Identifier: GPL-2.0

//! A module's parameters.

use super::{Announced, Formed};
use crate::base::buffer::Buffer;
use crate::base::fault::{fault, Fault, Report, Result};
use crate::base::text::{written, Escaped, List};
use crate::kernel::{bindings, errno_of, series, services, slice};
use crate::link::names::Nearest;
use crate::link::LoadInfo;
use kernel::error::from_err_ptr;
use kernel::prelude::{c_char, c_int, c_void, CStr};
use kernel::str::CStrExt;

/// What is done with a name and its value, if it has one, that no parameter takes.
type Unclaimed<'f> = &'f mut dyn FnMut(&CStr, *mut c_char);

fn terminated(text: &[u8]) -> Result<Buffer<u8>> {
    Buffer::collect(text.iter().copied().chain([0]))
}

impl<'k> Announced<'k> {
    /// Announces the module, and then sets its parameters from `text`, in `insmod`'s syntax. That
    /// may run code of the module's.
    pub(super) fn new(
        formed: Formed<'k>,
        linked: &LoadInfo<'_>,
        text: &[u8],
        report: &mut Report,
    ) -> Result<Self> {
        let mut copy = terminated(text)?;
        // SAFETY: The module is being loaded, and only one call can take `formed`.
        let arguments = unsafe { series::lasting_arguments(formed.as_ptr(), &mut copy) }?;
        let mut announced = Self::notify(formed, linked)?;
        // SAFETY: The arguments are those of `text`, and `copy` is still there.
        unsafe { announced.set_parameters(text, arguments, report) }?;
        Ok(announced)
    }

    /// # Safety
    ///
    /// `arguments` must be as for [`Self::parse`].
    unsafe fn set_parameters(
        &mut self,
        text: &[u8],
        arguments: *mut u8,
        report: &mut Report,
    ) -> Result {
        self.has_params = true;
        // SAFETY: The default is a static flag, and only a loader uses the module's.
        unsafe { (*self.as_ptr()).async_probe_requested = services::async_probe().read_volatile() };
        if text.is_empty() {
            return Ok(());
        }
        self.refuse_read_only(text)?;
        // SAFETY: By this function's contract, and none of those that are named lacks a setter.
        let ignored = unsafe {
            self.parse(text, arguments, self.parameters(), &mut |name, value| {
                if !self.set_common(name, value) {
                    self.note_unknown(name.to_bytes(), report);
                }
            })
        }?;
        if !ignored.is_empty() {
            report.note(format_args!(
                "the parameters after -- are ignored: {}",
                Escaped(&ignored)
            ));
        }
        Ok(())
    }

    fn parameters(&self) -> &[bindings::kernel_param] {
        let module = self.as_ptr();
        // SAFETY: The link has checked the table, and nothing changes it.
        unsafe { slice((*module).kp, (*module).num_kp as usize) }
    }

    /// The kernel would call the setter that such a parameter does not have.
    fn refuse_read_only(&self, text: &[u8]) -> Result {
        // SAFETY: The link has checked that each parameter has operations.
        let has_no_setter = |p: &&bindings::kernel_param| unsafe { (*p.ops).set.is_none() };
        let read_only = self.parameters().iter().filter(has_no_setter);
        let mut refusal: Option<Fault> = None;
        if read_only.clone().next().is_some() {
            let mut copy = terminated(text)?;
            // SAFETY: No parameter is passed. The link has checked that their names are strings.
            unsafe {
                self.parse(text, copy.as_mut_ptr(), &[], &mut |name, _| {
                    if read_only
                        .clone()
                        .any(|p| services::parameq(name.as_char_ptr(), p.name))
                    {
                        refusal = Some(fault!(
                            BAD_PARAMETER,
                            "{} cannot be set",
                            Escaped(name.to_bytes())
                        ));
                    }
                })
            }?;
        }
        refusal.map_or(Ok(()), Err)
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
        mut unclaimed: Unclaimed<'_>,
    ) -> Result<Buffer<u8>> {
        /// # Safety
        ///
        /// `name` must be a string, and `unclaimed` the only pointer in use to an [`Unclaimed`].
        unsafe extern "C" fn pass_on(
            name: *mut c_char,
            value: *mut c_char,
            _: *const c_char,
            unclaimed: *mut c_void,
        ) -> c_int {
            // SAFETY: By this function's contract.
            unsafe { (*unclaimed.cast::<Unclaimed<'_>>())(CStr::from_char_ptr(name), value) };
            0
        }

        // SAFETY: By this function's contract. The arguments are a string that it may cut up.
        let rest = from_err_ptr(unsafe {
            services::parse_args(
                (&raw const (*self.as_ptr()).name).cast(),
                arguments,
                parameters.as_ptr(),
                parameters.len() as u32,
                i16::MIN,
                i16::MAX,
                (&raw mut unclaimed).cast(),
                Some(pass_on),
            )
        });
        let rest = rest.map_err(|error| {
            let text = Escaped(text);
            fault!(
                BAD_PARAMETER,
                "a value in \"{text}\" is refused with {error:?}; the kernel log names it"
            )
            .with_errno(errno_of(error))
        })?;
        // SAFETY: It is null or points into the arguments, which end in a NUL.
        let rest = (!rest.is_null()).then(|| unsafe { CStr::from_char_ptr(rest) }.to_bytes());
        Buffer::copied(rest.unwrap_or_default())
    }

    /// Sets a parameter that every module has, and returns whether `name` is one.
    ///
    /// # Safety
    ///
    /// `value` must be null or a string that may be cut up.
    unsafe fn set_common(&self, name: &CStr, value: *mut c_char) -> bool {
        let module = self.as_ptr();
        // SAFETY: By this function's contract. Only a loader uses the module's flag, and dynamic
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
            if services::ddebug_dyndbg_module_param_cb(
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

    fn note_unknown(&self, name: &[u8], report: &mut Report) {
        // SAFETY: The link has checked that the names are strings.
        let name_of = |p: &bindings::kernel_param| unsafe { CStr::from_char_ptr(p.name) };
        let known = self.parameters().iter().map(|p| name_of(p).to_bytes());
        let advice = written(|f| {
            let mut nearest = Nearest::new(name);
            known.clone().for_each(|known| nearest.offer(known));
            if let Some(best) = nearest.best() {
                write!(f, "the nearest is {}; ", Escaped(best))?;
            }
            match known.len() {
                0 => f.write_str("the module has none"),
                _ => write!(f, "the module has {}", List(known.clone().map(Escaped))),
            }
        });
        report.note(format_args!(
            "unknown parameter '{}' ignored: {advice}",
            Escaped(name)
        ));
    }
}
