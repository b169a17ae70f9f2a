// SPDX-License-Identifier: GPL-2.0

//! A module's name.

use super::ModInfo;
use crate::base::prelude::*;
use crate::link::elf::format::STT_FILE;
use crate::link::elf::{Section, Symbols};
use crate::link::Target;
use core::ffi::CStr;
use core::fmt;

/// Room for the name of a module on any kernel, with its NUL.
const CAPACITY: usize = 64;

/// A name that is safe in sysfs, `/proc/modules`, logs and audit records.
///
/// # Invariants
///
/// It is one or more letters, digits and `_-+.`, does not begin with a dot, and ends in NULs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name([u8; CAPACITY]);

impl Name {
    /// Validates `name` for a kernel whose field for it has `field_size` bytes.
    pub fn new(name: &[u8], field_size: usize) -> Result<Self> {
        let longest = field_size.min(CAPACITY).saturating_sub(1);
        ensure!(
            (1..=longest).contains(&name.len()),
            BAD_NAME,
            "the name \"{}\" does not have from 1 to {longest} bytes",
            Escaped(name)
        );
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+.".contains(byte);
        ensure!(
            name.iter().all(is_plain) && !name.starts_with(b"."),
            BAD_NAME,
            "the name \"{}\" is not fit for a folder in /sys/module",
            Escaped(name)
        );
        Ok(Self(core::array::from_fn(|at| {
            name.get(at).copied().unwrap_or(0)
        })))
    }

    /// The name of an object that states none, and the source file that it is taken from.
    pub fn of_source<'a>(symbols: &Symbols<'a>, field_size: usize) -> Result<(Self, &'a [u8])> {
        let file = symbols.entries.iter().find(|s| s.kind() == STT_FILE);
        let path = file.map(|symbol| symbols.name(symbol)).ok_or_else(|| {
            fault!(
                NO_NAME,
                "the object has no name in .modinfo and names no source file, as after `strip -g`"
            )
        })?;
        let base = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
        let stem = base.split(|&byte| byte == b'.').next().unwrap_or(base);
        let name = Self(Self::new(stem, field_size)?.0.each_ref().map(undash));
        Ok((name, path))
    }

    /// The name without its NUL.
    pub fn as_bytes(&self) -> &[u8] {
        until_nul(&self.0)
    }

    /// The name as a C string.
    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }

    /// Whether it is `other`, where a dash and an underscore are the same, as they are to Kbuild.
    pub fn is_like(name: &[u8], other: &[u8]) -> bool {
        name.iter().map(undash).eq(other.iter().map(undash))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(self.as_bytes()).fmt(f)
    }
}

fn undash(&byte: &u8) -> u8 {
    if byte == b'-' {
        b'_'
    } else {
        byte
    }
}

/// The name that a file gives itself, or else that of its first source file.
pub(super) fn of(
    target: &Target<'_>,
    symbols: &Symbols<'_>,
    info: &ModInfo<'_>,
    this_module: Option<Section<'_>>,
    report: &mut Report,
) -> Result<Name> {
    let field = target.abi.module.name.range();
    let in_struct = this_module.and_then(|section| section.data.get(field.clone()));
    if let Some(name) = info.name.or(in_struct.map(until_nul)) {
        return Name::new(name, field.len());
    }
    let (name, path) = Name::of_source(symbols, field.len())?;
    report.note(format_args!(
        "the object is not stamped, so it is named after its source file {}",
        Escaped(path)
    ));
    Ok(name)
}
