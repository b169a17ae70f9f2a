// SPDX-License-Identifier: GPL-2.0

//! The types of the modules that others import from.

use super::Kernel;
use crate::file::ModuleFile;
use rsloader_link::Result;
use rsloader_link::base::buffer::Buffer;
use rsloader_link::elf::Elf;
use rsloader_link::types::ModuleBtf;

/// The BTF in a module's file.
pub struct FileBtf {
    types: Vec<u8>,
    distilled_base: Option<Vec<u8>>,
}

impl FileBtf {
    fn of(file: &ModuleFile) -> Option<Self> {
        let elf = Elf::parse(file.unsigned()).ok()?;
        let section = |name: &[u8]| Some(elf.find(name)?.data.to_vec());
        Some(Self {
            types: section(b".BTF")?,
            distilled_base: section(b".BTF.base"),
        })
    }

    /// That of a file from anywhere. Without a base of its own, it could be for any kernel.
    pub fn if_self_contained(file: &ModuleFile) -> Option<Self> {
        Self::of(file).filter(|btf| btf.distilled_base.is_some())
    }

    pub fn copy(&self) -> Result<ModuleBtf> {
        let base = self.distilled_base.as_deref().map(Buffer::copied);
        Ok(ModuleBtf {
            types: Buffer::copied(&self.types)?,
            distilled_base: base.transpose()?,
        })
    }
}

impl Kernel {
    /// The BTF of the owner of exports with this `id`. The kernel's own are read on first use.
    pub(super) fn module_btf(&self, id: usize) -> Option<&FileBtf> {
        let read = || {
            let path = self.location.module(self.exports.owner_path(id))?;
            FileBtf::of(&ModuleFile::read(&path).ok()?)
        };
        self.exports.owner_btf(id).get_or_init(read).as_ref()
    }
}
