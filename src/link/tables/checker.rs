// SPDX-License-Identifier: GPL-2.0

//! What lies at an address, for a module that is about to be given to the kernel.

use super::claims::{Claims, Marks, Sharing};
use super::subsystems::DEBUG_SITES;
use super::{require, Checked, Flaw, Place, Record};
use crate::base::prelude::*;
use crate::link::elf::format::index;
use crate::link::image::{PerArea, Span};
use crate::link::imports::{Binding, Bindings};
use crate::link::target::Abi;
use crate::link::{Area, Image, Layout, Object, Running, Target};

/// A relocated module, and the uses of its bytes that have been seen so far.
pub struct Checker<'c> {
    /// The file.
    pub object: &'c Object<'c>,
    /// Its layout.
    pub layout: &'c Layout<'c>,
    /// The kernel's structs.
    pub abi: &'c Abi,
    /// The kernel, if it is running.
    pub kernel: Option<&'c dyn Running>,
    /// The number of the entry that is being checked.
    pub(super) entry: usize,
    /// The table whose entries hold static keys.
    pub(super) debug_sites: Option<Record<'c>>,
    /// Each area without the symbol tables, which are not written yet.
    areas: PerArea<Record<'c>>,
    /// For each area, the offset after its last NUL that is in no table.
    string_ends: PerArea<usize>,
    /// Sorted by address.
    pub(super) imports: Buffer<Binding>,
    claims: Claims,
    /// The code that the kernel patches, apart from that in `replaced`.
    patched: Marks,
    /// The code that the kernel may replace with other code of the module's.
    replaced: Marks,
    /// How many more bytes may be read through pointers, any number of which can share their
    /// target.
    budget: usize,
}

impl<'c> Checker<'c> {
    pub(crate) fn new(
        object: &'c Object<'c>,
        layout: &'c Layout<'c>,
        bindings: &Bindings,
        image: &'c Image<'_>,
        kernel: Option<&'c dyn Running>,
    ) -> Result<Self> {
        let mut sizes = layout.sizes;
        sizes[Area::Data] = layout.kallsyms.core.symbols.offset;
        sizes[Area::InitData] = layout.kallsyms.init.symbols.offset;
        let mut imports = Buffer::collect(bindings.imports.iter().copied())?;
        sort_by_key(&mut imports, |import| import.address)?;
        let code_size = sizes[Area::Text] + sizes[Area::InitText];
        let mut areas = PerArea::<Record<'c>>::default();
        for area in Area::ALL {
            let size = sizes[area];
            areas[area].bytes = image.bytes(Span {
                area,
                offset: 0,
                size,
            })?;
            areas[area].address = image[area].address;
        }
        let mut checker = Self {
            object,
            layout,
            abi: object.target.abi,
            kernel,
            entry: 0,
            debug_sites: None,
            areas,
            string_ends: PerArea::default(),
            imports,
            claims: Claims::default(),
            patched: Marks::new(code_size)?,
            replaced: Marks::new(code_size)?,
            budget: MAX_ALL_NAMES,
        };
        checker.debug_sites = checker.section(DEBUG_SITES);
        let this_module = checker.whole(layout.this_module);
        checker
            .claims
            .add(this_module, "struct module", Sharing::Never)?;
        Ok(checker)
    }

    /// Checks each entry of `table`, where one has `size` bytes.
    #[inline]
    pub fn each(
        &mut self,
        table: Record<'c>,
        size: usize,
        mut check: impl FnMut(&mut Self, Record<'c>) -> Checked,
    ) -> Checked {
        for (number, entry) in table.split(size).enumerate() {
            self.entry = number;
            let paced = self.object.target.pace(number).is_ok();
            require!(paced, "it", entry.address, KILLED, INTERRUPTED);
            check(self, entry)?;
        }
        Ok(())
    }

    /// Accounts for reading all of `record`.
    pub(super) fn spend(&mut self, what: &'static str, record: Record<'_>) -> Checked {
        let (before, address) = (self.budget, record.address);
        self.budget = before.saturating_sub(record.bytes.len());
        let problem = "takes what the tables point to past the limit";
        require!(self.budget > 0, what, address, problem, TOO_LARGE);
        if before / Target::STRIDE != self.budget / Target::STRIDE {
            let goes_on = self.object.target.checkpoint().is_ok();
            require!(goes_on, what, address, KILLED, INTERRUPTED);
        }
        Ok(())
    }

    /// The bytes of `area`.
    pub fn area(&self, area: Area) -> Record<'c> {
        self.areas[area]
    }

    /// The bytes of `span`.
    pub fn whole(&self, span: Span) -> Record<'c> {
        self.areas[span.area].part(span.range())
    }

    /// The module's section called `name`.
    pub fn section(&self, name: &[u8]) -> Option<Record<'c>> {
        self.layout.span(name).map(|span| self.whole(span))
    }

    /// The area that `address` lies in, and its offset there.
    #[inline]
    pub fn locate(&self, address: u64) -> Option<(Area, usize)> {
        let mut areas = Area::ALL.into_iter();
        areas.find_map(|area| Some((area, self.areas[area].offset_of(address)?)))
    }

    /// The area that `address` lies in, and the bytes from there to its end.
    #[inline]
    pub(super) fn onwards(&self, address: u64) -> Option<(Area, Record<'c>)> {
        let (area, offset) = self.locate(address)?;
        let whole = self.areas[area];
        Some((area, whole.part(offset..whole.bytes.len())))
    }

    /// The module's code from `address` on, and the number of that byte among all its code.
    #[inline]
    fn find_code(&self, address: u64) -> Option<(&'c [u8], usize)> {
        let (text, init) = (self.areas[Area::Text], self.areas[Area::InitText]);
        if let Some(offset) = text.offset_of(address) {
            return Some((text.bytes.get(offset..)?, offset));
        }
        let offset = init.offset_of(address)?;
        Some((init.bytes.get(offset..)?, text.bytes.len() + offset))
    }

    /// Whether `address` is in the module's code.
    #[inline]
    pub fn is_code(&self, address: u64) -> bool {
        self.find_code(address).is_some()
    }

    /// The module's code from `address` on.
    #[inline]
    pub fn code(&self, what: &'static str, address: u64) -> Checked<&'c [u8]> {
        let found = self.find_code(address).map(|(bytes, _)| bytes);
        found.ok_or_else(|| Flaw::new(what, address, "is not in the module's code"))
    }

    #[inline]
    fn code_range(&self, address: u64, len: usize) -> Checked<core::ops::Range<usize>> {
        match self.find_code(address) {
            Some((bytes, start)) if len <= bytes.len() => Ok(start..start + len),
            _ => Err(Flaw::new(SITE, address, "is not in the module's code")),
        }
    }

    /// Claims code that the kernel patches before it replaces any, so that it may be replaced.
    #[inline]
    pub fn patch_first(&mut self, address: u64, len: usize) -> Checked {
        let range = self.code_range(address, len)?;
        require!(self.patched.are_clear(range, true), SITE, address, OVERLAPS);
        Ok(())
    }

    /// Claims code that the kernel may replace.
    pub fn replace(&mut self, address: u64, len: usize) -> Checked {
        let range = self.code_range(address, len)?;
        let is_free = self.replaced.are_clear(range, true);
        require!(is_free, SITE, address, OVERLAPS);
        Ok(())
    }

    /// Claims code that the kernel patches later, and expects to find as the file has it.
    #[inline]
    pub fn patch(&mut self, address: u64, len: usize) -> Checked {
        let range = self.code_range(address, len)?;
        let is_free = self.replaced.are_clear(range, false);
        require!(is_free, SITE, address, OVERLAPS);
        self.patch_first(address, len)
    }

    /// Whether the byte of code at `address` is claimed by [`Self::patch`].
    pub(crate) fn is_patched(&mut self, address: u64) -> bool {
        let range = self.code_range(address, 1);
        range.is_ok_and(|range| !self.patched.are_clear(range, false))
    }

    /// Records that the kernel uses `record` as `what`.
    pub(super) fn claim(
        &mut self,
        record: Record<'_>,
        what: &'static str,
        sharing: Sharing,
    ) -> Checked {
        let is_kept = self.claims.add(record, what, sharing).is_ok();
        let problem = "could not be checked for lack of memory";
        require!(is_kept, what, record.address, problem, OUT_OF_MEMORY);
        Ok(())
    }

    pub(super) fn check_claims(&mut self) -> Result {
        self.claims.clash()?.map_or(Ok(()), |clash| {
            let (place, [one, other]) = (self.place(clash.address), clash.purposes);
            Err(fault!(BAD_TABLE, "{place} is used as {one} and as {other}"))
        })
    }

    /// The `size` bytes of the module's own data at `address`.
    pub fn data(
        &self,
        what: &'static str,
        address: u64,
        size: usize,
        place: Place,
    ) -> Checked<Record<'c>> {
        match self.onwards(address) {
            Some((area, rest)) if place.admits(area) && size <= rest.bytes.len() => {
                Ok(rest.part(0..size))
            }
            _ if place == Place::Readable => Err(Flaw::new(what, address, NOT_DATA)),
            _ => Err(Flaw::new(what, address, NOT_WRITABLE)),
        }
    }

    /// Notes that a string may end in `span`, which the kernel does not sort.
    pub(super) fn admit_strings(&mut self, span: Span) {
        if let Some(nul) = self.whole(span).bytes.iter().rposition(|&byte| byte == 0) {
            let end = &mut self.string_ends[span.area];
            *end = (span.offset + nul + 1).max(*end);
        }
    }

    /// Whether a constant string starts at `address`. It takes no time to tell.
    #[inline]
    pub(super) fn is_constant_string(&self, address: u64) -> bool {
        index(address.wrapping_sub(self.areas[Area::Rodata].address))
            < self.string_ends[Area::Rodata]
    }
}

/// What faults call the code that an entry has the kernel patch.
pub const SITE: &str = "the site";
const OVERLAPS: &str = "overlaps another that the kernel patches";
const KILLED: &str = "was not checked, because the loading process was killed";
const NOT_DATA: &str = "is not in data that the module keeps";
const NOT_WRITABLE: &str = "is not in writable data that the module keeps";
