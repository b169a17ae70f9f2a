// SPDX-License-Identifier: GPL-2.0

//! C's types, in a form that both DWARF and BTF can give.

use crate::base::buffer::Buffer;
use crate::base::fault::Result;
use crate::base::limits::MAX_NAME;
use crate::base::text::{until_nul, Escaped};
use core::fmt;

/// The number of a type within its [`Graph`].
pub type Id = u32;

/// The id of `void` in every graph. As a parameter it stands for `...`.
pub const VOID: Id = 0;

/// Types that refer to each other.
pub trait Graph {
    /// The type `id`, without its typedefs and qualifiers.
    fn get(&self, id: Id) -> Result<Type<'_>>;

    /// Appends the members, enumerators or parameters of the type with this [`Type::id`].
    fn parts<'g>(&'g self, id: Id, parts: &mut Buffer<Part<'g>>) -> Result;
}

/// What sort of type it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the words are C's")]
pub enum Kind {
    #[default]
    Void,
    Signed,
    Unsigned,
    Float,
    Pointer,
    Array,
    Struct,
    Union,
    Enum,
    Function,
    /// One that C lacks. It agrees with anything.
    Foreign,
}

/// How much a graph knows of a struct, union, enum or function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Its name at most: it is only declared.
    Declared,
    /// Its size, and the offsets of the members that have a name and are no bit fields. That much
    /// of a struct survives bindgen's translation to Rust.
    Outline,
    /// Everything.
    #[default]
    Full,
}

/// A type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Type<'g> {
    /// Its own id, which is not that of a typedef for it.
    pub id: Id,
    /// Its sort.
    pub kind: Kind,
    /// How much is known of it.
    pub detail: Detail,
    /// What it points to, is an array of, or returns.
    pub target: Id,
    /// Its bytes. For an array it is the number of elements, or 0 if that is left open.
    pub size: u64,
    /// Its tag, or the name of a number's type.
    pub name: Name<'g>,
    /// The nearest typedef that led to it, if one did.
    pub alias: Name<'g>,
}

/// A member, an enumerator or a parameter.
#[derive(Clone, Copy, Debug, Default)]
pub struct Part<'g> {
    /// The name of a member or an enumerator.
    pub name: Name<'g>,
    /// A member's offset in bits, or an enumerator's value.
    pub value: u64,
    /// The width of a bit field, or else 0.
    pub bits: u32,
    /// The type of a member or a parameter.
    pub id: Id,
}

/// A name and whatever follows its NUL. Most are only compared, and so need never be measured.
#[derive(Clone, Copy, Default)]
pub struct Name<'g>(pub &'g [u8]);

impl<'g> Name<'g> {
    /// The name alone, cut at [`MAX_NAME`] bytes.
    pub fn as_bytes(self) -> &'g [u8] {
        until_nul(self.0.get(..MAX_NAME).unwrap_or(self.0))
    }

    /// Whether there is none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.first().is_none_or(|&byte| byte == 0)
    }
}

impl PartialEq for Name<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        const ONES: u64 = u64::MAX / 0xff;
        let (mut left, mut right) = (self.0, other.0);
        while let (Some((one, left_rest)), Some((another, right_rest))) =
            (left.split_first_chunk(), right.split_first_chunk())
        {
            let (one, another) = (u64::from_le_bytes(*one), u64::from_le_bytes(*another));
            // The lowest bit of this is in the first zero byte, past which nothing counts.
            let zeroes = one.wrapping_sub(ONES) & !one & (ONES << 7);
            if zeroes != 0 || one != another {
                return (one ^ another) & (zeroes ^ zeroes.wrapping_sub(1)) == 0;
            }
            (left, right) = (left_rest, right_rest);
        }
        Name(left).as_bytes() == Name(right).as_bytes()
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(self.as_bytes()).fmt(f)
    }
}

impl fmt::Debug for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}
