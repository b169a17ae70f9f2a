// SPDX-License-Identifier: GPL-2.0

//! A kernel that exists only as data, and a whole link for it.

use crate::types;
use rsloader_link::arch::{Arch, X86_64};
use rsloader_link::base::fault::Fault;
use rsloader_link::image::PerArea;
use rsloader_link::imports::{Definition, Export, Reach};
use rsloader_link::object::Force;
use rsloader_link::policy::signature::Enforcement;
use rsloader_link::policy::taints::{self, Bearer, Taint};
use rsloader_link::target::{Abi, Config};
use rsloader_link::types::btf::Btf;
use rsloader_link::types::dwarf::Compression;
use rsloader_link::*;
use std::collections::BTreeMap;

/// The most memory that an area may have.
const AREA_SIZE: usize = 1 << 26;
/// Where the first area goes, or the base of a shared object.
pub const MODULES_START: u64 = 0xffff_ffff_c000_0000;

/// The mock kernel's machine, unless a test gives it another.
pub const X86_64_KERNEL: X86_64 = X86_64 {
    orc: true,
    ibt: true,
    ftrace_nops: false,
};

/// The address of the export called `name`.
pub fn address_of(name: &str) -> u64 {
    export(name.as_bytes()).address
}

/// An export that anyone may use.
pub fn export(name: &[u8]) -> Export<'static> {
    Export {
        address: 0xffff_ffff_8000_0000 + u64::from(crc32fast::hash(name) >> 9) * 64,
        is_gpl_only: false,
        namespace: b"",
        crc: None,
        provider: None,
    }
}

/// A kernel. It exports every name, except as `special` says.
pub struct Kernel {
    pub arch: Box<dyn Arch + Send>,
    pub abi: Abi,
    pub btf: Btf<'static>,
    pub config: Config,
    pub vermagic: Vec<u8>,
    pub force: Force,
    pub enforcement: Option<Enforcement>,
    /// `None` is a symbol that is not exported, and whose name says whether it exists.
    pub special: BTreeMap<&'static [u8], Option<Export<'static>>>,
    pub running: Option<Box<dyn Running + Send + Sync>>,
    pub should_stop: fn() -> bool,
    /// What fresh memory holds.
    pub garbage: u8,
}

/// A section in memory.
#[derive(Debug, PartialEq, Eq)]
pub struct Placed {
    pub area: Area,
    pub address: u64,
    range: std::ops::Range<usize>,
}

/// A module that has been linked.
pub struct Module {
    pub name: String,
    pub init: Option<u64>,
    pub exit: Option<u64>,
    pub sections: BTreeMap<Vec<u8>, Placed>,
    pub memory: PerArea<Vec<u8>>,
    pub core_symbols: kallsyms::SymbolTable,
    pub exports: Vec<Vec<u8>>,
    pub has_retpolines: bool,
    pub taints: Vec<(Taint, Bearer)>,
}

impl Module {
    pub fn section(&self, name: &str) -> &Placed {
        &self.sections[name.as_bytes()]
    }

    pub fn bytes(&self, name: &str) -> &[u8] {
        let placed = self.section(name);
        &self.memory[placed.area][placed.range.clone()]
    }
}

impl Kernel {
    /// The kernel that the `.BTF` section of the ELF `file` describes.
    pub fn new(file: &[u8], vermagic: &[u8]) -> Self {
        let btf = types::btf_of(file.to_vec().leak());
        Self {
            arch: Box::new(X86_64_KERNEL),
            abi: Abi::from_btf(&btf).expect("a kernel with modules"),
            btf,
            config: Config {
                force_load: true,
                livepatch: true,
                ..Config::default()
            },
            vermagic: vermagic.to_vec(),
            force: Force::default(),
            enforcement: None,
            special: BTreeMap::new(),
            running: None,
            should_stop: || false,
            garbage: 0xa5,
        }
    }

    pub fn target(&self) -> Target<'_> {
        Target {
            arch: &*self.arch,
            abi: &self.abi,
            config: self.config,
            vermagic: &self.vermagic,
            should_stop: self.should_stop,
            in_parallel: target::in_turn,
        }
    }

    /// Links `file`, or says why not.
    pub fn link(&self, file: &[u8]) -> core::result::Result<Module, Box<Report>> {
        let mut report = Box::<Report>::default();
        let linked = self.steps(file, &mut report);
        report.record(linked).ok_or(report)
    }

    fn steps(&self, file: &[u8], report: &mut Report) -> Result<Module> {
        let mut memory = PerArea::default();
        let environment = Mock {
            kernel: self,
            file,
            memory: &mut memory,
            bases: PerArea::default(),
        };
        let mut linked = link(environment, report, |_| Ok(()))?;
        let exports = linked.exports()?.iter().map(|name| name.to_vec()).collect();
        let info = linked.info();
        let sections = info.layout.outputs().iter().map(|output| {
            let placed = Placed {
                area: output.span.area,
                address: info.address(output.span),
                range: output.span.range(),
            };
            (output.name.to_vec(), placed)
        });
        let mut taints = Vec::new();
        taints::for_each(info, false, |taint, bearer, _| taints.push((taint, bearer)));
        let module = Module {
            name: info.object.name.to_string(),
            init: info.entry.init,
            exit: info.entry.exit,
            sections: sections.collect(),
            memory: PerArea::default(),
            core_symbols: info.layout.kallsyms.core,
            exports,
            has_retpolines: info.has_retpolines,
            taints,
        };
        drop(linked);
        Ok(Module { memory, ..module })
    }
}

/// The surroundings of one link.
struct Mock<'a> {
    kernel: &'a Kernel,
    file: &'a [u8],
    memory: &'a mut PerArea<Vec<u8>>,
    bases: PerArea<u64>,
}

impl<'a> Environment<'a> for Mock<'a> {
    fn file(&self) -> &'a [u8] {
        self.file
    }

    fn target(&self) -> Target<'a> {
        self.kernel.target()
    }

    fn force(&self) -> Force {
        self.kernel.force
    }

    fn enforcement(&self) -> Option<Enforcement> {
        self.kernel.enforcement
    }

    fn resolve(&mut self, object: &Object<'a>, report: &mut Report) -> Result<Imports> {
        Imports::resolve(object, self.kernel, report)
    }

    fn btf(&self) -> Option<&Btf<'_>> {
        Some(&self.kernel.btf)
    }

    fn decompress(&self, format: Compression, input: &[u8], output: &mut [u8]) -> Result<bool> {
        types::decompress(format, input, output)
    }

    fn allocate(&mut self, _: &Object<'a>, layout: &Layout<'a>) -> Result {
        let frame = layout.frame.as_ref();
        let extent = frame.map_or(0, |frame| frame.extent());
        if extent > AREA_SIZE || layout.sizes.0.iter().any(|&size| size > AREA_SIZE) {
            return Err(Fault::out_of_memory());
        }
        *self.memory = PerArea(layout.sizes.0.map(|size| vec![self.kernel.garbage; size]));
        self.bases = PerArea(Area::ALL.map(|area| {
            let origin = frame.and_then(|frame| frame.origin(area));
            MODULES_START + origin.unwrap_or(area as usize * (AREA_SIZE + 4096)) as u64
        }));
        Ok(())
    }

    fn image(&mut self) -> Image<'_> {
        let mut image = Image::default();
        for (area, bytes) in Area::ALL.into_iter().zip(&mut self.memory.0) {
            (image[area].address, image[area].bytes) = (self.bases[area], bytes);
        }
        image
    }

    fn running(&self) -> Option<&'a dyn Running> {
        Some(self.kernel.running.as_deref()?)
    }
}

impl Exports for Kernel {
    fn find(&self, name: &[u8]) -> Option<Export<'_>> {
        let special = self.special.get(name).copied();
        special.unwrap_or_else(|| Some(export(name)))
    }

    fn for_each_name<'s>(&'s self, visit: &mut dyn FnMut(&'s [u8])) {
        let exported = self.special.iter().filter(|(_, export)| export.is_some());
        exported.for_each(|(name, _)| visit(name));
    }

    fn is_defined(&self, name: &[u8]) -> bool {
        name.starts_with(b"hidden")
    }

    /// The end of a hidden name says what is odd about it.
    fn definitions(&self, name: &[u8]) -> Result<base::buffer::Buffer<Definition<'_>>> {
        let count = usize::from(self.is_defined(name)) + usize::from(name.ends_with(b"twice"));
        base::buffer::Buffer::collect((0..count).map(|index| Definition {
            address: export(name).address,
            offset: 16 * index as i64,
            provider: None,
            reach: match name.ends_with(b"sealed") {
                true => Reach::Sealed,
                false => Reach::Free,
            },
        }))
    }

    fn has_module(&self, _module: &[u8]) -> bool {
        false
    }
}
