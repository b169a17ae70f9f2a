// SPDX-License-Identifier: GPL-2.0

//! A bare object's exports, which modpost would have turned into the kernel's table.

use crate::base::prelude::*;
use crate::link::elf::format::{index, Rela, STB_LOCAL};
use crate::link::elf::{Elf, Shndx, Symbols};
use crate::link::{shared, Image, Layout, Target};

/// The section in which `EXPORT_SYMBOL` leaves a licence, a namespace and a pointer.
pub const SECTION: &[u8] = b".export_symbol";
/// The kernel's table of exports.
pub const TABLE: &[u8] = b"__ksymtab";
/// One byte of flags for each entry of [`TABLE`].
pub const FLAGS: &[u8] = b"__kflagstab";
/// One checksum for each entry of [`TABLE`].
pub const CRCS: &[u8] = b"__kcrctab";
/// The names and namespaces of [`TABLE`].
pub const STRINGS: &[u8] = b"__ksymtab_strings";
/// The bit in [`FLAGS`] of a GPL-only export.
pub const GPL_ONLY: u8 = 1;

/// One `EXPORT_SYMBOL`.
#[derive(Clone, Copy)]
pub struct OwnExport<'a> {
    /// The name.
    pub name: &'a [u8],
    /// The namespace, which may be empty.
    pub namespace: &'a [u8],
    /// Whether only GPL-compatible modules may import it.
    pub is_gpl_only: bool,
    symbol: usize,
}

impl OwnExport<'_> {
    /// What it adds to [`STRINGS`].
    pub fn strings_size(&self) -> usize {
        self.name.len() + self.namespace.len() + 2
    }
}

/// The exports, sorted by name as the kernel's search needs them.
pub fn parse<'a>(elf: &Elf<'a>, symbols: &Symbols<'a>) -> Result<Buffer<OwnExport<'a>>> {
    let mut exports = Buffer::new();
    let mut add = |data: &'a [u8], pointers: &mut dyn Iterator<Item = (usize, usize)>| {
        let mut start = 0;
        for (pointer, number) in pointers {
            ensure!(
                exports.len() < MAX_LINKAGE,
                TOO_LARGE,
                "the object has more than the limit of {MAX_LINKAGE} exports"
            );
            let strings = data.get(start..pointer).unwrap_or_default();
            exports.push(entry(strings, pointer, number, symbols)?)?;
            start = pointer.saturating_add(size_of::<u64>());
        }
        Ok(())
    };
    for (table, section) in elf.relocations().filter(|(_, target)| target.is(SECTION)) {
        let relas = table.entries::<Rela>()?.iter();
        let place = |rela: &Rela| (index(rela.r_offset.get()), index(rela.r_sym.get()));
        add(section.data, &mut relas.map(place))?;
    }
    if let Some(section) = elf.is_shared().then(|| elf.find(SECTION)).flatten() {
        let pointers = shared::export_pointers(section, symbols)?;
        add(section.data, &mut pointers.iter().copied())?;
    }
    sort_by_key(&mut exports, |export| export.name)?;
    for (export, next) in exports.iter().zip(exports.iter().skip(1)) {
        ensure!(
            export.name != next.name,
            BAD_EXPORT,
            "{} is exported twice",
            SymbolName(export.name)
        );
    }
    Ok(exports)
}

/// The export of the symbol with this `number`, whose `strings` precede the offset `pointer`.
fn entry<'a>(
    strings: &'a [u8],
    pointer: usize,
    number: usize,
    symbols: &Symbols<'a>,
) -> Result<OwnExport<'a>> {
    let mut strings = strings.split(|&byte| byte == 0);
    let parts = (strings.next(), strings.next(), strings.next());
    let ((Some(license @ (b"" | b"GPL")), Some(namespace), Some(b"")), Some((symbol, shndx))) =
        (parts, symbols.get(number))
    else {
        return Err(fault!(
            BAD_SECTION,
            "the entry before .export_symbol+{pointer:#x} is not a licence, a namespace and a symbol"
        ));
    };
    let name = symbols.name(symbol);
    ensure!(
        matches!(shndx, Shndx::Section(_)) && symbol.binding() != STB_LOCAL && !name.is_empty(),
        BAD_EXPORT,
        "the export at .export_symbol+{pointer:#x}, \"{}\", is not a global symbol of this object",
        SymbolName(name)
    );
    ensure!(
        namespace.len() <= MAX_NAME,
        TOO_LARGE,
        "the namespace of {} is longer than the limit of {MAX_NAME} bytes",
        SymbolName(name)
    );
    Ok(OwnExport {
        name,
        namespace,
        is_gpl_only: !license.is_empty(),
        symbol: number,
    })
}

/// Fills the three sections that the layout reserved, given the address of each symbol.
pub(crate) fn write(
    exports: &[OwnExport<'_>],
    target: &Target<'_>,
    layout: &Layout<'_>,
    addresses: &[u64],
    image: &mut Image<'_>,
) -> Result {
    let spans = [TABLE, FLAGS, STRINGS].map(|name| layout.span(name));
    let ([_, ..], [Some(table), Some(flags), Some(strings)]) = (exports, spans) else {
        return Ok(());
    };
    let texts = exports
        .iter()
        .flat_map(|e| [e.name, b"\0", e.namespace, b"\0"]);
    for (byte, text) in image.bytes_mut(strings)?.iter_mut().zip(texts.flatten()) {
        *byte = *text;
    }
    for (flag, export) in image.bytes_mut(flags)?.iter_mut().zip(exports) {
        *flag = if export.is_gpl_only { GPL_ONLY } else { 0 };
    }

    let abi = target.abi.kernel_symbol;
    let (mut at, mut name) = (image.address(table), image.address(strings));
    let records = image.bytes_mut(table)?.chunks_exact_mut(abi.size.max(1));
    for (record, export) in records.zip(exports) {
        let value = addresses.get(export.symbol).copied().unwrap_or_default();
        let namespace = name.wrapping_add(export.name.len() as u64 + 1);
        for (field, to) in [
            (abi.value, value),
            (abi.name, name),
            (abi.namespace, namespace),
        ] {
            let distance = to.wrapping_sub(at.wrapping_add(field.offset as u64)) as i64;
            let slot = record
                .get_mut(field.offset..)
                .and_then(<[u8]>::first_chunk_mut);
            let (Ok(distance), Some(slot)) = (i32::try_from(distance), slot) else {
                let name = SymbolName(export.name);
                return Err(fault!(BAD_EXPORT, "{name} is not in the module's memory"));
            };
            *slot = distance.to_le_bytes();
        }
        at = at.wrapping_add(abi.size as u64);
        name = name.wrapping_add(export.strings_size() as u64);
    }
    Ok(())
}
