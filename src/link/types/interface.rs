// SPDX-License-Identifier: GPL-2.0

//! Where an object and a kernel meet, and whether they agree on the types there.

use super::btf::{Declared, Owner, Types};
use super::dwarf::{Declaration, Dwarf};
use super::graph::{Detail, Graph, Id, Kind, Name, Part, VOID};
use super::walk::{Root, Walk};
use crate::base::buffer::Buffer;
use crate::base::fault::{fault, Report, Result};
use crate::base::sort::sort_by_key;
use crate::link::elf::format::STT_OBJECT;
use crate::link::elf::{Elf, Shndx, Symbols};

/// The most differences that are reported. Another config changes hundreds of types.
const MAX_DIFFERENCES: usize = 4;
/// The steps that a walk may take for each byte of DWARF. Real modules take less than one.
const STEPS_PER_BYTE: usize = 8;
/// And those for the first byte, which may lead to a large enum of the kernel's.
const FIRST_STEPS: usize = 1 << 20;
/// The most pointers and arrays between a variable and its struct.
const MAX_DERIVED: usize = 4;
/// The most members that a struct is searched for, those of its members included.
const MAX_MEMBERS: usize = 1 << 16;

/// The sections whose variables the loader hands to the kernel, with no import to show for it.
const TABLES: [&[u8]; 8] = [
    b"__param",
    b"__tracepoints",
    b"__bpf_raw_tp_map",
    b"__dyndbg_classes",
    b"___srcu_struct_ptrs",
    b"_ftrace_events",
    b"_ftrace_eval_map",
    b".kunit_test_suites",
];

/// A symbol that an object imports, and what is known of its type.
#[derive(Clone, Copy, Debug)]
pub struct Import<'a> {
    /// Its name.
    pub name: &'a [u8],
    /// Whose it is, unless that module has no BTF.
    pub owner: Option<Owner>,
    /// Whether the object's DWARF has its type.
    pub in_object: bool,
    /// Whether its owner's BTF has its type.
    pub in_provider: bool,
    /// Whether either of them calls it a function.
    pub is_function: bool,
}

impl<'a> Import<'a> {
    /// One of which nothing is known yet.
    pub fn new(name: &'a [u8], owner: Option<Owner>) -> Self {
        Self {
            name,
            owner,
            in_object: false,
            in_provider: false,
            is_function: false,
        }
    }

    /// Whether its types were compared.
    pub fn is_compared(&self) -> bool {
        self.in_object && self.in_provider
    }
}

/// The names of the variables that the kernel reads because of where they are, in order.
pub fn handed_over<'a>(elf: &Elf<'a>, symbols: &Symbols<'a>) -> Result<Buffer<&'a [u8]>> {
    let tables = elf.sections();
    let tables = tables.filter(|section| TABLES.iter().any(|name| section.is(name)));
    let tables = Buffer::collect(tables.map(|section| section.index))?;
    let variables = symbols.iter().filter(|&(_, symbol, shndx)| {
        let is_in_table = || matches!(shndx, Shndx::Section(s) if tables.binary_search(&s).is_ok());
        symbol.kind() == STT_OBJECT && is_in_table()
    });
    let mut names = Buffer::collect(variables.map(|(_, symbol, _)| symbols.name(symbol)))?;
    names.push(b"__this_module")?;
    sort_by_key(&mut names, |&name| name)?;
    Ok(names)
}

/// Compares the types of the `imports` and of the variables that are [`handed_over`], and all
/// that they lead to. It reports the first few differences.
///
/// Returns whether the debug data describes types. The `imports` end up sorted, and filled in.
pub fn compare(
    dwarf: &Dwarf<'_>,
    types: &Types<'_>,
    imports: &mut [Import<'_>],
    handed_over: &[&[u8]],
    report: &mut Report,
) -> Result<bool> {
    sort_by_key(imports, |import| import.name)?;
    let steps = FIRST_STEPS + STEPS_PER_BYTE * dwarf.size();
    let mut interface = Interface {
        dwarf,
        types,
        walk: Walk::new(dwarf, types, steps),
        others: Buffer::new(),
        reported: Buffer::new(),
        excused: Buffer::new(),
    };
    let declared = |import: &Import<'_>| types.declared(import.owner?, import.name);
    let declared = Buffer::collect(imports.iter().map(declared))?;
    for (import, declared) in imports.iter_mut().zip(declared.iter()) {
        import.in_provider = declared.is_some_and(|declared| declared != Declared::Code);
        import.is_function = matches!(declared, Some(Declared::Function(_) | Declared::Code));
    }
    let has_types = dwarf
        .declarations(|declaration| interface.add(declaration, imports, &declared, handed_over))?;
    interface.report_differences(report)?;
    if interface.reported.is_empty() {
        interface.add_reached_variables()?;
        interface.report_differences(report)?;
    }
    Ok(has_types)
}

struct Interface<'g> {
    dwarf: &'g Dwarf<'g>,
    types: &'g Types<'g>,
    walk: Walk<'g, Dwarf<'g>, Types<'g>>,
    /// The object's variables that nothing is known to hand over.
    others: Buffer<(Name<'g>, Id)>,
    /// The kernel's types that differ. Each unit has its own copy to differ from them.
    reported: Buffer<Id>,
    /// The kernel's structs that bindgen may get wrong.
    excused: Buffer<Id>,
}

impl<'g> Interface<'g> {
    fn add(
        &mut self,
        declaration: Declaration<'g>,
        imports: &mut [Import<'_>],
        declared: &[Option<Declared>],
        handed_over: &[&[u8]],
    ) -> Result {
        let (symbol, id) = match declaration {
            Declaration::Binding(id) => {
                let symbol = Name(b"the bindings for Rust");
                return self.add_by_tag(symbol, id, Owner::KERNEL).map(drop);
            }
            Declaration::Function(symbol, id)
            | Declaration::Global(symbol, id)
            | Declaration::Static(symbol, id) => (symbol, id),
        };
        let name = symbol.as_bytes();
        let is_function = matches!(declaration, Declaration::Function(..));
        let at = match declaration {
            Declaration::Static(..) => None,
            _ => imports.binary_search_by_key(&name, |i| i.name).ok(),
        };
        let Some((import, declared)) = at.and_then(|at| imports.get_mut(at).zip(declared.get(at)))
        else {
            return match is_function {
                true => Ok(()),
                false if handed_over.binary_search(&name).is_ok() => {
                    self.add_by_tag(symbol, id, Owner::KERNEL).map(drop)
                }
                false => self.others.push((symbol, id)),
            };
        };
        import.in_object = true;
        import.is_function |= is_function;
        match (*declared, import.owner) {
            (Some(Declared::Function(theirs)), _) if is_function => {
                self.add_root(symbol, [id, theirs], false)?;
            }
            (Some(Declared::Variable(theirs)), _) if !is_function => {
                self.add_root(symbol, [id, theirs], false)?;
            }
            (Some(Declared::Code), _) => import.in_provider |= is_function && self.is_plain(id)?,
            // That is a way to take an address, and says nothing of the type.
            (Some(_), _) => import.in_object = false,
            // BTF has few variables. But if this is a `struct x`, then its owner has one.
            (None, Some(owner)) if !is_function => {
                import.in_provider |= self.add_by_tag(symbol, id, owner)?;
            }
            (None, _) => {}
        }
        Ok(())
    }

    /// Whether the function `id` takes nothing and returns nothing.
    fn is_plain(&self, id: Id) -> Result<bool> {
        let mut parameters = Buffer::new();
        self.dwarf.parts(id, &mut parameters)?;
        Ok(parameters.is_empty() && self.dwarf.get(id)?.target == VOID)
    }

    fn add_root(&mut self, symbol: Name<'g>, ids: [Id; 2], is_by_tag: bool) -> Result {
        self.walk.add(Root {
            symbol,
            ids,
            is_by_tag,
        })
    }

    /// Returns whether there was a struct to compare.
    fn add_by_tag(&mut self, symbol: Name<'g>, id: Id, owner: Owner) -> Result<bool> {
        let Some(ids) = self.structs(id, owner)? else {
            return Ok(false);
        };
        self.add_root(symbol, ids, true).map(|()| true)
    }

    /// The struct that the type `id` is, points to or is an array of, and `owner`'s of that tag.
    fn structs(&self, mut id: Id, owner: Owner) -> Result<Option<[Id; 2]>> {
        for _ in 0..=MAX_DERIVED {
            let found = self.dwarf.get(id)?;
            match found.kind {
                Kind::Pointer | Kind::Array => id = found.target,
                Kind::Struct if found.detail != Detail::Declared => {
                    let theirs = self.types.tagged(owner, found.name.as_bytes());
                    return Ok(theirs.map(|theirs| [found.id, theirs]));
                }
                _ => break,
            }
        }
        Ok(None)
    }

    /// One source file may define a table of operations that another hands over, and that other
    /// one need not know the table's members.
    fn add_reached_variables(&mut self) -> Result {
        for &(symbol, id) in core::mem::take(&mut self.others).iter() {
            if let Some(ids @ [_, theirs]) = self.structs(id, Owner::KERNEL)? {
                if self.walk.has_reached(theirs)? {
                    self.add_root(symbol, ids, true)?;
                }
            }
        }
        Ok(())
    }

    fn report_differences(&mut self, report: &mut Report) -> Result {
        while self.reported.len() < MAX_DIFFERENCES {
            let Some(difference) = self.walk.next_difference()? else {
                break;
            };
            let [ours, theirs] = difference.types;
            if self.reported.contains(&theirs.id)
                || (ours.detail == Detail::Outline && self.defeats_bindgen(theirs.id)?)
            {
                continue;
            }
            self.reported.push(theirs.id)?;
            let facts = self.walk.explain(&difference, ["here", "in this kernel"]);
            report.add(fault!(TYPE_MISMATCH, "{facts}"));
        }
        Ok(())
    }

    /// Whether the kernel's struct `id` holds, at any depth, a member that has a tag and no name.
    ///
    /// The bindings of Linux 7.2 leave out such a member, which `-fms-extensions` allows. They
    /// then differ from the very kernel that they were made for, as in `struct ns_common`.
    fn defeats_bindgen(&mut self, id: Id) -> Result<bool> {
        if self.excused.contains(&id) {
            return Ok(true);
        }
        let mut members = Buffer::new();
        self.types.parts(id, &mut members)?;
        let mut next = 0;
        while let Some(&member) = members.get(next).filter(|_| members.len() < MAX_MEMBERS) {
            next += 1;
            let found = self.types.get(member.id)?;
            match found.kind {
                Kind::Struct | Kind::Union if member.name.is_empty() && !found.name.is_empty() => {
                    return self.excused.push(id).map(|()| true);
                }
                Kind::Struct | Kind::Union => self.types.parts(found.id, &mut members)?,
                Kind::Array => members.push(Part {
                    id: found.target,
                    ..member
                })?,
                _ => {}
            }
        }
        Ok(false)
    }
}
