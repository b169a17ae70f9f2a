// SPDX-License-Identifier: GPL-2.0

//! A kernel's files as the surroundings of a link.

use super::Kernel;
use super::exports::View;
use super::module_btf::FileBtf;
use crate::file::{ModuleFile, Tables};
use crate::output::escaped;
use crate::verdict::{Verdict, fault};
use rsloader_link::base::fault::{Errno, codes};
use rsloader_link::base::text::SymbolName;
use rsloader_link::image::PerArea;
use rsloader_link::imports::check_unique;
use rsloader_link::policy::signature::Enforcement;
use rsloader_link::target::Abi;
use rsloader_link::types::{ModuleBtf, btf::Btf, dwarf::Compression};
use rsloader_link::{Area, Environment, Exports, Image, Imports, Layout, LoadInfo, Object};
use rsloader_link::{Report, Result, Step, Target};
use std::io::Read;
use std::ops::Range;
use std::time::Instant;

const PAGE_SIZE: usize = 4096;

/// Where a module and its imports are to be.
#[derive(Clone, Copy)]
pub struct Placement {
    /// The address of its first area.
    pub base: u64,
    /// Whether imports get their true addresses where those are known, or all made-up ones.
    pub has_real_imports: bool,
}

impl Kernel {
    /// The start of the kernel's module area, with made-up imports.
    pub fn any_placement(&self) -> Placement {
        Placement {
            base: self.machine.module_area.start,
            has_real_imports: false,
        }
    }

    /// Links `file` and fills in its `verdict`. If that is good, it gives what `inspect` saw of
    /// the module, and the module's memory from the base on.
    pub fn link<T>(
        &self,
        file: &ModuleFile,
        placement: Placement,
        verdict: &mut Verdict,
        inspect: impl FnOnce(&LoadInfo<'_>) -> T,
    ) -> Option<(T, Vec<u8>)> {
        let mut report = Report::default();
        let product = self.steps(file, placement, verdict, &mut report, inspect);
        let product = report.record(product);
        verdict.add_report(&report);
        if !self.series.quotes_namespaces() {
            let reasons = verdict
                .errors
                .iter_mut()
                .filter(|it| it.code == codes::NAMESPACE.name);
            reasons.for_each(|reason| reason.facts.retain(|letter| letter != '"'));
        }
        product.filter(|_| verdict.is_ok())
    }

    fn steps<T>(
        &self,
        file: &ModuleFile,
        placement: Placement,
        verdict: &mut Verdict,
        report: &mut Report,
        inspect: impl FnOnce(&LoadInfo<'_>) -> T,
    ) -> Result<(T, Vec<u8>)> {
        self.admit(file)?;
        let tables = file.tables();
        let abi = self
            .abi
            .or_else(|| Some(tables.as_ref().ok()?.own_abi()))
            .unwrap_or_default();
        if tables.as_ref().is_ok_and(Tables::is_bare) {
            self.admit_bare()?;
        }
        let (mut memory, mut since) = (Vec::new(), Instant::now());
        let mut lap = |phase| {
            let time = std::mem::replace(&mut since, Instant::now()).elapsed();
            verdict.times.0.push((phase, time));
        };
        let environment = Offline {
            kernel: self,
            file,
            abi: &abi,
            placement,
            needs: &mut verdict.needs,
            memory: &mut memory,
            areas: PerArea::default(),
        };
        let linked = rsloader_link::link(environment, report, |step| {
            match step {
                Step::Parsed(object) => verdict.module = Some(object.name.to_string()),
                Step::Matched(object) => {
                    verdict.notes.extend(note_on_kallsyms(object));
                    lap("parse");
                }
                Step::LaidOut => lap("layout"),
                Step::Resolved(..) => lap("resolve"),
            }
            Ok(())
        })?;
        lap("link");

        let seen = inspect(linked.info());
        let types = linked.info().types.lines().to_string();
        let (object, imports) = (&linked.info().object, &linked.info().imports);
        let exports = tables?.exports();
        let exports = exports.iter().map(|export| &export.name[..]);
        let mut view = self.view(object.name.as_bytes(), placement);
        note_rivals(exports.clone(), &view, report);
        view.only = Some(&imports.providers);
        check_unique(exports, &view, None, report)?;
        drop(linked);
        verdict.add_lines(&types);
        Ok((seen, memory))
    }

    pub(super) fn view<'k>(&'k self, module: &'k [u8], placement: Placement) -> View<'k> {
        View {
            kernel: self,
            placement,
            module,
            only: None,
        }
    }

    /// Only rsloader.ko loads a file that has not been through modpost.
    fn admit_bare(&self) -> Result {
        if !self.has_rsloader() {
            return Err(fault!(
                NOT_RELOCATABLE,
                "the file is no .ko, and rsloader.ko, which takes others, does not run on this kernel"
            ));
        }
        match self.has_btf() {
            true => Ok(()),
            false => Err(fault!(
                BAD_BTF,
                "a file that is no .ko takes the kernel's BTF"
            )),
        }
    }

    /// What can be said of a signature without the kernel's keys.
    fn admit(&self, file: &ModuleFile) -> Result {
        match self.signature_gate {
            _ if !self.checks_signatures => Ok(()),
            _ if file.is_signed() && file.signer().is_none() => {
                let errno = Errno(rustix::io::Errno::BADMSG.raw_os_error());
                Err(fault!(BAD_SIGNATURE, "the signature is damaged").with_errno(errno))
            }
            Some(gate) if !file.is_signed() => Err(gate.unsigned()),
            _ => Ok(()),
        }
    }
}

struct Offline<'a> {
    kernel: &'a Kernel,
    file: &'a ModuleFile,
    abi: &'a Abi,
    placement: Placement,
    needs: &'a mut Vec<String>,
    /// From the base on.
    memory: &'a mut Vec<u8>,
    /// Where each area is in that.
    areas: PerArea<Range<usize>>,
}

impl<'a> Environment<'a> for Offline<'a> {
    fn file(&self) -> &'a [u8] {
        self.file.unsigned()
    }

    fn target(&self) -> Target<'a> {
        Target {
            arch: &*self.kernel.machine.arch,
            abi: self.abi,
            config: self.kernel.config,
            vermagic: self.kernel.vermagic.as_bytes(),
            should_stop: || false,
            in_parallel: rsloader_link::target::in_turn,
        }
    }

    fn unknown_tables(&self) -> &'a [&'a [u8]] {
        &self.kernel.unknown_tables
    }

    fn enforcement(&self) -> Option<Enforcement> {
        self.kernel.signature_gate
    }

    fn resolve(&mut self, object: &Object<'a>, report: &mut Report) -> Result<Imports> {
        let view = self.kernel.view(object.name.as_bytes(), self.placement);
        let imports = Imports::resolve(object, &view, report)?;
        let name = |&id| self.kernel.exports.owner_name(id).to_owned();
        self.needs.extend(imports.providers.iter().map(name));
        Ok(imports)
    }

    fn btf(&self) -> Option<&Btf<'_>> {
        // Reading debug data takes the machine's relocations.
        (self.kernel.machine.is_known && self.kernel.has_btf()).then_some(&self.kernel.btf)
    }

    fn module_btf(&self, provider: usize) -> Result<Option<ModuleBtf>> {
        let btf = self.kernel.module_btf(provider);
        btf.map(FileBtf::copy).transpose()
    }

    fn decompress(&self, format: Compression, input: &[u8], output: &mut [u8]) -> Result<bool> {
        let filled = match format {
            Compression::Zlib => flate2::bufread::ZlibDecoder::new(input).read_exact(output),
            Compression::Zstd => zstd::Decoder::new(input).and_then(|mut it| it.read_exact(output)),
        };
        Ok(filled.is_ok())
    }

    /// Puts the areas one after another, or where a shared object has them.
    fn allocate(&mut self, _: &Object<'a>, layout: &Layout<'a>) -> Result {
        let frame = layout.frame.as_ref();
        let mut size = frame.map_or(0, |frame| frame.extent());
        self.areas = PerArea(Area::ALL.map(|area| {
            let start = frame.and_then(|frame| frame.origin(area)).unwrap_or(size);
            size = size.max(start + padded(layout.sizes[area]));
            start..start + layout.sizes[area]
        }));
        let Range { start, end } = self.kernel.machine.module_area;
        let room = (end - start).min(u64::MAX - self.placement.base);
        if size as u64 > room {
            return Err(fault!(
                MODULE_AREA_FULL,
                "the module wants {size} bytes, and the module area, {start:#x}-{end:#x}, has {room}"
            ));
        }
        let reserve = self
            .kernel
            .series
            .percpu_reserve(self.kernel.config.allocation_tags);
        if let size = layout.sizes[Area::PerCpu]
            && size > reserve
        {
            return Err(fault!(
                MODULE_AREA_FULL,
                "the module has {size} bytes of per-CPU data, and the kernel keeps {reserve} for all modules"
            ));
        }
        *self.memory = vec![0; size];
        Ok(())
    }

    fn image(&mut self) -> Image<'_> {
        let mut image = Image::default();
        let areas = self.memory.get_disjoint_mut(self.areas.0.clone());
        for (area, bytes) in Area::ALL
            .into_iter()
            .zip(areas.expect("a layout's areas are apart"))
        {
            image[area].address = self.placement.base + self.areas[area].start as u64;
            (image[area].bytes, image[area].is_zeroed) = (bytes, true);
        }
        image
    }
}

fn note_on_kallsyms(object: &Object<'_>) -> Option<String> {
    let note = "it has import_kallsyms, which taints the kernel; only the running kernel can tell \
                whether those symbols exist, are unique and are not sealed";
    (!object.info.kallsyms.is_empty()).then(|| note.to_owned())
}

/// An export that another module has too is a fault only while that one is loaded.
fn note_rivals<'n>(
    mut names: impl Iterator<Item = &'n [u8]>,
    view: &View<'_>,
    report: &mut Report,
) {
    let rival = names.find_map(|name| Some((name, view.find(name)?.provider?.name)));
    if let Some((name, rival)) = rival {
        let (name, rival) = (SymbolName(name), escaped(rival));
        report.note(format_args!(
            "it cannot be loaded together with {rival}: both export {name}"
        ));
    }
}

/// The room of an area. As in the kernel, no area ends where the next begins.
fn padded(size: usize) -> usize {
    match size {
        0 => 0,
        size => (size + 1).next_multiple_of(PAGE_SIZE),
    }
}
