// SPDX-License-Identifier: GPL-2.0

//! The functions and variables that units declare outside any function.

use super::abbrev::Attribute;
use super::entry::Cursor;
use super::{tag, Dwarf};
use crate::base::fault::Result;
use crate::link::types::graph::{Id, Name};

/// The Rust module into which bindgen translates the kernel's headers.
const BINDINGS: [&[u8]; 2] = [b"bindings", b"bindings_raw"];

/// Something from which a walk may start. Several units may each have their own of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Declaration<'d> {
    /// The symbol and prototype of a function that is defined elsewhere.
    Function(Name<'d>, Id),
    /// The symbol and type of a variable that other units can see.
    Global(Name<'d>, Id),
    /// The same of a `static` variable.
    Static(Name<'d>, Id),
    /// A struct of the kernel's headers as Rust has it, which declares no imports.
    Binding(Id),
}

impl Dwarf<'_> {
    /// Visits the declarations of all units, and returns whether any unit describes types, which
    /// one for line numbers alone does not.
    pub fn declarations<'d>(
        &'d self,
        mut visit: impl FnMut(Declaration<'d>) -> Result,
    ) -> Result<bool> {
        let mut has_types = false;
        for unit in self.units.iter() {
            let mut entry = Cursor::new(self, unit);
            entry.advance()?;
            if !entry.has_children {
                continue;
            }
            entry.advance()?;
            // How far into `BINDINGS` the entry is.
            let mut depth = 0;
            while entry.tag != tag::END || depth > 0 {
                match entry.tag {
                    tag::END => depth -= 1,
                    tag::BASE_TYPE => has_types = true,
                    tag::NAMESPACE if entry.has_children => {
                        let name = entry.string(Attribute::Name)?;
                        if BINDINGS.get(depth).is_some_and(|next| name == Name(next)) {
                            depth += 1;
                            entry.advance()?;
                            continue;
                        }
                    }
                    tag::STRUCTURE_TYPE if depth == BINDINGS.len() => {
                        visit(Declaration::Binding(entry.id()))?;
                    }
                    tag::SUBPROGRAM | tag::VARIABLE if !unit.is_rust => {
                        declaration(&entry)?.map_or(Ok(()), &mut visit)?;
                    }
                    _ => {}
                }
                entry.advance_to_sibling()?;
            }
        }
        Ok(has_types)
    }
}

fn declaration<'d>(entry: &Cursor<'d>) -> Result<Option<Declaration<'d>>> {
    let name = match entry.string(Attribute::LinkageName)? {
        name if name.is_empty() => entry.string(Attribute::Name)?,
        name => name,
    };
    let is_external = entry.flag(Attribute::External);
    Ok(match entry.tag {
        // gcc declares its built-in functions without their prototypes.
        tag::SUBPROGRAM => {
            let is_declared = entry.flag(Attribute::Declaration);
            (is_external && is_declared && entry.flag(Attribute::Prototyped))
                .then(|| Declaration::Function(name, entry.id()))
        }
        // Without a type, it only completes an earlier entry.
        _ if entry.number(Attribute::Type).is_none() => None,
        _ if is_external => Some(Declaration::Global(name, entry.target())),
        _ => Some(Declaration::Static(name, entry.target())),
    })
}
