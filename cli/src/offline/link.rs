// SPDX-License-Identifier: GPL-2.0

//! The steps of a link, in the order in which src/load/mod.rs takes them in the kernel.

use super::exports::View;
use super::{Kernel, SignatureGate};
use crate::file::ModuleFile;
use crate::output::escaped;
use crate::verdict::{Verdict, fault};
use rsloader_link::base::fault::Errno;
use rsloader_link::base::text::SymbolName;
use rsloader_link::image::Region;
use rsloader_link::imports::check_unique;
use rsloader_link::layout::Frame;
use rsloader_link::object::Force;
use rsloader_link::{Area, Exports, Image, Imports, Layout, Object, survey_relocations};
use rsloader_link::{Relocated, Report, Result, Target};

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
        inspect: impl FnOnce(&Relocated<'_, '_>, &Image<'_>) -> T,
    ) -> Option<(T, Vec<u8>)> {
        let mut report = Report::default();
        let product = self.steps(file, placement, verdict, &mut report, inspect);
        let product = report.record(product);
        verdict.add_report(&report);
        product.filter(|_| verdict.is_ok())
    }

    fn steps<T>(
        &self,
        file: &ModuleFile,
        placement: Placement,
        verdict: &mut Verdict,
        report: &mut Report,
        inspect: impl FnOnce(&Relocated<'_, '_>, &Image<'_>) -> T,
    ) -> Result<(T, Vec<u8>)> {
        let Verdict {
            times,
            module,
            needs,
            ..
        } = verdict;
        self.admit(file)?;
        let object = times.measure("parse", || {
            Object::parse(file.unsigned(), self.target(), Force::default(), report)
        })?;
        *module = Some(object.name.to_string());
        self.admit_unexported(&object, report)?;
        self.admit_forced(&object, report)?;
        object.check_build(report);
        report.verdict()?;
        let layout = times.measure("layout", || Layout::new(&object, report))?;

        let mut view = View {
            kernel: self,
            placement,
            module: object.name.as_bytes(),
            only: None,
        };
        let imports = times.measure("resolve", || Imports::resolve(&object, &view, report))?;
        let providers = imports.providers.iter();
        needs.extend(providers.map(|&id| self.exports.owner_name(id).to_owned()));
        if report.errno().is_some() {
            survey_relocations(&object, &layout, report);
            report.verdict()?;
        }

        times.measure("link", || {
            let mut memory = vec![0; self.memory_size(&layout, placement)?];
            let mut image = divide(&mut memory, &layout, placement);
            let relocated =
                Relocated::write(&object, &layout, &imports.bindings, &mut image, report)?;
            let seen = inspect(&relocated, &image);
            relocated.finish(&mut image, None, report)?;

            let exports = file.tables()?.exports();
            let names = exports.iter().map(|export| &export.name[..]);
            note_rivals(names.clone(), &view, report);
            view.only = Some(&imports.providers);
            check_unique(names, &view, None, report)?;
            Ok((seen, memory))
        })
    }

    fn target(&self) -> Target<'_> {
        Target {
            arch: self.machine.arch,
            abi: &self.abi,
            config: self.config,
            vermagic: self.vermagic.as_bytes(),
            should_stop: || false,
            side_by_side: rsloader_link::target::in_turn,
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
            Some(gate) if !file.is_signed() => {
                let fault = fault!(
                    UNSIGNED,
                    "the file has no signature, and {} requires one",
                    gate.name()
                );
                Err(fault.with_errno(gate.errno()))
            }
            _ => Ok(()),
        }
    }

    fn admit_unexported(&self, object: &Object<'_>, report: &mut Report) -> Result {
        match self.signature_gate {
            _ if object.info.kallsyms.is_empty() => {}
            None => report.note(format_args!(
                "it has import_kallsyms, which taints the kernel; only the running kernel can tell \
                 whether those symbols exist, are unique and are not sealed"
            )),
            Some(gate) => {
                let gate = gate.name();
                return Err(fault!(
                    KALLSYMS_REFUSED,
                    "{gate} refuses a module that has import_kallsyms"
                ));
            }
        }
        Ok(())
    }

    fn admit_forced(&self, object: &Object<'_>, report: &mut Report) -> Result {
        match self.signature_gate {
            _ if !object.is_unversioned() => {}
            None => report.note(format_args!(
                "it has no vermagic, so its load is a forced one, which taints the kernel"
            )),
            Some(gate) => {
                let fault = fault!(
                    FORCE_REFUSED,
                    "the file has no vermagic, and {} refuses a forced load",
                    gate.name()
                );
                return Err(fault.with_errno(gate.errno()));
            }
        }
        Ok(())
    }

    fn memory_size(&self, layout: &Layout<'_>, placement: Placement) -> Result<usize> {
        let packed = || layout.sizes.0.into_iter().map(padded).sum();
        let size = layout.frame.as_ref().map_or_else(packed, Frame::extent);
        let std::ops::Range { start, end } = self.machine.module_area;
        let room = (end - start).min(u64::MAX - placement.base);
        match size as u64 <= room {
            true => Ok(size),
            false => Err(fault!(
                MODULE_AREA_FULL,
                "the module wants {size} bytes, and the module area, {start:#x}-{end:#x}, has {room}"
            )),
        }
    }
}

impl SignatureGate {
    fn name(self) -> &'static str {
        match self {
            Self::SigEnforce => "module.sig_enforce",
            Self::Lockdown => "lockdown",
        }
    }

    fn errno(self) -> Errno {
        match self {
            Self::SigEnforce => Errno::EKEYREJECTED,
            Self::Lockdown => Errno::EPERM,
        }
    }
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

/// Puts the areas one after another, or where a shared object has them.
fn divide<'m>(mut memory: &'m mut [u8], layout: &Layout<'_>, placement: Placement) -> Image<'m> {
    let origin = |area| layout.frame.as_ref().and_then(|frame| frame.origin(area));
    let mut areas = Area::ALL;
    areas.sort_by_key(|&area| origin(area));
    let (mut image, mut next) = (Image::default(), 0);
    for area in areas {
        let (start, size) = (origin(area).unwrap_or(next), layout.sizes[area]);
        let (room, rest) = std::mem::take(&mut memory)[start - next..].split_at_mut(padded(size));
        (memory, next) = (rest, start + room.len());
        image[area] = Region {
            is_zeroed: false,
            address: placement.base + start as u64,
            bytes: &mut room[..size],
        };
    }
    image
}
