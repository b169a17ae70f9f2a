// SPDX-License-Identifier: GPL-2.0

//! Structs in a module's memory, and the rules for the pointers in them.

use super::claims::Sharing;
use super::{aligned_for, require, Checked, Checker, Flaw, Place};
use crate::base::prelude::*;
use crate::link::elf::format::index;
use crate::link::target::Member;
use crate::link::Area;
use core::ops::Range;

/// Some of a module's bytes, with their address.
#[derive(Clone, Copy, Default)]
pub struct Record<'c> {
    /// The address of the first.
    pub address: u64,
    /// The bytes.
    pub bytes: &'c [u8],
}

impl<'c> Record<'c> {
    /// The address after the last byte.
    #[inline]
    pub fn end(self) -> u64 {
        self.address.wrapping_add(self.bytes.len() as u64)
    }

    /// Which of the bytes is at `address`.
    #[inline]
    pub fn offset_of(self, address: u64) -> Option<usize> {
        Some(index(address.wrapping_sub(self.address))).filter(|&at| at < self.bytes.len())
    }

    /// The bytes in `range`, or none if there are not so many.
    #[inline]
    pub fn part(self, range: Range<usize>) -> Self {
        Self {
            address: self.address.wrapping_add(range.start as u64),
            bytes: self.bytes.get(range).unwrap_or_default(),
        }
    }

    /// The elements of an array, each of `size` bytes.
    #[inline]
    pub fn split(self, size: usize) -> impl Iterator<Item = Self> {
        let mut next = self.address;
        self.bytes.chunks_exact(size.max(1)).map(move |bytes| {
            let address = next;
            next = next.wrapping_add(size as u64);
            Self { address, bytes }
        })
    }

    /// The bytes of a member.
    #[inline]
    pub fn at(self, member: impl Into<Member>) -> Self {
        self.part(member.into().range())
    }

    /// The bytes as a number without sign. A member that this kernel lacks reads as 0.
    #[inline]
    pub fn number(self) -> u64 {
        match *self.bytes {
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a] => a.into(),
            _ => 0,
        }
    }

    /// Where the bytes point: eight hold an address, and four a distance from their own or NULL.
    #[inline]
    pub fn pointer(self) -> u64 {
        match <[u8; 4]>::try_from(self.bytes).map(i32::from_le_bytes) {
            Ok(0) => 0,
            Ok(distance) => self.address.wrapping_add_signed(distance.into()),
            Err(_) => self.number(),
        }
    }
}

/// What a member must hold.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// Nothing: the kernel fills it in.
    Zero,
    /// A pointer to a string that the module keeps.
    String,
    /// That, or NULL.
    MaybeString,
    /// A pointer into the module's code.
    Code,
    /// A pointer to a function, the module's or another's.
    Function,
    /// That, or NULL.
    MaybeFunction,
}

/// Checks members of the struct `$record`, whose layout is `$abi`, each by its [`Rule`].
macro_rules! members {
    ($checker:ident, $record:expr, $abi:expr => $($member:ident: $rule:ident),+ $(,)?) => {
        $checker.members($record, &[$((
            concat!("its ", stringify!($member)),
            $abi.$member.into(),
            $crate::link::tables::members::Rule::$rule,
        )),+])
    };
}
pub(super) use members;

impl<'c> Checker<'c> {
    pub(super) fn members(
        &mut self,
        record: Record<'c>,
        rules: &[(&'static str, Member, Rule)],
    ) -> Checked {
        for &(what, member, rule) in rules {
            let member = record.at(member);
            let address = member.pointer();
            match rule {
                _ if member.bytes.is_empty() => {}
                Rule::Zero => {
                    let is_zero = member.bytes.iter().all(|&byte| byte == 0);
                    require!(is_zero, what, member.address, "is not zero");
                }
                Rule::MaybeString | Rule::MaybeFunction if address == 0 => {}
                Rule::String | Rule::MaybeString => self.string(what, address)?,
                Rule::Code => self.code(what, address).map(drop)?,
                Rule::Function | Rule::MaybeFunction => self.function(what, address)?,
            }
        }
        Ok(())
    }

    /// The struct at `address`, which the kernel only reads.
    pub(super) fn constant(
        &mut self,
        what: &'static str,
        address: u64,
        size: usize,
    ) -> Checked<Record<'c>> {
        let record = self.data(what, address, size, Place::Readable)?;
        self.spend(what, record)?;
        self.claim(record, what, Sharing::Freely)?;
        Ok(record)
    }

    /// The bytes at `address`, which are in their `place` or in data that is freed after init.
    pub(super) fn early(
        &mut self,
        what: &'static str,
        address: u64,
        size: usize,
        place: Place,
    ) -> Checked<Record<'c>> {
        let record = match self.onwards(address) {
            Some((Area::InitData, rest)) if size <= rest.bytes.len() => rest.part(0..size),
            _ => self.data(what, address, size, place)?,
        };
        self.claim(record, what, Sharing::Freely)?;
        Ok(record)
    }

    /// The struct at `address`, in which the kernel keeps state. The caller claims it.
    pub(super) fn aligned(
        &self,
        what: &'static str,
        address: u64,
        size: usize,
        place: Place,
    ) -> Checked<Record<'c>> {
        let record = self.data(what, address, size, place)?;
        aligned_for::<u64>(what, address)?;
        Ok(record)
    }

    /// The struct at `address`, in which the kernel keeps state.
    pub(super) fn variable(
        &mut self,
        what: &'static str,
        address: u64,
        size: usize,
        sharing: Sharing,
    ) -> Checked<Record<'c>> {
        let record = self.aligned(what, address, size, Place::Writable)?;
        self.claim(record, what, sharing)?;
        Ok(record)
    }

    /// The array at `address`, which ends with the first element that `check` returns false for.
    pub(super) fn terminated(
        &mut self,
        what: &'static str,
        address: u64,
        size: usize,
        mut check: impl FnMut(&mut Self, Record<'c>) -> Checked<bool>,
    ) -> Checked<Record<'c>> {
        let rest = self.onwards(address).map(|(_, rest)| rest);
        for (element, count) in rest.unwrap_or_default().split(size).zip(1..) {
            self.spend(what, element)?;
            if !check(self, element)? {
                return self.data(what, address, count * size, Place::Readable);
            }
        }
        Err(Flaw::new(what, address, "is no array that ends"))
    }

    /// Checks that a string starts at `address`.
    #[inline]
    pub(super) fn string(&mut self, what: &'static str, address: u64) -> Checked {
        if self.is_constant_string(address) {
            return Ok(());
        }
        let string = self.measure(what, address, Place::Readable)?;
        self.claim(string, what, Sharing::Freely)
    }

    /// The string at `address`, without its NUL.
    pub(super) fn text(&mut self, what: &'static str, address: u64) -> Checked<&'c [u8]> {
        let string = self.measure(what, address, Place::Readable)?;
        self.string(what, address)?;
        Ok(string.bytes.split_last().map_or(&[], |(_, text)| text))
    }

    /// The string at `address`, with its NUL.
    pub(super) fn measure(
        &mut self,
        what: &'static str,
        address: u64,
        place: Place,
    ) -> Checked<Record<'c>> {
        self.data(what, address, 1, place)?;
        let rest = self.onwards(address).map(|(_, rest)| rest);
        let rest = rest.unwrap_or_default();
        let string = rest.part(0..until_nul(rest.bytes).len() + 1);
        require!(!string.bytes.is_empty(), what, address, "has no end");
        self.spend(what, string)?;
        Ok(string)
    }

    /// Checks that the kernel can call `address`, in the module or outside.
    pub(super) fn function(&mut self, what: &'static str, address: u64) -> Checked {
        if self.is_code(address) {
            return self.entry_point(what, address);
        }
        let is_linked = self.imports(address, b"") || self.object.info.livepatch;
        let is_text = self.kernel.is_none_or(|kernel| kernel.is_text(address));
        require!(is_linked && is_text, what, address, "is not a function");
        Ok(())
    }

    /// Checks that the kernel can call the module's code at `address` through a pointer.
    pub(crate) fn entry_point(&mut self, what: &'static str, address: u64) -> Checked {
        let arch = self.object.target.arch;
        arch.check_callee(self, what, address, false).map(drop)
    }
}
