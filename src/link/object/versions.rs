// SPDX-License-Identifier: GPL-2.0

//! `CONFIG_MODVERSIONS`: the checksums of the prototypes that a module was built against.

use crate::base::prelude::*;
use crate::link::elf::format::SHF_ALLOC;
use crate::link::elf::{Elf, Section};
use crate::link::Target;
use zerocopy::little_endian::U32;

/// The versions of a module's imports.
#[derive(Default)]
pub struct Versions<'a> {
    /// Name, position in the file and checksum, sorted.
    entries: Buffer<(&'a [u8], usize, u64)>,
    has_basic: bool,
    has_extended: bool,
}

impl<'a> Versions<'a> {
    /// The sections that hold versions. They are read and not loaded.
    pub const SECTIONS: [&'static [u8]; 3] =
        [b"__versions", b"__version_ext_crcs", b"__version_ext_names"];

    pub(super) fn parse(elf: &Elf<'a>, target: &Target<'_>, ignore: bool) -> Result<Self> {
        let mut versions = Self::default();
        if ignore || !target.config.modversions {
            return Ok(versions);
        }
        let [basic, crcs, names] =
            Self::SECTIONS.map(|name| elf.find(name).filter(|s| s.header.has(SHF_ALLOC)));
        versions.has_basic = basic.is_some();
        match (basic, crcs, names) {
            (_, Some(crcs), Some(names)) => versions.read_extended(crcs, names)?,
            (Some(basic), None, None) => versions.read_basic(basic, target)?,
            (None, None, None) => {}
            _ => {
                return Err(fault!(
                    BAD_SECTION,
                    "the file has only one of __version_ext_crcs and __version_ext_names"
                ))
            }
        }
        sort(&mut versions.entries)?;
        Ok(versions)
    }

    fn read_basic(&mut self, table: Section<'a>, target: &Target<'_>) -> Result {
        let abi = target.abi.modversion_info;
        for record in table.data.chunks_exact(abi.size.max(1)) {
            let (Some(name), Some(crc)) = (record.get(abi.name.range()), abi.crc.read(record))
            else {
                return Err(fault!(
                    BAD_BTF,
                    "the kernel's BTF does not describe symbol versions"
                ));
            };
            self.add(until_nul(name), crc)?;
        }
        Ok(())
    }

    fn read_extended(&mut self, crcs: Section<'a>, names: Section<'a>) -> Result {
        self.has_extended = true;
        let mut names = names.data.split_inclusive(|&byte| byte == 0);
        for crc in crcs.entries::<U32>()? {
            let name = names.next().and_then(|name| name.strip_suffix(b"\0"));
            let name = name.ok_or_else(|| {
                fault!(
                    BAD_SECTION,
                    "__version_ext_crcs has more entries than __version_ext_names"
                )
            })?;
            self.add(name, crc.get().into())?;
        }
        Ok(())
    }

    fn add(&mut self, name: &'a [u8], crc: u64) -> Result {
        let position = self.entries.len();
        ensure!(
            position < MAX_LINKAGE && name.len() <= MAX_NAME,
            TOO_LARGE,
            "the file has more than {MAX_LINKAGE} symbol versions, or one whose name has more \
             than {MAX_NAME} bytes"
        );
        self.entries.push((name, position, crc))
    }

    /// Whether the module may come from another release.
    pub(super) fn excuse_release(&self) -> bool {
        self.has_basic
    }

    /// Whether `name` may be bound to an export of this `crc`. With no versions there is no
    /// verdict.
    #[doc(alias = "check_version")]
    pub fn accept(&self, name: &[u8], crc: u32) -> Option<bool> {
        let at = self.entries.partition_point(|&(known, ..)| known < name);
        let entry = self.entries.get(at).filter(|&&(known, ..)| known == name);
        // The stock loader lets a name pass that the extended table lacks.
        (self.has_basic || self.has_extended)
            .then(|| entry.map_or(self.has_extended, |&(.., known)| known == u64::from(crc)))
    }
}
