// SPDX-License-Identifier: GPL-2.0

//! Every type of a file reads as gimli reads it.

#![allow(non_upper_case_globals, reason = "the names are DWARF's")]

use crate::generated;
use gimli::{AttributeValue, EndianSlice, LittleEndian, UnitOffset, constants::*};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use rsloader_link::base::buffer::Buffer;
use rsloader_link::types::{Graph, Kind};
use rsloader_link_tests::fixture::make;
use rsloader_link_tests::types::{DEBUG_FLAGS, HEADER, MODULE, dwarf, module};

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Unit<'u, 'a> = gimli::UnitRef<'u, Reader<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// A section with its offsets relocated.
fn section(file: &object::File<'_>, name: &str) -> Vec<u8> {
    let Some(section) = file.section_by_name(name) else {
        return Vec::new();
    };
    let mut bytes = section.data().unwrap().to_vec();
    for (offset, relocation) in section.relocations() {
        if let (32, RelocationTarget::Symbol(symbol)) = (relocation.size(), relocation.target()) {
            let value =
                file.symbol_by_index(symbol).unwrap().address() as i64 + relocation.addend();
            bytes[offset as usize..][..4].copy_from_slice(&(value as u32).to_le_bytes());
        }
    }
    bytes
}

fn id(unit: Unit<'_, '_>, offset: UnitOffset) -> u32 {
    offset.to_debug_info_offset(&unit.header).unwrap().0 as u32
}

fn target(unit: Unit<'_, '_>, entry: &Entry<'_>) -> u32 {
    match entry.attr_value(DW_AT_type) {
        None => 0,
        Some(AttributeValue::UnitRef(offset)) => id(unit, offset),
        Some(AttributeValue::DebugInfoRef(offset)) => offset.0 as u32,
        other => panic!("{other:?}"),
    }
}

fn number(entry: &Entry<'_>, name: DwAt) -> Option<u64> {
    let value = entry.attr_value(name)?;
    value
        .udata_value()
        .or(value.sdata_value().map(|n| n as u64))
}

fn name<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>) -> &'a [u8] {
    let name = entry.attr_value(DW_AT_name);
    name.map_or(&[], |name| unit.attr_string(name).unwrap().slice())
}

fn children<'a>(unit: Unit<'_, 'a>, parent: &Entry<'a>) -> Vec<Entry<'a>> {
    let mut tree = unit.entries_tree(Some(parent.offset())).unwrap();
    let (mut nodes, mut all) = (tree.root().unwrap().children(), Vec::new());
    while let Some(node) = nodes.next().unwrap() {
        all.push(node.entry().clone());
    }
    all
}

/// The name, value, width and type of a member, enumerator or parameter.
fn part<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>) -> Option<(&'a [u8], u64, u32, u32)> {
    let number = |name| number(entry, name);
    let bits = number(DW_AT_bit_size).unwrap_or(0);
    let (name, value) = match entry.tag() {
        DW_TAG_formal_parameter | DW_TAG_unspecified_parameters => (&[][..], 0),
        DW_TAG_enumerator => (name(unit, entry), number(DW_AT_const_value).unwrap()),
        DW_TAG_member => {
            let bytes = number(DW_AT_data_member_location).unwrap_or(0);
            let offset = match number(DW_AT_bit_offset) {
                Some(top) => (8 * (bytes + number(DW_AT_byte_size)?) - bits).wrapping_sub(top),
                None => number(DW_AT_data_bit_offset).unwrap_or(8 * bytes),
            };
            (name(unit, entry), offset)
        }
        _ => return None,
    };
    Some((name, value, bits as u32, target(unit, entry)))
}

fn compare_entry<'a>(ours: &impl Graph, unit: Unit<'_, 'a>, entry: &Entry<'a>) -> bool {
    let id = id(unit, entry.offset());
    let kinds: &[Kind] = match entry.tag() {
        DW_TAG_typedef | DW_TAG_const_type | DW_TAG_volatile_type => {
            let [outer, inner] = [id, target(unit, entry)].map(|id| ours.get(id).unwrap().id);
            assert_eq!(outer, inner);
            return true;
        }
        DW_TAG_base_type => &[Kind::Signed, Kind::Unsigned, Kind::Float, Kind::Foreign],
        DW_TAG_pointer_type => &[Kind::Pointer],
        DW_TAG_array_type => &[Kind::Array],
        DW_TAG_structure_type => &[Kind::Struct],
        DW_TAG_union_type => &[Kind::Union],
        DW_TAG_enumeration_type => &[Kind::Enum],
        DW_TAG_subroutine_type | DW_TAG_subprogram => &[Kind::Function],
        _ => return false,
    };
    let (found, children) = (ours.get(id).unwrap(), children(unit, entry));
    assert!(kinds.contains(&found.kind), "{found:?}");
    assert_eq!((found.id, found.target), (id, target(unit, entry)));
    match found.kind {
        Kind::Pointer | Kind::Function => {}
        Kind::Array => {
            let count = |d| number(d, DW_AT_count).or(number(d, DW_AT_upper_bound).map(|n| n + 1));
            let counts = children.iter().map(|d| count(d).unwrap_or(0));
            assert_eq!(found.size, counts.product());
        }
        _ => {
            assert_eq!(found.name.as_bytes(), name(unit, entry));
            assert_eq!(found.size, number(entry, DW_AT_byte_size).unwrap_or(0));
        }
    }
    let mut parts = Buffer::new();
    ours.parts(id, &mut parts).unwrap();
    let parts = parts
        .iter()
        .map(|p| (p.name.as_bytes(), p.value, p.bits, p.id));
    let expected = children.iter().filter_map(|child| part(unit, child));
    assert_eq!(parts.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    true
}

fn compare_file(bytes: &[u8]) {
    let ours = dwarf(bytes).unwrap().unwrap();
    let plain = make(
        "objcopy --decompress-debug-sections in out",
        &[("in", bytes)],
    );
    let file = object::File::parse(&*plain).unwrap();
    let sections = gimli::DwarfSections::load(|id| Ok::<_, ()>(section(&file, id.name()))).unwrap();
    let theirs = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let (mut headers, mut types) = (theirs.units(), 0);
    while let Some(header) = headers.next().unwrap() {
        let unit = theirs.unit(header).unwrap();
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs().unwrap() {
            types += usize::from(compare_entry(&ours, unit.unit_ref(&theirs), entry));
        }
    }
    assert!(types > 20, "only {types} types");
}

#[test]
fn gcc_is_read_as_gimli_reads_it() {
    for (seed, flags) in (100..124).zip(DEBUG_FLAGS.iter().cycle()) {
        compare_file(&generated::object(&generated::header(seed, None).0, flags));
    }
}

#[test]
fn units_of_several_versions_are_read_as_gimli_reads_them() {
    let first = generated::object(&generated::header(0, None).0, "-gdwarf-4");
    let second = module(HEADER, MODULE, "-gdwarf-5");
    compare_file(&make(
        "as --noexecstack --gdwarf-2 c.s -o c && ld -r a c b -o out",
        &[("a", &first), ("b", &second), ("c.s", b"nop\n")],
    ));
}

/// LLVM's DWARF 5 has its strings by index, and no references to siblings.
#[test]
fn llvm_is_read_as_gimli_reads_it() {
    const SOURCE: &[u8] = b"
        pub union Word { pub whole: u64, pub bytes: [u8; 8] }
        #[repr(i16)] pub enum Level { Low = -300, High = 300 }
        pub fn sum(_: &Word, _: Level, all: Vec<Option<fn(f32) -> usize>>) -> usize { all.len() }";
    for version in [4, 5] {
        let flags = format!("-g -Cdwarf-version={version} --crate-type=lib --emit=obj");
        compare_file(&make(
            &format!("rustc {flags} in.rs -o out"),
            &[("in.rs", SOURCE)],
        ));
    }
}
