// SPDX-License-Identifier: GPL-2.0

//! The tables that the kernel follows without looking: docs/validation.md lists what is checked.
//!
//! The checks read the relocated image, so they see what the kernel will see.

mod checker;
mod claims;
mod code;
mod entry_points;
mod exports;
mod flaw;
mod foreign;
mod members;
mod parameters;
mod subsystems;
mod tracing;

pub use checker::{Checker, SITE};
pub use entry_points::EntryPoints;
pub use flaw::{Checked, Flaw};
pub use members::Record;

pub(crate) use code::trace_sites;
pub(crate) use entry_points::check_entry_points;
pub(crate) use flaw::require;

use crate::base::prelude::*;
use crate::link::elf::format::SHT_NOTE;
use crate::link::layout::{Output, TAGS_SECTION};
use crate::link::object::exports as own_exports;
use crate::link::target::Abi;
use crate::link::types::btf;
use crate::link::Area;
use claims::Sharing;

/// The memory that something must be in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// The kernel reads it before init, and never again.
    ReadableAtFirst,
    /// The kernel reads it, for as long as the module is loaded.
    Readable,
    /// The kernel also writes it, before init returns.
    WritableAtFirst,
    /// The kernel may write it at any time.
    Writable,
}

impl Place {
    #[inline]
    fn admits(self, area: Area) -> bool {
        match area {
            Area::Data | Area::Tags => true,
            Area::RoAfterInit => self != Self::Writable,
            Area::Rodata => matches!(self, Self::Readable | Self::ReadableAtFirst),
            Area::InitData | Area::InitRodata => self == Self::ReadableAtFirst,
            _ => false,
        }
    }
}

/// A section that the kernel reads as an array.
pub struct Table {
    /// Its name.
    pub name: &'static [u8],
    /// Where it must be.
    pub place: Place,
    /// The most entries that it may have.
    pub limit: usize,
    /// The size of an entry, which is 0 on a kernel that ignores the section.
    pub entry_size: fn(&Abi) -> usize,
    /// Checks all its entries, given their size.
    pub check: for<'c> fn(&mut Checker<'c>, Record<'c>, usize) -> Checked,
}

/// Makes a [`Table`] for each line. `each` takes the check of one entry, `all` that of the whole.
macro_rules! tables {
    (@each $check:path) => { |checker, table, size| checker.each(table, size, $check) };
    (@limit) => { $crate::base::limits::MAX_ENTRIES };
    (@limit $limit:expr) => { $limit };
    (@all $check:path) => { $check };
    ($($name:expr, $place:ident, $size:expr, $how:ident $check:path $(, $limit:expr)?;)+) => {
        &[$($crate::link::tables::Table {
            name: $name,
            place: $crate::link::tables::Place::$place,
            limit: tables!(@limit $($limit)?),
            entry_size: $size,
            check: tables!(@$how $check),
        }),+]
    };
}
pub(crate) use tables;

/// The size of an address.
pub(crate) const POINTER: usize = size_of::<u64>();
/// The size of an address that is relative to its own place.
pub(crate) const OFFSET: usize = size_of::<i32>();

/// Checks that a `T` may lie at `address`. Rust can read no slice that is not aligned.
fn aligned_for<T>(what: &'static str, address: u64) -> Checked {
    let is_aligned = address % align_of::<T>() as u64 == 0;
    require!(is_aligned, what, address, "is not aligned");
    Ok(())
}

/// The size of an `entry` that points to a struct of `size`, if the kernel has that struct.
fn leading_to(size: usize, entry: usize) -> usize {
    size.min(1) * entry
}

static TABLES: &[Table] = tables! {
    b"__jump_table", WritableAtFirst, |abi| abi.jump_entry.size, all code::jump_labels;
    b".static_call_sites", WritableAtFirst, |abi| abi.static_call_site.size, each code::static_call;
    b"__ex_table", Readable, |abi| abi.exception_table_entry.size, each code::exception;
    b"__bug_table", Writable, |abi| abi.bug_entry.size, each code::bug;
    b"__kcfi_traps", Readable, |_| OFFSET, each code::instruction;
    b"_kprobe_blacklist", Readable, |_| POINTER, each code::instruction, MAX_LINKAGE;
    b"_error_injection_whitelist", Readable, |abi| abi.error_injection_entry.size,
        each code::error_injection, MAX_LINKAGE;
    b".ctors", ReadableAtFirst, |abi| abi.module.ctors.range().len(), each code::constructor;
    b".init_array", ReadableAtFirst, |abi| abi.module.ctors.range().len(), each code::constructor;
    own_exports::TABLE, Readable, |abi| abi.kernel_symbol.size, all exports::check, MAX_LINKAGE;
    b"__param", Readable, |abi| abi.kernel_param.size, all parameters::check, MAX_REGISTERED;
    b"__tracepoints_ptrs", Readable, |abi| leading_to(abi.tracepoint.size, OFFSET),
        each tracing::tracepoint_entry, MAX_REGISTERED;
    b"_ftrace_events", Readable, |abi| leading_to(abi.trace_event_call.size, POINTER),
        each tracing::event, MAX_REGISTERED;
    b"_ftrace_eval_map", Readable, |abi| leading_to(abi.trace_eval_map.size, POINTER),
        each tracing::eval_map, MAX_REGISTERED;
    b"__trace_printk_fmt", WritableAtFirst, |_| POINTER, each tracing::format, MAX_REGISTERED;
    b"__bpf_raw_tp_map", Readable, |abi| abi.bpf_raw_event_map.size, each tracing::raw_event;
    b"___srcu_struct_ptrs", Readable, |abi| leading_to(abi.srcu_usage.size, POINTER),
        each subsystems::srcu, MAX_REGISTERED;
    subsystems::DEBUG_SITES, Writable, |abi| abi._ddebug.size, each subsystems::debug_site;
    b"__dyndbg_classes", Writable, |abi| abi.ddebug_class_map.size, each subsystems::debug_classes;
    b".printk_index", Readable, |abi| leading_to(abi.pi_entry.size, POINTER),
        each subsystems::printk_format;
    b".kunit_test_suites", Readable, |abi| leading_to(abi.kunit_suite.size, POINTER),
        each subsystems::test_suite, MAX_REGISTERED;
    b".kunit_init_test_suites", Readable, |abi| leading_to(abi.kunit_suite.size, POINTER),
        each subsystems::test_suite, MAX_REGISTERED;
    TAGS_SECTION, Writable, |abi| abi.alloc_tag.size, each subsystems::allocation_tag, MAX_LINKAGE;
};

/// Reports the first flaw of each table but the `unknown` ones, and whatever two would both use.
pub(crate) fn check(checker: &mut Checker<'_>, unknown: &[&[u8]], report: &mut Report) -> Result {
    let (object, layout) = (checker.object, checker.layout);
    // The machine's tables come first, as the kernel patches code from them first.
    let all = || object.target.arch.tables().iter().chain(TABLES);
    let mut present = Buffer::new();
    for (step, output) in layout.outputs().iter().enumerate() {
        object.target.pace(step)?;
        let table = all().enumerate().find(|(_, t)| t.name == output.name);
        match table {
            Some((rank, table)) if output.span.size > 0 => present.push((rank, table, output))?,
            _ => checker.admit_strings(output.span),
        }
        report.record(check_note(output));
    }
    sort_by_key(&mut present, |&(rank, ..)| rank)?;
    for &(_, table, output) in present.iter() {
        if !unknown.iter().any(|name| table.name.starts_with(name)) {
            report.record(check_table(checker, table, output));
        }
    }
    report.record(btf::check_references(object));
    report.record(code::check_constructors(checker));
    report.record(subsystems::check_tag_bounds(checker));
    report.verdict()?;
    checker.check_claims()
}

/// sysfs reads a note at its address, which a per-CPU variable does not have.
fn check_note(output: &Output<'_>) -> Result {
    ensure!(
        output.kind != SHT_NOTE || output.span.area != Area::PerCpu,
        BAD_TABLE,
        "section {} is a note, which sysfs cannot show",
        Escaped(output.name)
    );
    Ok(())
}

fn check_table(checker: &mut Checker<'_>, table: &Table, output: &Output<'_>) -> Result {
    let (name, span) = (Escaped(table.name), output.span);
    let entry_size = (table.entry_size)(checker.abi);
    if entry_size == 0 || checker.awaits_relocation(span) {
        return Ok(());
    }
    ensure!(
        span.size % entry_size == 0,
        BAD_TABLE,
        "{name} has {} bytes, which is no multiple of its entries' {entry_size}",
        span.size
    );
    ensure!(
        span.size / entry_size <= table.limit,
        TOO_LARGE,
        "{name} has {} entries; the limit is {}",
        span.size / entry_size,
        table.limit
    );
    ensure!(
        table.place.admits(span.area),
        BAD_TABLE,
        "the flags of {name} put it in the module's {}, where the kernel cannot use it",
        span.area.name()
    );
    let entries = checker.whole(span);
    let checked = checker
        .claim(entries, "a table", Sharing::Never)
        .and_then(|()| (table.check)(checker, entries, entry_size));
    checked.map_err(|flaw| checker.fault(format_args!("entry {} of {name}: ", checker.entry), flaw))
}
