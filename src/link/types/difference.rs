// SPDX-License-Identifier: GPL-2.0

//! What a walk has found, in words.

use super::graph::{Graph, Id, Kind, Name, Part, Type};
use super::walk::{Edge, Node, Walk};
use crate::base::buffer::Buffer;
use crate::base::text::{written, List};
use crate::link::elf::format::index;
use core::fmt::{self, Display};

/// The most pointers and arrays that are spelt out for one type.
const MAX_DERIVED: usize = 8;
/// The most structs that are named on the way from a root.
const MAX_PATH: usize = 6;

/// How two types differ. Of each pair, the left side's comes first.
#[derive(Clone, Copy, Debug)]
pub enum Mismatch<'g> {
    /// They are different types altogether.
    Type,
    /// Their sizes differ, and nothing else.
    Size,
    /// The first member that one side lacks, or has elsewhere.
    Member([Option<Part<'g>>; 2]),
    /// The first enumerator that the right side lacks, or has with another value.
    Enumerator(Part<'g>, Option<Part<'g>>),
    /// The numbers of their parameters.
    Parameters([usize; 2]),
}

/// A pair of types that differ.
#[derive(Clone, Copy, Debug)]
pub struct Difference<'g> {
    pub(super) node: u32,
    /// The types, past any pointers and arrays that both sides have.
    pub types: [Type<'g>; 2],
    /// How they differ.
    pub mismatch: Mismatch<'g>,
}

impl<'g, L: Graph, R: Graph> Walk<'g, L, R> {
    /// The symbol from which `difference` was reached.
    pub fn symbol(&self, difference: &Difference<'g>) -> Name<'g> {
        let root = self
            .way_back(difference.node)
            .find_map(|node| match node.edge {
                Edge::Root(root) => self.roots.get(index(root)),
                _ => None,
            });
        root.map_or(Name::default(), |root| root.symbol)
    }

    /// How many members, parameters and results lie between `difference` and its root.
    pub fn depth(&self, difference: &Difference<'g>) -> usize {
        self.way_back(difference.node).skip(1).count()
    }

    /// One sentence on `difference`. The `sides` are such as "here" and "in this kernel".
    pub fn explain<'s>(
        &'s self,
        difference: &'s Difference<'g>,
        sides: [&'s str; 2],
    ) -> impl Display + use<'s, 'g, L, R> {
        written(move |f| {
            self.write_mismatch(f, difference, sides)?;
            write!(f, "; reached from {}", self.symbol(difference))?;
            let owners = self.way_back(difference.node).skip(1);
            let owners = owners.filter_map(|node| innermost(self.left, node.ids[0]));
            let owners = owners.filter(|owner| is_record(owner) && has_name(owner));
            match Buffer::collect(owners.take(MAX_PATH + 1)).as_deref() {
                Err(_) | Ok([]) => Ok(()),
                Ok(path) => {
                    let gap = if path.len() > MAX_PATH { "..., " } else { "" };
                    let names = path.iter().take(MAX_PATH).rev().map(|&owner| plain(owner));
                    write!(f, " through {gap}{}", List(names))
                }
            }
        })
    }

    fn write_mismatch(
        &self,
        f: &mut fmt::Formatter<'_>,
        difference: &Difference<'g>,
        [here, there]: [&str; 2],
    ) -> fmt::Result {
        let [left, right] = difference.types;
        let place = self.place(difference.node);
        let subject = written(|f| match has_name(&left) && left.kind != Kind::Function {
            true => plain(left).fmt(f),
            false => place.fmt(f),
        });
        let sizes = written(|f| match (left.size, right.size) {
            (one, other) if one == other => write!(f, "{subject} differs"),
            (one, other) => write!(f, "{subject} is {one} bytes {here} and {other} {there}"),
        });
        match difference.mismatch {
            Mismatch::Type => {
                let node = self.nodes.get(index(difference.node));
                let [one, other] = node.map_or([left.id, right.id], |node| node.ids);
                let (one, other) = (spelt(self.left, one), spelt(self.right, other));
                write!(f, "{place} is {one} {here} and {other} {there}")
            }
            Mismatch::Size => sizes.fmt(f),
            Mismatch::Parameters([one, other]) => {
                let plural = if one == 1 { "" } else { "s" };
                write!(
                    f,
                    "{place} takes {one} parameter{plural} {here} and {other} {there}"
                )
            }
            Mismatch::Member(members) => {
                write!(f, "{sizes}; the first difference is ")?;
                match members {
                    [Some(one), Some(other)] => {
                        let (name, one, other) = (member(one), position(one), position(other));
                        write!(f, "{name}, {one} {here} and {other} {there}")
                    }
                    [Some(one), None] => write!(f, "{}, which is only {here}", member(one)),
                    [None, Some(other)] => write!(f, "{}, which is only {there}", member(other)),
                    [None, None] => Ok(()),
                }
            }
            Mismatch::Enumerator(one, other) => {
                let unused = 64 - 8 * left.size.clamp(1, 8);
                let value = |part: Part<'_>| (part.value << unused) as i64 >> unused;
                write!(f, "{subject} differs: the enumerator {} is ", one.name)?;
                match other {
                    Some(other) => write!(f, "{} {here} and {} {there}", value(one), value(other)),
                    None => write!(f, "only {here}"),
                }
            }
        }
    }

    /// The node with this `number`, then the one that led to it, and so on to a root.
    fn way_back(&self, number: u32) -> impl Iterator<Item = &Node> + use<'_, 'g, L, R> {
        core::iter::successors(self.nodes.get(index(number)), |node| match node.edge {
            Edge::Root(_) => None,
            Edge::Part { node, .. } | Edge::Result { node } => self.nodes.get(index(node)),
        })
    }

    /// What has the types of a node: "parameter 2 of the member read of struct file_operations".
    fn place(&self, number: u32) -> impl Display + use<'_, 'g, L, R> {
        written(move |f| {
            let owners = self.way_back(number).skip(1).map(Some).chain([None]);
            for (node, owner) in self.way_back(number).zip(owners).take(MAX_PATH) {
                let owner = owner.and_then(|owner| innermost(self.left, owner.ids[0]));
                let owner = owner.unwrap_or_default();
                match node.edge {
                    Edge::Root(root) => {
                        let root = self.roots.get(index(root));
                        return root.map_or(Ok(()), |root| root.symbol.fmt(f));
                    }
                    Edge::Result { .. } => f.write_str("the result of ")?,
                    Edge::Part { part, .. } if owner.kind == Kind::Function => {
                        write!(f, "parameter {} of ", part + 1)?;
                    }
                    Edge::Part { part, .. } => {
                        let mut members = Buffer::new();
                        let read = self.left.parts(owner.id, &mut members).ok();
                        let found = read.and(members.get(index(part)).copied());
                        write!(f, "{} of ", member(found.unwrap_or_default()))?;
                        if has_name(&owner) {
                            return plain(owner).fmt(f);
                        }
                    }
                }
            }
            f.write_str("...")
        })
    }
}

fn is_record(found: &Type<'_>) -> bool {
    matches!(found.kind, Kind::Struct | Kind::Union)
}

fn has_name(found: &Type<'_>) -> bool {
    !(found.name.is_empty() && found.alias.is_empty())
}

/// The type `id`, then what that points to or is an array of, and so on.
fn derivation(graph: &impl Graph, id: Id) -> impl Iterator<Item = Type<'_>> {
    let inner = move |outer: &Type<'_>| match outer.kind {
        Kind::Pointer | Kind::Array => graph.get(outer.target).ok(),
        _ => None,
    };
    core::iter::successors(graph.get(id).ok(), inner).take(MAX_DERIVED)
}

fn innermost(graph: &impl Graph, id: Id) -> Option<Type<'_>> {
    derivation(graph, id).last()
}

/// The type `id` in words: "an array of 4 of a pointer to struct page".
fn spelt(graph: &impl Graph, id: Id) -> impl Display + '_ {
    written(move |f| derivation(graph, id).try_for_each(|found| plain(found).fmt(f)))
}

/// A type without what it refers to.
fn plain(found: Type<'_>) -> impl Display + '_ {
    written(move |f| {
        let keyword = match found.kind {
            Kind::Void => return f.write_str("void"),
            Kind::Pointer => return f.write_str("a pointer to "),
            Kind::Array => return write!(f, "an array of {} of ", found.size),
            Kind::Function => return f.write_str("a function"),
            Kind::Signed | Kind::Unsigned | Kind::Float | Kind::Foreign => {
                return found.name.fmt(f);
            }
            Kind::Struct => "struct",
            Kind::Union => "union",
            Kind::Enum => "enum",
        };
        match (found.name.is_empty(), found.alias.is_empty()) {
            (false, _) => write!(f, "{keyword} {}", found.name),
            (true, false) => found.alias.fmt(f),
            (true, true) => write!(f, "an anonymous {keyword}"),
        }
    })
}

fn member(part: Part<'_>) -> impl Display + '_ {
    written(move |f| match part.name.is_empty() {
        true => f.write_str("an anonymous member"),
        false => write!(f, "the member {}", part.name),
    })
}

fn position(member: Part<'_>) -> impl Display {
    let (offset, bits) = (member.value, member.bits);
    written(move |f| match bits {
        0 => write!(f, "at offset {}", offset / 8),
        _ => write!(f, "{bits} bits wide at bit {offset}"),
    })
}
