// SPDX-License-Identifier: GPL-2.0

//! The layout of a shared object, whose linker has fixed the distances between its sections.

use super::{rules, Cursors, Output};
use crate::base::prelude::*;
use crate::link::elf::format::*;
use crate::link::elf::Section;
use crate::link::image::{PerArea, Span};
use crate::link::{Area, Image, Object};

/// How far each area of a shared object is from its base, the address 0 of the file.
///
/// # Invariants
///
/// In a finished layout each area that has bytes starts on a page, and has a free page after it.
#[derive(Clone, Default)]
pub struct Frame {
    origins: PerArea<Option<usize>>,
    /// The bytes of each area that are the file's. What the loader makes follows them.
    own: PerArea<usize>,
    extent: usize,
}

impl Frame {
    /// The size of a page, for the linker script.
    pub const PAGE: usize = 4096;

    /// The distance of `area` from the base, unless it is empty.
    pub fn origin(&self, area: Area) -> Option<usize> {
        self.origins[area]
    }

    /// The distance from the base to the end of the last area's free page.
    pub fn extent(&self) -> usize {
        self.extent
    }

    /// The base that `image` is placed at.
    pub fn base(&self, image: &Image<'_>) -> u64 {
        let origin = self.origin(Area::Data).unwrap_or(0);
        image[Area::Data].address.wrapping_sub(origin as u64)
    }

    /// The `size` bytes at the file's `address`, if they are the file's own.
    #[inline]
    pub(crate) fn span(&self, address: u64, size: usize) -> Option<Span> {
        Area::ALL.into_iter().find_map(|area| {
            let offset = index(address).checked_sub(self.origin(area)?)?;
            (offset.checked_add(size)? <= self.own[area]).then_some(Span { area, offset, size })
        })
    }

    /// Places `output` where the linker put its one part, and returns that section's index.
    #[inline(never)]
    pub(super) fn pin<'a>(
        &mut self,
        object: &Object<'a>,
        output: &mut Output<'a>,
        mut parts: impl Iterator<Item = Section<'a>>,
        cursors: &mut Cursors,
    ) -> Result<usize> {
        let (Some(section), None) = (parts.next(), parts.next()) else {
            let name = Escaped(output.name);
            return Err(fault!(BAD_SHARED_OBJECT, "it has several sections {name}"));
        };
        let area = area(object, output, section)?;
        let address = index(section.header.sh_addr.get());
        let origin = *self.origins[area].get_or_insert(address - address % Self::PAGE);
        let gap = address.checked_sub(origin.saturating_add(cursors.0[area]));
        let gap = gap.filter(|_| address <= MAX_IMAGE).ok_or_else(|| {
            fault!(
                BAD_SHARED_OBJECT,
                "section {section}, at {address:#x}, is too far up or not above the one before it"
            )
        })?;
        cursors.take(area, gap, 1, output.name)?;
        output.span = cursors.take(area, index(section.header.sh_size.get()), 1, output.name)?;
        self.own[area] = cursors.0[area];
        Ok(section.index)
    }

    /// Checks that areas of these `sizes` keep apart, and puts those on top that the file lacks.
    #[inline(never)]
    pub(super) fn close(&mut self, sizes: &PerArea<usize>) -> Result {
        let mut areas = Area::ALL;
        sort_by_key(&mut areas, |&area| self.origins[area].unwrap_or(usize::MAX))?;
        let mut below = Area::Text;
        for area in areas.into_iter().filter(|&area| sizes[area] > 0) {
            let origin = *self.origins[area].get_or_insert(self.extent);
            ensure!(
                origin >= self.extent,
                BAD_SHARED_OBJECT,
                "its {} starts at {origin:#x}, and its {} with a free page needs room up to {:#x}",
                area.name(),
                below.name(),
                self.extent
            );
            self.extent = (origin + sizes[area]).next_multiple_of(Self::PAGE) + Self::PAGE;
            below = area;
        }
        Ok(())
    }
}

/// The area of `section`, which is all of `output`.
fn area(object: &Object<'_>, output: &Output<'_>, section: Section<'_>) -> Result<Area> {
    let (address, size) = (section.header.sh_addr.get(), section.header.sh_size.get());
    let segments = object.shared.as_ref().map(|shared| shared.dynamic.segments);
    let segment = |kind| segments.and_then(|all| all.holding(kind, address, size));
    let allows = |segment: &ProgramHeader| {
        let needs = |flag, permission| !section.header.has(flag) || segment.has(permission);
        needs(SHF_WRITE, PF_W) && needs(SHF_EXECINSTR, PF_X)
    };
    ensure!(
        segment(PT_LOAD).is_some_and(allows),
        BAD_SHARED_OBJECT,
        "section {section} is not within a segment that has its permissions"
    );
    // What is constant once it is relocated is protected before any of the module's code runs.
    let sealed = segment(PT_GNU_RELRO).map_or(0, |_| SHF_WRITE);
    let flags = output.flags & !sealed;
    let area = rules::area(output.name, flags, object.target.config, || true);
    let what = match area {
        Area::PerCpu => "per-CPU variables, which alloc_percpu() can replace",
        Area::Tags => "allocation tags, as this kernel profiles allocations",
        _ => return Ok(area),
    };
    Err(fault!(
        NEEDS_RELOCATABLE,
        "the shared object has {what}; the kernel keeps section {section} apart from the code"
    ))
}
