// SPDX-License-Identifier: GPL-2.0

//! Comparing a function's prototype with what its caller believes.

use super::{Btf, ENUM, ENUM64, FUNCTION, INT, POINTER, STRUCT};
use crate::link::elf::format::index;

/// What the calling convention, and a look behind one pointer, can tell about a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// No value.
    Void,
    /// An integer or enum of this many bytes.
    Integer(usize),
    /// A pointer to something of this many bytes. Only the size of a struct is compared, and 0
    /// stands for one whose layout the caller does not use.
    Pointer(usize),
}

impl Btf<'_> {
    /// Whether the function `name` returns `result` and takes `parameters`, if it is described.
    pub fn has_prototype(&self, name: &str, result: Shape, parameters: &[Shape]) -> Option<bool> {
        let prototype = self.get(self.named(FUNCTION, name).next()?.size_or_type)?;
        let ids = prototype.extra.iter().skip(1).step_by(2);
        Some(
            self.has_shape(prototype.size_or_type, result)
                && ids.len() == parameters.len()
                && ids
                    .zip(parameters)
                    .all(|(id, &shape)| self.has_shape(id.get(), shape)),
        )
    }

    fn has_shape(&self, id: u32, shape: Shape) -> bool {
        let Some(found) = self.resolve(id) else {
            return shape == Shape::Void;
        };
        match (found.kind, shape) {
            (INT | ENUM | ENUM64, Shape::Integer(size)) => index(found.size_or_type) == size,
            // A struct around one integer, such as `pgprot_t`, is passed as that integer.
            (STRUCT, Shape::Integer(size)) => {
                found.extra.len() == 3 && index(found.size_or_type) == size
            }
            (POINTER, Shape::Pointer(size)) => self
                .resolve(found.size_or_type)
                .filter(|pointee| pointee.kind == STRUCT && size != 0)
                .is_none_or(|pointee| index(pointee.size_or_type) == size),
            _ => false,
        }
    }
}
