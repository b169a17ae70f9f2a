// SPDX-License-Identifier: GPL-2.0

//! The memory that a module is linked into.

use crate::base::prelude::*;
use crate::link::elf::format::index;
use core::ops::{Index, IndexMut};

/// A part of a module's memory that is allocated, protected and freed as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[doc(alias = "mod_mem_type")]
pub enum Area {
    /// Code.
    Text,
    /// Writable data, `struct module` among it.
    Data,
    /// Constants.
    Rodata,
    /// Data that is writable until init returns.
    RoAfterInit,
    /// Code that is freed when init returns.
    InitText,
    /// Writable data that is freed when init returns.
    InitData,
    /// Constants that are freed when init returns.
    InitRodata,
    /// The template of the variables that each CPU has a copy of.
    PerCpu,
    /// Allocation tags, which may outlive the module.
    Tags,
}

impl Area {
    /// Every area.
    pub const ALL: [Self; 9] = [
        Self::Text,
        Self::Data,
        Self::Rodata,
        Self::RoAfterInit,
        Self::InitText,
        Self::InitData,
        Self::InitRodata,
        Self::PerCpu,
        Self::Tags,
    ];

    /// Whether it is freed when init returns.
    #[inline]
    pub fn is_init(self) -> bool {
        matches!(self, Self::InitText | Self::InitData | Self::InitRodata)
    }

    /// Whether it is executable.
    #[inline]
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::InitText)
    }

    /// What load maps and faults call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Data => "data",
            Self::Rodata => "rodata",
            Self::RoAfterInit => "ro_after_init",
            Self::InitText => "init_text",
            Self::InitData => "init_data",
            Self::InitRodata => "init_rodata",
            Self::PerCpu => "percpu",
            Self::Tags => "alloc_tags",
        }
    }
}

/// One value for each [`Area`], in the order of [`Area::ALL`].
#[derive(Clone, Copy, Debug, Default)]
pub struct PerArea<T>(pub [T; Area::ALL.len()]);

#[expect(clippy::indexing_slicing, reason = "there is an element for each area")]
impl<T> Index<Area> for PerArea<T> {
    type Output = T;

    #[inline]
    fn index(&self, area: Area) -> &T {
        &self.0[area as usize]
    }
}

#[expect(clippy::indexing_slicing, reason = "there is an element for each area")]
impl<T> IndexMut<Area> for PerArea<T> {
    #[inline]
    fn index_mut(&mut self, area: Area) -> &mut T {
        &mut self.0[area as usize]
    }
}

/// A stretch of an area.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The area.
    pub area: Area,
    /// Where it starts in the area.
    pub offset: usize,
    /// Its length.
    pub size: usize,
}

impl Span {
    /// Its offsets in the area.
    #[inline]
    pub fn range(self) -> core::ops::Range<usize> {
        self.offset..self.offset.saturating_add(self.size)
    }
}

/// The memory of one area.
#[derive(Default)]
pub struct Region<'m> {
    /// The address at which the module's code will see it.
    pub address: u64,
    /// Its bytes, at least as many as the layout asks for.
    pub bytes: &'m mut [u8],
    /// Whether they are all zero. Otherwise the link writes every one.
    pub is_zeroed: bool,
}

impl Region<'_> {
    /// The bytes of `span`, which is in this area, to write.
    #[inline]
    pub fn bytes_mut(&mut self, span: Span) -> Result<&mut [u8]> {
        let bytes = self.bytes.get_mut(span.range());
        bytes.ok_or_else(|| too_small(span))
    }

    /// Sees to it that the bytes at these `offsets`, which nothing has written, are zero.
    #[inline]
    pub fn clear(&mut self, offsets: core::ops::Range<usize>) {
        if !self.is_zeroed {
            self.bytes.get_mut(offsets).unwrap_or_default().fill(0);
        }
    }
}

/// The memory of all areas.
pub type Image<'m> = PerArea<Region<'m>>;

impl Image<'_> {
    /// The address at which `span` starts.
    #[inline]
    pub fn address(&self, span: Span) -> u64 {
        self[span.area].address.wrapping_add(span.offset as u64)
    }

    /// The bytes of `span`.
    #[inline]
    pub fn bytes(&self, span: Span) -> Result<&[u8]> {
        let bytes = self[span.area].bytes.get(span.range());
        bytes.ok_or_else(|| too_small(span))
    }

    /// The bytes of two spans, if they are apart and in one area.
    pub fn pair_mut(&mut self, one: Span, other: Span) -> Option<(&mut [u8], &mut [u8])> {
        if one.range().end > other.offset {
            let (other, one) = self.ordered_pair_mut(other, one)?;
            return Some((one, other));
        }
        self.ordered_pair_mut(one, other)
    }

    fn ordered_pair_mut(&mut self, low: Span, high: Span) -> Option<(&mut [u8], &mut [u8])> {
        (low.area == high.area).then_some(())?;
        let (below, above) = self[low.area].bytes.split_at_mut_checked(high.offset)?;
        Some((below.get_mut(low.range())?, above.get_mut(..high.size)?))
    }

    /// The bytes of `span`, to write.
    #[inline]
    pub fn bytes_mut(&mut self, span: Span) -> Result<&mut [u8]> {
        self[span.area].bytes_mut(span)
    }

    /// The area that `address` lies in, and the bytes from there to that area's end.
    #[inline]
    pub fn locate(&self, address: u64) -> Option<(Area, &[u8])> {
        Area::ALL.into_iter().find_map(|area| {
            let region = &self[area];
            let offset = index(address.wrapping_sub(region.address));
            let onwards = region.bytes.get(offset..)?;
            (!onwards.is_empty()).then_some((area, onwards))
        })
    }
}

#[cold]
fn too_small(span: Span) -> crate::link::Fault {
    fault!(
        OUT_OF_MEMORY,
        "the memory given for {} has fewer than the {} bytes of its layout",
        span.area.name(),
        span.range().end
    )
}
