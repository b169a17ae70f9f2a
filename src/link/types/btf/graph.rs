// SPDX-License-Identifier: GPL-2.0

//! The BTF of a kernel and of some of its modules, as one graph.

use super::*;
use crate::base::fault::ensure;
use crate::link::types::graph::{self, Detail, Graph, Id, Kind, Name, Part, VOID};

/// BTF numbers its types in so many bits. Above them, an [`Id`] says whose type it is.
const TYPE_BITS: u32 = 20;
const BTF_INT_SIGNED: u32 = 1 << 24;

/// Whose types: the kernel's, or those of a module that was [added](Types::add_module).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner(u32);

impl Owner {
    /// The kernel itself.
    pub const KERNEL: Self = Self(0);
}

/// What a symbol is, by its owner's BTF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declared {
    /// A function with this prototype.
    Function(Id),
    /// A `void f(void)`. That is also what pahole makes of any function that is in assembly.
    Code,
    /// A variable of this type. Most kernels describe only those that are per CPU.
    Variable(Id),
}

/// A module's types continue the numbers and the strings of a base.
struct Module<'a> {
    own: Btf<'a>,
    /// The outlines of the kernel's types that it has in the place of the kernel's BTF.
    distilled_base: Option<Btf<'a>>,
}

/// The types of a kernel and of modules.
pub struct Types<'a> {
    kernel: &'a Btf<'a>,
    modules: Buffer<Module<'a>>,
}

/// The BTF in which the numbers and strings of one owner's types are looked up.
#[derive(Clone, Copy)]
struct Scope<'t> {
    base: &'t Btf<'t>,
    own: Option<&'t Btf<'t>>,
    /// What makes an [`Id`] of a number.
    high_bits: Id,
    /// Numbers below this are those of the kernel's own types.
    shared: u32,
}

impl<'t> Scope<'t> {
    #[inline]
    fn id(&self, number: u32) -> Id {
        match number < self.shared {
            true => number,
            false => number | self.high_bits,
        }
    }

    /// The record with this `number`, and whether it is in the base.
    #[inline]
    fn record(&self, number: u32) -> Option<(Type<'t>, bool)> {
        match number.checked_sub(self.base.last_number()) {
            Some(own @ 1..) => Some((self.own?.get(own)?, false)),
            _ => Some((self.base.get(number)?, true)),
        }
    }

    #[inline]
    fn name(&self, offset: u32) -> Name<'t> {
        let onwards = match index(offset).checked_sub(self.base.strings.len()) {
            None => self.base.strings.get(index(offset)..),
            Some(offset) => self.own.and_then(|own| own.strings.get(offset..)),
        };
        Name(onwards.unwrap_or_default())
    }
}

impl<'a> Types<'a> {
    /// The types of `kernel` alone.
    pub fn new(kernel: &'a Btf<'a>) -> Self {
        Self {
            kernel,
            modules: Buffer::new(),
        }
    }

    /// Adds a module by its `.BTF`, and its `.BTF.base` unless that has been replaced by the kernel.
    pub fn add_module(&mut self, btf: &'a [u8], distilled_base: Option<&'a [u8]>) -> Result<Owner> {
        let owner = self.modules.len() + 1;
        ensure!(
            owner < index(Id::MAX >> TYPE_BITS),
            TOO_LARGE,
            "the types of {owner} modules are too many to compare"
        );
        let distilled_base = distilled_base.map(Btf::parse).transpose()?;
        let base = distilled_base.as_ref().unwrap_or(self.kernel);
        let own = Btf::parse_on(btf, base.strings)?;
        self.modules.push(Module {
            own,
            distilled_base,
        })?;
        Ok(Owner(owner as u32))
    }

    /// The function or variable `name` of `owner`, unless it has several.
    pub fn declared(&self, owner: Owner, name: &[u8]) -> Option<Declared> {
        let (found, _) = self.only(owner, name, |kind| matches!(kind, FUNCTION | VARIABLE))?;
        let scope = self.scope(owner)?;
        let id = scope.id(found.size_or_type);
        if found.kind == VARIABLE {
            return Some(Declared::Variable(id));
        }
        let (prototype, _) = scope.record(found.size_or_type)?;
        Some(match (prototype.size_or_type, prototype.extra) {
            (VOID, []) => Declared::Code,
            _ => Declared::Function(id),
        })
    }

    /// The one `struct name` of `owner`, or else of the kernel.
    pub fn tagged(&self, owner: Owner, name: &[u8]) -> Option<Id> {
        let of = |owner| Some(self.only(owner, name, |kind| kind == STRUCT)?.1);
        of(owner).or_else(|| of(Owner::KERNEL))
    }

    fn only(&self, owner: Owner, name: &[u8], is_kind: fn(u32) -> bool) -> Option<(Type<'_>, Id)> {
        let scope = self.scope(owner)?;
        let (btf, before) = match scope.own {
            Some(own) => (own, scope.base.last_number()),
            None => (scope.base, 0),
        };
        let mut matches = btf.named.candidates(name).filter_map(|number| {
            let found = btf.get(number).filter(|found| is_kind(found.kind))?;
            let is_it = scope.name(found.name) == Name(name);
            is_it.then(|| (found, scope.id(before.saturating_add(number))))
        });
        matches.next().filter(|_| matches.next().is_none())
    }

    #[inline]
    fn scope(&self, Owner(owner): Owner) -> Option<Scope<'_>> {
        let mut scope = Scope {
            base: self.kernel,
            own: None,
            high_bits: owner << TYPE_BITS,
            shared: self.kernel.last_number().saturating_add(1),
        };
        if let Some(number) = owner.checked_sub(1) {
            let module = self.modules.get(index(number))?;
            scope.own = Some(&module.own);
            if let Some(base) = &module.distilled_base {
                (scope.base, scope.shared) = (base, VOID + 1);
            }
        }
        Some(scope)
    }

    /// The scope of the type `id`, and its number there.
    #[inline]
    fn locate(&self, id: Id) -> Result<(Scope<'_>, u32)> {
        let scope = self.scope(Owner(id >> TYPE_BITS)).ok_or_else(damaged)?;
        Ok((scope, id & ((1 << TYPE_BITS) - 1)))
    }
}

impl Graph for Types<'_> {
    fn get(&self, id: Id) -> Result<graph::Type<'_>> {
        let (scope, mut number) = self.locate(id)?;
        let mut found = graph::Type::default();
        for _ in 0..MAX_DEPTH {
            if number == VOID {
                return Ok(found);
            }
            let (record, is_in_base) = scope.record(number).ok_or_else(damaged)?;
            if matches!(record.kind, TYPEDEF..=RESTRICT | TYPE_TAG) {
                if record.kind == TYPEDEF {
                    found.alias = scope.name(record.name);
                }
                number = record.size_or_type;
                continue;
            }
            (found.id, found.name) = (scope.id(number), scope.name(record.name));
            found.size = record.size_or_type.into();
            found.kind = match (record.kind, record.extra) {
                (INT, [encoding]) if encoding.get() & BTF_INT_SIGNED != 0 => Kind::Signed,
                (INT, _) => Kind::Unsigned,
                (FLOAT, _) => Kind::Float,
                (POINTER, _) => {
                    (found.target, found.size) = (scope.id(record.size_or_type), 8);
                    Kind::Pointer
                }
                (ARRAY, [element, _, len]) => {
                    (found.target, found.size) = (scope.id(element.get()), len.get().into());
                    Kind::Array
                }
                (PROTOTYPE, _) => {
                    (found.target, found.size) = (scope.id(record.size_or_type), 0);
                    Kind::Function
                }
                (FORWARD, _) if record.kind_flag => Kind::Union,
                (STRUCT | FORWARD, _) => Kind::Struct,
                (UNION, _) => Kind::Union,
                (ENUM | ENUM64, _) => Kind::Enum,
                _ => Kind::Foreign,
            };
            let is_distilled = is_in_base && scope.shared == VOID + 1;
            let is_declared = match record.kind {
                STRUCT | UNION => is_distilled && record.extra.is_empty(),
                ENUM | ENUM64 => record.extra.is_empty(),
                kind => kind == FORWARD,
            };
            if is_declared {
                found.detail = Detail::Declared;
            }
            return Ok(found);
        }
        Err(damaged())
    }

    fn parts<'g>(&'g self, id: Id, parts: &mut Buffer<Part<'g>>) -> Result {
        let (scope, number) = self.locate(id)?;
        let (record, _) = scope.record(number).ok_or_else(damaged)?;
        let stride = match record.kind {
            ENUM | PROTOTYPE => 2,
            _ => 3,
        };
        for words in record.extra.chunks_exact(stride) {
            let (name, value, bits, number) = match (record.kind, words) {
                (STRUCT | UNION, [name, number, position]) => {
                    let (bits, offset) = record.split_position(position.get());
                    (name.get(), offset.into(), bits, number.get())
                }
                (ENUM, [name, value]) => (name.get(), value.get() as i32 as u64, 0, VOID),
                (ENUM64, [name, low, high]) => {
                    let value = (u64::from(high.get()) << 32) | u64::from(low.get());
                    (name.get(), value, 0, VOID)
                }
                (PROTOTYPE, [_, number]) => (0, 0, 0, number.get()),
                _ => break,
            };
            parts.push(Part {
                name: scope.name(name),
                value,
                bits,
                id: scope.id(number),
            })?;
        }
        Ok(())
    }
}
