// SPDX-License-Identifier: GPL-2.0

//! Tracepoints and trace events, which the kernel registers before init.

use super::claims::Sharing;
use super::code::{call_key, own_key};
use super::members::members;
use super::{require, Checked, Checker, Place, Record};
use crate::link::target::Member;

/// `TRACE_EVENT_FL_TRACEPOINT`: an event is named by its tracepoint.
const FROM_TRACEPOINT: u64 = 1 << 3;
/// `TRACE_EVENT_FL_DYNAMIC` and the four kinds of probe: an event is part of a larger struct.
const DYNAMIC: u64 = 0x1f << 4;
/// `TRACE_EVENT_FL_CUSTOM`: an event has its own name, whatever else it says.
const CUSTOM: u64 = 1 << 9;
/// `TRACE_FUNCTION_TYPE`: in place of a field's type, it says that a function defines the rest.
const DEFINED_BY_FUNCTION: u64 = u64::MAX;

pub(super) fn tracepoint_entry<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    tracepoint(checker, entry.pointer())
}

fn tracepoint(checker: &mut Checker<'_>, address: u64) -> Checked {
    const WHAT: &str = "the tracepoint";
    let abi = checker.abi.tracepoint;
    let point = checker.aligned(WHAT, address, abi.size, Place::Writable)?;
    let key = abi.key.range();
    checker.claim(point.part(0..key.start), WHAT, Sharing::Whole)?;
    checker.claim(point.part(key.end..abi.size), WHAT, Sharing::Whole)?;
    own_key(checker, point.at(abi.key).address)?;
    members!(checker, point, abi => name: String, iterator: Code, probestub: Code, funcs: Zero)?;
    if let key @ 1.. = point.at(abi.static_call_key).pointer() {
        call_key(checker, key)?;
        let address = point.at(abi.static_call_tramp).pointer();
        let arch = checker.object.target.arch;
        arch.check_trampoline(checker, address)?;
    }
    if let ext @ 1.. = point.at(abi.ext).pointer() {
        let abi = checker.abi.tracepoint_ext;
        let ext = checker.constant("its ext", ext, abi.size)?;
        members!(checker, ext, abi => regfunc: MaybeFunction, unregfunc: MaybeFunction)?;
    }
    Ok(())
}

fn any_tracepoint(checker: &mut Checker<'_>, address: u64) -> Checked {
    if checker.imports(address, b"__tracepoint_") {
        return Ok(());
    }
    tracepoint(checker, address)
}

pub(super) fn event<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let abi = checker.abi.trace_event_call;
    let call = checker.variable("the event", entry.pointer(), abi.size, Sharing::Never)?;
    let flags = call.at(abi.flags);
    let is_static = flags.number() & DYNAMIC == 0;
    require!(is_static, "its flags", flags.address, "are a probe's");
    if flags.number() & (FROM_TRACEPOINT | CUSTOM) == FROM_TRACEPOINT {
        any_tracepoint(checker, call.at(abi.name).pointer())?;
    } else {
        members!(checker, call, abi => name: String)?;
    }
    members!(checker, call, abi =>
        perf_refcount: Zero, perf_events: Zero, prog_array: Zero, perf_perm: MaybeFunction)?;
    // The kernel replaces the names of constants in the format with their values.
    let format = call.at(abi.print_fmt).pointer();
    let format = checker.measure("its print_fmt", format, Place::Writable)?;
    checker.claim(format, "an event's format", Sharing::Whole)?;
    printer(checker, call.at(abi.event))?;
    class(checker, call.at(abi.class).pointer())
}

fn printer<'c>(checker: &mut Checker<'c>, event: Record<'c>) -> Checked {
    let abi = checker.abi.trace_event;
    members!(checker, event, abi => node: Zero, number: Zero)?;
    let (address, abi) = (
        event.at(abi.funcs).pointer(),
        checker.abi.trace_event_functions,
    );
    let functions = checker.variable("its funcs", address, abi.size, Sharing::Whole)?;
    members!(checker, functions, abi =>
        trace: MaybeFunction, raw: MaybeFunction, hex: MaybeFunction, binary: MaybeFunction)
}

fn class(checker: &mut Checker<'_>, address: u64) -> Checked {
    let abi = checker.abi.trace_event_class;
    let class = checker.variable("its class", address, abi.size, Sharing::Whole)?;
    let system = class.at(abi.system).pointer();
    let is_named = checker.text("its system", system)? != b"TRACE_SYSTEM";
    require!(is_named, "its system", system, "was never defined");
    members!(checker, class, abi => probe: Function, perf_probe: MaybeFunction)?;
    // The kernel calls these while it loads the module.
    let hooks: [(_, Member, &[u8]); 3] = [
        ("its raw_init", abi.raw_init, b"trace_event_raw_init\0"),
        ("its reg", abi.reg, b"trace_event_reg\0"),
        ("its get_fields", abi.get_fields, b"\0"),
    ];
    for (what, member, usual) in hooks {
        let hook = class.at(member).pointer();
        if hook != 0 && !checker.imports(hook, usual) {
            checker.entry_point(what, hook)?;
        }
    }
    let list = class.at(abi.fields);
    let mut links = list.split(size_of::<u64>());
    let is_empty = links.all(|link| link.pointer() == list.address);
    require!(is_empty, "its fields", list.address, "are no empty list");
    if let ids @ 1.. = class.at(abi.btf_ids).pointer() {
        checker.constant("its btf_ids", ids, size_of::<u32>())?;
    }
    fields(checker, class.at(abi.fields_array).pointer())
}

fn fields(checker: &mut Checker<'_>, address: u64) -> Checked {
    let abi = checker.abi.trace_event_fields;
    checker
        .terminated("its fields_array", address, abi.size, |checker, field| {
            match field.at(abi.kind).pointer() {
                0 => return Ok(false),
                DEFINED_BY_FUNCTION => members!(checker, field, abi => name: Function)?,
                _ => members!(checker, field, abi => kind: String, name: String)?,
            }
            Ok(true)
        })
        .and_then(|all| checker.claim(all, "an event's fields", Sharing::Freely))
}

pub(super) fn eval_map<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let abi = checker.abi.trace_eval_map;
    let map = checker.early("the map", entry.pointer(), abi.size, Place::Readable)?;
    members!(checker, map, abi => system: String)?;
    let address = map.at(abi.eval_string).pointer();
    let name = checker.text("its name", address)?;
    let value = map.at(abi.eval_value).number() as i64;
    let digits = value.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1;
    let fits = digits + usize::from(value < 0) <= name.len();
    let problem = "is shorter than the value that is to replace it";
    require!(fits, "its name", address, problem);
    Ok(())
}

pub(super) fn format<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    match entry.pointer() {
        0 => Ok(()),
        format => checker.text("the format", format).map(drop),
    }
}

pub(super) fn raw_event<'c>(checker: &mut Checker<'c>, entry: Record<'c>) -> Checked {
    let abi = checker.abi.bpf_raw_event_map;
    members!(checker, entry, abi => bpf_func: Function)?;
    any_tracepoint(checker, entry.at(abi.tp).pointer())
}
