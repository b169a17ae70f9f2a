// SPDX-License-Identifier: GPL-2.0

//! Parameters, which the kernel sets before init, shows in sysfs and frees after exit.

use super::members::members;
use super::{aligned_for, require, Checked, Checker, Flaw, Place, Record};
use crate::base::fault::codes;
use crate::base::prelude::*;
use crate::link::elf::format::index;
use crate::link::Running;

/// The permissions that sysfs allows.
const PERMISSIONS: u64 = 0o664;
/// The longest name of a file.
const NAME_MAX: usize = 255;
const NAME: &str = "its name";
const OPS: &str = "its ops";
const VALUE: &str = "its variable";

/// What the kernel's own operations take a parameter's argument for.
#[derive(Clone, Copy)]
enum Kind {
    /// A number of this many bytes.
    Number(usize),
    /// A pointer to a string.
    Pointer,
    /// A `struct kparam_string`.
    Buffer,
    /// A `struct kparam_array`.
    Array,
    /// The operations are not the kernel's own, so only they know.
    Custom,
}

impl Kind {
    /// The kind that the kernel's operations, or one of their functions, called `name` work on.
    fn of(name: &[u8]) -> Option<Self> {
        let prefixes = [
            &b"param_ops_"[..],
            b"param_set_",
            b"param_get_",
            b"param_free_",
        ];
        let name = until_nul(name);
        let kind = prefixes
            .iter()
            .find_map(|prefix| name.strip_prefix(*prefix));
        Some(match kind.unwrap_or_default() {
            b"byte" | b"bool" | b"invbool" | b"bool_enable_only" => Self::Number(1),
            b"short" | b"ushort" => Self::Number(2),
            b"int" | b"uint" | b"hexint" | b"bint" => Self::Number(4),
            b"long" | b"ulong" | b"ullong" => Self::Number(8),
            b"charp" => Self::Pointer,
            b"string" | b"copystring" => Self::Buffer,
            _ if name == b"param_array_ops" => Self::Array,
            _ => return None,
        })
    }
}

pub(super) fn check<'c>(checker: &mut Checker<'c>, table: Record<'c>, size: usize) -> Checked {
    let abi = checker.abi.kernel_param;
    let this_module = checker.whole(checker.layout.this_module).address;
    let mut files = Buffer::new();
    checker.each(table, size, |checker, entry| {
        aligned_for::<u64>("the entry", entry.address)?;
        let address = entry.at(abi.name).pointer();
        let name = checker.text(NAME, address)?;
        let is_fit = (1..=NAME_MAX).contains(&name.len()) && !name.contains(&b'/');
        require!(is_fit, NAME, address, "is not fit for a file");
        let permissions = entry.at(abi.perm);
        let is_allowed = permissions.number() & !PERMISSIONS == 0;
        require!(is_allowed, "its perm", permissions.address, "exceeds 0664");
        if permissions.number() != 0 {
            let flaw = Flaw::new(NAME, address, "could not be kept for lack of memory");
            let kept = files.push((name, checker.entry, address));
            kept.map_err(|_| flaw.with_code(&codes::OUT_OF_MEMORY))?;
        }
        let module = entry.at(abi.module).pointer();
        let is_own = module == this_module || module == 0;
        require!(is_own, "its module", module, "is not this one");
        let kind = operations(checker, entry.at(abi.ops).pointer())?;
        argument(checker, kind, entry.at(abi.arg).pointer())
    })?;
    let flaw = Flaw::new(
        NAME,
        table.address,
        "could not be sorted for lack of memory",
    );
    sort(&mut files).map_err(|_| flaw.with_code(&codes::OUT_OF_MEMORY))?;
    for (&(previous, ..), &(name, entry, address)) in files.iter().zip(files.iter().skip(1)) {
        checker.entry = entry;
        require!(name != previous, NAME, address, "is another parameter's");
    }
    Ok(())
}

fn operations(checker: &mut Checker<'_>, address: u64) -> Checked<Kind> {
    let abi = checker.abi.kernel_param_ops;
    let functions = [abi.set, abi.get, abi.free];
    let kind_at = |checker: &Checker<'_>, address| checker.imports_at(address).find_map(Kind::of);
    if checker.imports(address, b"") {
        let are_operations = |kernel: &dyn Running| {
            let words = functions.map(|at| kernel.word(address.wrapping_add(at.offset.into())));
            let is_function = |word: &Option<u64>| word.is_some_and(|at| kernel.is_text(at));
            words.iter().any(is_function) && words.iter().all(|w| *w == Some(0) || is_function(w))
        };
        let are_operations = checker.kernel.is_none_or(are_operations);
        require!(are_operations, OPS, address, "are something else");
        return Ok(kind_at(checker, address).unwrap_or(Kind::Custom));
    }
    let ops = checker.constant(OPS, address, abi.size)?;
    members!(checker, ops, abi => set: MaybeFunction, get: MaybeFunction, free: MaybeFunction)?;
    let kinds = functions.map(|member| kind_at(checker, ops.at(member).pointer()));
    Ok(kinds.into_iter().flatten().next().unwrap_or(Kind::Custom))
}

fn argument(checker: &mut Checker<'_>, kind: Kind, address: u64) -> Checked {
    match kind {
        Kind::Custom => Ok(()),
        Kind::Number(size) => value(checker, address, size).map(drop),
        Kind::Pointer => match value(checker, address, size_of::<u64>())?.pointer() {
            string if string == 0 || checker.is_foreign_data(string) => Ok(()),
            string => checker.string("its first value", string),
        },
        Kind::Buffer => {
            let abi = checker.abi.kparam_string;
            let buffer = checker.constant("its kparam_string", address, abi.size)?;
            let size = index(buffer.at(abi.maxlen).number());
            value(checker, buffer.at(abi.string).pointer(), size).map(drop)
        }
        Kind::Array => array(checker, address),
    }
}

fn array(checker: &mut Checker<'_>, address: u64) -> Checked {
    const WHAT: &str = "its kparam_array";
    let abi = checker.abi.kparam_array;
    let array = checker.constant(WHAT, address, abi.size)?;
    let (most, stride) = (array.at(abi.max).number(), array.at(abi.elemsize).number());
    let count = array.at(abi.num).pointer();
    if count != 0 {
        let fits = value(checker, count, size_of::<u32>())?.number() <= most;
        require!(fits, "its count", count, "exceeds the array's length");
    }
    let kind = operations(checker, array.at(abi.ops).pointer())?;
    let least = match kind {
        Kind::Number(size) => size,
        Kind::Pointer => size_of::<u64>(),
        Kind::Custom => 1,
        Kind::Buffer | Kind::Array => usize::MAX,
    };
    let problem = "has elements that do not suit their ops";
    require!(index(stride) >= least, WHAT, address, problem);
    let size = index(most.saturating_mul(stride));
    let elements = value(checker, array.at(abi.elem).pointer(), size)?;
    if let Kind::Pointer = kind {
        checker.spend(WHAT, elements)?;
        let mut elements = elements.split(index(stride));
        elements.try_for_each(|element| argument(checker, kind, element.address))?;
    }
    Ok(())
}

/// The `size` bytes at `address` that hold a value, or none if they are imported.
fn value<'c>(checker: &mut Checker<'c>, address: u64, size: usize) -> Checked<Record<'c>> {
    let last = address.wrapping_add(size.saturating_sub(1) as u64);
    let is_writable =
        |kernel: &dyn Running| kernel.is_writable(address) && kernel.is_writable(last);
    if checker.is_foreign_data(address) && checker.kernel.is_none_or(is_writable) {
        return Ok(Record::default());
    }
    checker.early(VALUE, address, size, Place::WritableAtFirst)
}
