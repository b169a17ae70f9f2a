// SPDX-License-Identifier: GPL-2.0

//! Comparing two [`Graph`]s, by walking both in step from what they are known to share.
//!
//! The walk goes breadth first, so the nearest difference is found first, by its shortest path.
//! Each pair of types is compared once.

use super::difference::{Difference, Mismatch};
use super::graph::{Detail, Graph, Id, Kind, Name, Part, Type};
use super::pairs::{Allowance, Pairs};
use crate::base::buffer::Buffer;
use crate::base::fault::Result;
use crate::link::elf::format::index;

/// Paired with a type of the right graph, it records that the walk has reached that one.
const ANY: Id = Id::MAX;

/// Where a walk starts.
#[derive(Clone, Copy)]
pub struct Root<'g> {
    /// The symbol whose types these are.
    pub symbol: Name<'g>,
    /// The type on each side.
    pub ids: [Id; 2],
    /// Whether they were paired by a tag, which unrelated structs can share.
    pub is_by_tag: bool,
}

/// How a pair of types was reached.
#[derive(Clone, Copy)]
pub(super) enum Edge {
    /// As the root with this number.
    Root(u32),
    /// As the member or parameter with this number, of the types that a node leads to.
    Part { node: u32, part: u32 },
    /// As the result of the functions that a node leads to.
    Result { node: u32 },
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) ids: [Id; 2],
    pub(super) edge: Edge,
}

/// A comparison of a left graph, which relies on the types, with a right one, which has them.
pub struct Walk<'g, L, R> {
    pub(super) left: &'g L,
    pub(super) right: &'g R,
    pub(super) roots: Buffer<Root<'g>>,
    /// Every pair so far. Those from `next` on are still to be compared.
    pub(super) nodes: Buffer<Node>,
    next: usize,
    met: Pairs,
    parts: [Buffer<Part<'g>>; 2],
    allowance: Allowance,
}

impl<'g, L: Graph, R: Graph> Walk<'g, L, R> {
    /// A walk that fails after so many `steps`, of which a member takes about three.
    pub fn new(left: &'g L, right: &'g R, steps: usize) -> Self {
        Self {
            left,
            right,
            roots: Buffer::new(),
            nodes: Buffer::new(),
            next: 0,
            met: Pairs::default(),
            parts: Default::default(),
            allowance: Allowance(steps),
        }
    }

    /// Adds a place to start from.
    pub fn add(&mut self, root: Root<'g>) -> Result {
        let edge = Edge::Root(self.roots.len() as u32);
        self.roots.push(root)?;
        self.enqueue(root.ids, edge)
    }

    /// Whether it has come to this struct of the right graph, be the left one only declared.
    pub fn has_reached(&mut self, right: Id) -> Result<bool> {
        self.met.contains([ANY, right], &mut self.allowance)
    }

    /// Goes on to the next difference, if there is one.
    pub fn next_difference(&mut self) -> Result<Option<Difference<'g>>> {
        while let Some(&node) = self.nodes.get(self.next) {
            let number = self.next as u32;
            self.next += 1;
            if let Some(difference) = self.compare(number, node)? {
                return Ok(Some(difference));
            }
        }
        Ok(None)
    }

    #[inline]
    fn enqueue(&mut self, ids: [Id; 2], edge: Edge) -> Result {
        if self.met.insert(ids, &mut self.allowance)? {
            self.nodes.push(Node { ids, edge })?;
        }
        Ok(())
    }

    /// Follows pointers and arrays, and compares what they end in.
    fn compare(&mut self, number: u32, node: Node) -> Result<Option<Difference<'g>>> {
        let [left, right] = node.ids;
        let (mut left, mut right) = (self.left.get(left)?, self.right.get(right)?);
        let mut is_behind_pointer = false;
        let mismatch = loop {
            self.allowance.spend(1)?;
            match (left.kind, right.kind) {
                (Kind::Pointer, Kind::Pointer) => {
                    is_behind_pointer = true;
                    (left, right) = (self.left.get(left.target)?, self.right.get(right.target)?);
                }
                (Kind::Array, Kind::Array) => {
                    let counts = [
                        flatten(self.left, &mut left, &mut self.allowance)?,
                        flatten(self.right, &mut right, &mut self.allowance)?,
                    ];
                    if counts[0] != counts[1] && !counts.contains(&0) {
                        break Some(Mismatch::Type);
                    }
                }
                (Kind::Void, _) | (_, Kind::Void) if is_behind_pointer => break None,
                _ if !are_alike(&left, &right) => break Some(Mismatch::Type),
                (Kind::Struct | Kind::Union | Kind::Enum | Kind::Function, other)
                    if other == left.kind =>
                {
                    break self.compare_parts(number, node, [&left, &right], is_behind_pointer)?;
                }
                _ => break None,
            }
        };
        Ok(mismatch.map(|mismatch| Difference {
            node: number,
            types: [left, right],
            mismatch,
        }))
    }

    fn compare_parts(
        &mut self,
        number: u32,
        node: Node,
        [left, right]: [&Type<'g>; 2],
        is_behind_pointer: bool,
    ) -> Result<Option<Mismatch<'g>>> {
        if left.kind == Kind::Struct && !right.name.is_empty() {
            self.met.insert([ANY, right.id], &mut self.allowance)?;
        }
        let (ids, detail) = ([left.id, right.id], left.detail.min(right.detail));
        if detail == Detail::Declared
            || (ids != node.ids && !self.met.insert(ids, &mut self.allowance)?)
        {
            return Ok(None);
        }
        let [ours, theirs] = &mut self.parts;
        ours.truncate(0);
        theirs.truncate(0);
        self.left.parts(left.id, ours)?;
        self.right.parts(right.id, theirs)?;
        self.allowance.spend(ours.len() + theirs.len())?;
        if detail == Detail::Outline {
            self.parts.iter_mut().for_each(outline);
            // That is how bindgen shows a struct that is only declared.
            if self.parts.iter().any(|parts| parts.is_empty()) {
                return Ok(None);
            }
        }

        let (agreeing, mismatch) = match left.kind {
            Kind::Enum => return self.compare_enumerators([left, right]),
            Kind::Function => {
                self.enqueue([left.target, right.target], Edge::Result { node: number })?;
                match self.parts.each_ref().map(|parts| parts.len()) {
                    [ours, theirs] if ours == theirs => (ours, None),
                    counts => (0, Some(Mismatch::Parameters(counts))),
                }
            }
            _ => self.compare_members([left, right])?,
        };
        let is_by_tag = !left.name.is_empty() && self.is_by_tag(node, is_behind_pointer);
        if mismatch.is_some() && is_by_tag && self.are_unrelated()? {
            return Ok(None);
        }
        for part in (0..agreeing).take_while(|_| detail == Detail::Full) {
            if let [Some(ours), Some(theirs)] = self.parts.each_ref().map(|parts| parts.get(part)) {
                let (node, part) = (number, part as u32);
                self.enqueue([ours.id, theirs.id], Edge::Part { node, part })?;
            }
        }
        Ok(mismatch)
    }

    /// How many members agree in name and place, and what differs after those.
    fn compare_members(&self, types: [&Type<'g>; 2]) -> Result<(usize, Option<Mismatch<'g>>)> {
        let [ours, theirs] = &self.parts;
        let mut agreeing = 0;
        for (one, other) in ours.iter().zip(theirs.iter()) {
            if one.value != other.value
                || one.name != other.name
                || (one.bits != other.bits && width(self.left, one)? != width(self.right, other)?)
            {
                break;
            }
            agreeing += 1;
        }
        let named = |parts: &[Part<'g>], name| {
            let mut rest = parts.iter().skip(agreeing);
            rest.find(|part| part.name == name).copied()
        };
        let mismatch = match (ours.get(agreeing), theirs.get(agreeing)) {
            (None, None) => (types[0].size != types[1].size).then_some(Mismatch::Size),
            (None, Some(&other)) => Some(Mismatch::Member([None, Some(other)])),
            (Some(&one), next) => Some(Mismatch::Member(match (named(theirs, one.name), next) {
                (Some(_), Some(&next)) if named(ours, next.name).is_none() => [None, Some(next)],
                (other, _) => [Some(one), other],
            })),
        };
        Ok((agreeing, mismatch))
    }

    /// The right side may have more enumerators, which the left one cannot be using.
    fn compare_enumerators(&mut self, types: [&Type<'g>; 2]) -> Result<Option<Mismatch<'g>>> {
        if types[0].size != types[1].size {
            return Ok(Some(Mismatch::Size));
        }
        // The formats do not agree on when to extend a value's sign.
        let unused = 64 - 8 * types[0].size.clamp(1, 8);
        let [ours, theirs] = &self.parts;
        let mut next = 0;
        for &one in ours.iter() {
            let candidates = theirs.iter().enumerate();
            let mut candidates = candidates.clone().skip(next).chain(candidates.take(next));
            let Some((at, &other)) = candidates.find(|(_, other)| other.name == one.name) else {
                return Ok(Some(Mismatch::Enumerator(one, None)));
            };
            if one.value << unused != other.value << unused {
                return Ok(Some(Mismatch::Enumerator(one, Some(other))));
            }
            let skipped = at.checked_sub(next).unwrap_or(theirs.len());
            self.allowance.spend(skipped)?;
            next = at + 1;
        }
        Ok(None)
    }

    /// Whether only a tag ties together the types that `node` leads to.
    ///
    /// A header may have a pointer to a `struct driver_private` that it only declares. C takes
    /// that for whichever struct of the name a source file defines, and a driver may have its own.
    /// An import's own parameters are what the driver does pass, whatever it takes them for.
    fn is_by_tag(&self, node: Node, is_behind_pointer: bool) -> bool {
        match node.edge {
            Edge::Root(root) => self.roots.get(index(root)).is_some_and(|r| r.is_by_tag),
            Edge::Part { node, .. } | Edge::Result { node } => {
                let parent = self.nodes.get(index(node));
                let is_import = parent.is_some_and(|parent| {
                    let kind = self.right.get(parent.ids[1]).map(|found| found.kind);
                    matches!((parent.edge, kind), (Edge::Root(_), Ok(Kind::Function)))
                });
                is_behind_pointer && !is_import
            }
        }
    }

    /// Whether at most half of the smaller struct's members have a namesake in the other.
    fn are_unrelated(&mut self) -> Result<bool> {
        let [ours, theirs] = &self.parts;
        self.allowance
            .spend(ours.len().saturating_mul(theirs.len()))?;
        let is_shared = |one: &&Part<'_>| theirs.iter().any(|other| other.name == one.name);
        let fewest = ours.len().min(theirs.len());
        Ok(fewest > 0 && 2 * ours.iter().filter(is_shared).count() <= fewest)
    }
}

/// Whether two types agree in all but their parts.
#[inline]
fn are_alike(left: &Type<'_>, right: &Type<'_>) -> bool {
    let is_declared = left.detail.min(right.detail) == Detail::Declared;
    match (left.kind, right.kind) {
        (Kind::Foreign, _) | (_, Kind::Foreign) => true,
        // C lets an enum stand for an integer.
        (Kind::Enum, Kind::Signed | Kind::Unsigned)
        | (Kind::Signed | Kind::Unsigned, Kind::Enum) => is_declared || left.size == right.size,
        (one, other) if one != other => false,
        (Kind::Signed | Kind::Unsigned | Kind::Float, _) => left.size == right.size,
        _ => left.name.is_empty() || right.name.is_empty() || left.name == right.name,
    }
}

/// Turns `array` into its element, through all dimensions, and returns their number.
fn flatten<'g>(
    graph: &'g impl Graph,
    array: &mut Type<'g>,
    allowance: &mut Allowance,
) -> Result<u64> {
    let mut count = 1_u64;
    while array.kind == Kind::Array {
        allowance.spend(1)?;
        count = count.saturating_mul(array.size);
        *array = graph.get(array.target)?;
    }
    Ok(count)
}

/// The bits of a member. Not every compiler calls it a bit field if it fills its type.
fn width(graph: &impl Graph, member: &Part<'_>) -> Result<u64> {
    match member.bits {
        0 => Ok(graph.get(member.id)?.size.saturating_mul(8)),
        bits => Ok(bits.into()),
    }
}

/// Keeps of `members` what [`Detail::Outline`] has. bindgen adds `_` to a name that Rust reserves.
fn outline(members: &mut Buffer<Part<'_>>) {
    members.retain(|member| member.bits == 0 && !member.name.is_empty());
    for member in members.iter_mut() {
        let mut name = member.name.as_bytes();
        while let [rest @ .., b'_'] = name {
            name = rest;
        }
        member.name = Name(name);
    }
}
