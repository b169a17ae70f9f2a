// SPDX-License-Identifier: GPL-2.0

//! What must hold for any bytes at all. Each function panics where it does not.

use crate::kernel::Kernel;
use rsloader_link::base::text::SymbolName;
use rsloader_link::elf::Elf;
use rsloader_link::layout::Frame;
use rsloader_link::object::modinfo_entries;
use rsloader_link::signature::{self, Signer};
use rsloader_link::unpack::{self, Compression, Format, gzip, xz, zstd};
use rsloader_link::{Area, Layout, Object, Report, Result, survey_relocations};

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// No file can forge a line of a report, or put a control character into one.
pub fn report_is_text(report: &Report) {
    let facts = report.faults().map(|fault| fault.facts().to_string());
    for line in facts.chain(report.notes().map(|note| note.to_string())) {
        assert!(is_plain(&line) && !line.is_empty(), "{line:?}");
    }
}

/// A file that parses has a layout whose sections keep apart and within their areas. Returns
/// whether it has one, and so whether that was tested.
pub fn parse(kernel: &Kernel, file: &[u8]) -> bool {
    let mut report = Report::default();
    let laid_out = lay_out(kernel, file, &mut report);
    let is_laid_out = report.record(laid_out).is_some();
    report_is_text(&report);
    is_laid_out
}

fn lay_out(kernel: &Kernel, file: &[u8], report: &mut Report) -> Result {
    let elf = Elf::parse(file)?;
    assert!(elf.extent() <= file.len());
    assert!(elf.build_id().is_none_or(|id| id.len() < file.len()));
    assert!(modinfo_entries(&elf).all(|(key, _)| !key.contains(&0)));
    let object = Object::parse(file, kernel.target(), kernel.force, report)?;
    for (_, symbol, _) in object.symbols.iter().take(256) {
        let name = object.symbols.name(symbol);
        if name.starts_with(b"_R") {
            assert!(is_plain(&SymbolName(name).to_string()));
        }
    }
    object.check_build(report);
    let layout = Layout::new(&object, report)?;
    survey_relocations(&object, &layout, report);
    for area in Area::ALL {
        let spans = layout.outputs().iter().map(|output| output.span);
        let end = spans.filter(|span| span.area == area).fold(0, |end, span| {
            assert!(span.offset >= end);
            span.range().end
        });
        assert!(end <= layout.sizes[area]);
    }
    if let Some(frame) = &layout.frame {
        keeps_its_distances(&object, &layout, frame);
    }
    Ok(())
}

/// Each section of a shared object is where its linker put it, and no two areas touch.
fn keeps_its_distances(object: &Object<'_>, layout: &Layout<'_>, frame: &Frame) {
    for section in object.elf.sections() {
        if let Some(span) = layout.input_span(section.index) {
            let address = frame.origin(span.area).expect("an origin") + span.offset;
            assert_eq!(address as u64, section.header.sh_addr.get());
        }
    }
    let placed = Area::ALL.into_iter().filter(|&area| layout.sizes[area] > 0);
    let placed = placed.map(|area| (frame.origin(area).expect("an origin"), layout.sizes[area]));
    let mut placed: Vec<_> = placed.collect();
    placed.sort_unstable();
    let end = placed.into_iter().fold(0, |end, (origin, size)| {
        assert!(origin >= end && origin % Frame::PAGE == 0);
        origin + size + Frame::PAGE
    });
    assert!(end <= frame.extent());
}

/// A file is refused with a reason, or it has its entry points in its code. Returns whether it links.
pub fn link(kernel: &Kernel, file: &[u8]) -> bool {
    let module = match kernel.link(file) {
        Ok(module) => module,
        Err(report) => {
            assert!(report.errno().is_some());
            report_is_text(&report);
            return false;
        }
    };
    for address in [module.init, module.exit].into_iter().flatten() {
        let code = module.sections.values().filter(|s| s.area.is_text());
        let mut offsets = code.map(|s| (s.area, address.wrapping_sub(s.address)));
        assert!(offsets.any(|(area, offset)| offset < module.memory[area].len() as u64));
    }
    true
}

/// Each item of a stream takes some of it, so that splitting it ends. Returns their number.
pub fn split(mut bytes: &[u8], crc32: xz::Crc32) -> usize {
    let mut report = Report::default();
    let mut count = 0;
    while let Some(rest) = report.record(after_item(bytes, crc32)) {
        assert!(rest.len() < bytes.len() && bytes.ends_with(rest));
        (bytes, count) = (rest, count + 1);
    }
    report_is_text(&report);
    count
}

fn after_item(bytes: &[u8], crc32: xz::Crc32) -> Result<&[u8]> {
    let rest = match Format::of(bytes).ok_or_else(|| Format::unknown(bytes))? {
        Format::Params => {
            let (line, rest) = unpack::split_params(bytes)?;
            assert!(!line.contains(&0) && !line.contains(&b'\n'));
            return Ok(rest);
        }
        Format::Elf => {
            let (object, rest) = unpack::split_object(bytes);
            assert_eq!(object.len() + rest.len(), bytes.len());
            assert!(signature::split(object).is_none_or(|(body, _)| object.starts_with(body)));
            assert!(Signer::of(object).is_none_or(|signer| is_plain(&signer.to_string())));
            return Ok(rest);
        }
        Format::Packed(Compression::Xz) => {
            let stream = xz::Stream::parse(bytes, crc32)?;
            assert_eq!(stream.size, stream.blocks.iter().map(|b| b.size).sum());
            stream.rest
        }
        // What lies between a header and a trailer is for the kernel's decoders.
        Format::Packed(Compression::Gzip) => gzip::after_trailer(gzip::after_header(bytes)?, 0, 0)?,
        Format::Packed(Compression::Zstd) => {
            let beginning = zstd::Beginning::of(bytes);
            // Only the window may differ, and only by being smaller.
            let mut pairs = beginning.bytes().iter().zip(bytes).enumerate();
            assert!(
                pairs.all(|(at, (new, old))| new == old
                    || at == zstd::Beginning::CHANGED - 1 && new < old)
            );
            &bytes[4..]
        }
    };
    unpack::check_after_packed(rest, true).map(|()| rest)
}
