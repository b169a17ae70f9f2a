// SPDX-License-Identifier: GPL-2.0

//! A module's name.

use super::ModInfo;
use crate::base::prelude::*;
use crate::link::elf::format::{Rela, STT_FILE};
use crate::link::elf::{Elf, Section, Symbols};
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

    /// The name that Kbuild would give an object that states none. If that is a guess among
    /// several source files, it also gives the file that it is taken from.
    pub fn of_bare<'a>(
        elf: &Elf<'a>,
        symbols: &Symbols<'a>,
        field_size: usize,
    ) -> Result<(Self, Option<&'a [u8]>)> {
        let valid = |name| Self::new(name, field_size).ok();
        let shown = in_device_table(symbols).and_then(valid);
        if let Some(name) = shown.or_else(|| in_debug_site(elf, symbols).and_then(valid)) {
            return Ok((name, None));
        }
        let mut files = symbols.entries.iter().filter(|s| s.kind() == STT_FILE);
        let path = files.next().map(|file| symbols.name(file)).ok_or_else(|| {
            fault!(
                NO_NAME,
                "the object has no name in .modinfo and names no source file, as after `strip -g`"
            )
        })?;
        let base = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
        let stem = base.split(|&byte| byte == b'.').next().unwrap_or(base);
        let name = Self(Self::new(stem, field_size)?.0.each_ref().map(undash));
        Ok((name, files.next().map(|_| path)))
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

/// `MODULE_DEVICE_TABLE` puts `KBUILD_MODNAME` into the name of a symbol.
fn in_device_table<'a>(symbols: &Symbols<'a>) -> Option<&'a [u8]> {
    let mut names = symbols
        .entries
        .iter()
        .map(|s| symbols.names.tail(s.st_name.get()));
    let rest = until_nul(names.find_map(|name| name.strip_prefix(b"__mod_device_table__kmod_"))?);
    rest.get(..rest.windows(2).position(|pair| pair == b"__")?)
}

/// The record of each `pr_debug` begins with a pointer to `KBUILD_MODNAME`.
fn in_debug_site<'a>(elf: &Elf<'a>, symbols: &Symbols<'a>) -> Option<&'a [u8]> {
    let (table, _) = elf.relocations().find(|(_, sites)| sites.is(b"__dyndbg"))?;
    let mut entries = table.entries::<Rela>().ok()?.iter();
    let (section, offset) = symbols.place_of(entries.find(|rela| rela.r_offset == 0)?)?;
    Some(until_nul(elf.section(section)?.data.get(offset..)?))
}

/// The name that a file gives itself, or else the one that Kbuild would give it.
pub(super) fn of<'a>(
    target: &Target<'_>,
    elf: &Elf<'a>,
    symbols: &Symbols<'a>,
    info: &ModInfo<'_>,
    this_module: Option<Section<'_>>,
    report: &mut Report,
) -> Result<Name> {
    let field = target.abi.module.name.range();
    let in_struct = this_module.and_then(|section| section.data.get(field.clone()));
    if let Some(name) = info.name.or(in_struct.map(until_nul)) {
        return Name::new(name, field.len());
    }
    let (name, guessed_from) = Name::of_bare(elf, symbols, field.len())?;
    if let Some(path) = guessed_from {
        report.note(format_args!(
            "the object does not show its name, so it is named after its first source file, {}",
            Escaped(path)
        ));
    }
    Ok(name)
}
