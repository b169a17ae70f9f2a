// SPDX-License-Identifier: GPL-2.0

//! `.modinfo`: the `key=value` strings in which a module describes itself.

use crate::base::prelude::*;
use crate::link::elf::Elf;

const SECTION: &[u8] = b".modinfo";

/// Every key of a file with its value, in order.
#[doc(alias = "get_modinfo")]
pub fn entries<'a, 'e>(elf: &'e Elf<'a>) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + 'e {
    elf.sections()
        .filter(|section| section.is(SECTION))
        .flat_map(|section| section.data.split(|&byte| byte == 0))
        .filter_map(|entry| {
            let equals = entry.iter().position(|&byte| byte == b'=')?;
            Some((entry.get(..equals)?, entry.get(equals + 1..)?))
        })
}

/// The entries that matter to a load. Of a key that comes twice, the first counts.
#[derive(Default)]
pub struct ModInfo<'a> {
    /// The module's name.
    pub name: Option<&'a [u8]>,
    /// Its licence.
    pub license: Option<&'a [u8]>,
    /// The kernel that it was built for.
    pub vermagic: Option<&'a [u8]>,
    /// Its author's version number.
    pub version: Option<&'a [u8]>,
    /// The checksum of its source.
    pub srcversion: Option<&'a [u8]>,
    /// The modules that modpost saw it import from, with commas between them.
    pub depends: Option<&'a [u8]>,
    /// The namespaces that it imports, in order.
    pub namespaces: Buffer<&'a [u8]>,
    /// The unexported symbols that it asks to be linked against.
    pub kallsyms: Buffer<&'a [u8]>,
    /// It was built in the kernel's own tree.
    pub in_tree: bool,
    /// It was built with retpolines.
    pub retpoline: bool,
    /// It is from drivers/staging.
    pub staging: bool,
    /// It is a test.
    pub test: bool,
    /// It is a live patch.
    pub livepatch: bool,
}

impl<'a> ModInfo<'a> {
    pub(super) fn parse(elf: &Elf<'a>, is_bare: bool) -> Result<Self> {
        ensure!(
            is_bare || elf.sections().filter(|s| s.is(SECTION)).count() <= 1,
            BAD_SECTION,
            "the file has more than one section .modinfo"
        );
        let mut info = Self::default();
        for (key, value) in entries(elf) {
            match key {
                b"name" => keep_first(&mut info.name, value)?,
                b"license" => keep_first(&mut info.license, value)?,
                b"vermagic" => keep_first(&mut info.vermagic, value)?,
                b"version" => keep_first(&mut info.version, value)?,
                b"srcversion" => keep_first(&mut info.srcversion, value)?,
                b"depends" => keep_first(&mut info.depends, value)?,
                b"import_ns" => {
                    ensure!(
                        info.namespaces.len() < MAX_LINKAGE,
                        TOO_LARGE,
                        "the file imports more than the limit of {MAX_LINKAGE} namespaces"
                    );
                    info.namespaces.push(bounded(value)?)?;
                }
                b"import_kallsyms" => {
                    ensure!(
                        info.kallsyms.len() < MAX_UNEXPORTED,
                        TOO_LARGE,
                        "the file has more than the limit of {MAX_UNEXPORTED} import_kallsyms"
                    );
                    info.kallsyms.push(bounded(value)?)?;
                }
                b"intree" => info.in_tree = true,
                b"retpoline" => info.retpoline = true,
                b"staging" => info.staging = true,
                b"test" => info.test = true,
                b"livepatch" => info.livepatch = true,
                _ => {}
            }
        }
        Ok(info)
    }

    /// The modules in `depends`.
    pub fn dependencies(&self) -> impl Iterator<Item = &'a [u8]> + Clone {
        let names = self.depends.unwrap_or_default().split(|&byte| byte == b',');
        names.filter(|name| !name.is_empty())
    }
}

fn keep_first<'a>(slot: &mut Option<&'a [u8]>, value: &'a [u8]) -> Result {
    slot.get_or_insert(bounded(value)?);
    Ok(())
}

fn bounded(value: &[u8]) -> Result<&[u8]> {
    ensure!(
        value.len() <= MAX_NAME,
        TOO_LARGE,
        "a value in .modinfo has {} bytes; the limit is {MAX_NAME}",
        value.len()
    );
    Ok(value)
}
