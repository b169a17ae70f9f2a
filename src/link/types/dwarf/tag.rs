// SPDX-License-Identifier: GPL-2.0

//! The values of `DW_TAG_` that matter.

/// Not a tag: the entry ends a list of children.
pub(super) const END: u16 = 0;
pub(super) const ARRAY_TYPE: u16 = 0x01;
pub(super) const ENUMERATION_TYPE: u16 = 0x04;
pub(super) const FORMAL_PARAMETER: u16 = 0x05;
pub(super) const MEMBER: u16 = 0x0d;
pub(super) const POINTER_TYPE: u16 = 0x0f;
pub(super) const STRUCTURE_TYPE: u16 = 0x13;
pub(super) const SUBROUTINE_TYPE: u16 = 0x15;
pub(super) const TYPEDEF: u16 = 0x16;
pub(super) const UNION_TYPE: u16 = 0x17;
pub(super) const UNSPECIFIED_PARAMETERS: u16 = 0x18;
pub(super) const SUBRANGE_TYPE: u16 = 0x21;
pub(super) const BASE_TYPE: u16 = 0x24;
pub(super) const CONST_TYPE: u16 = 0x26;
pub(super) const ENUMERATOR: u16 = 0x28;
pub(super) const SUBPROGRAM: u16 = 0x2e;
pub(super) const VARIABLE: u16 = 0x34;
pub(super) const VOLATILE_TYPE: u16 = 0x35;
pub(super) const RESTRICT_TYPE: u16 = 0x37;
pub(super) const NAMESPACE: u16 = 0x39;
pub(super) const ATOMIC_TYPE: u16 = 0x47;
