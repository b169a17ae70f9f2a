// SPDX-License-Identifier: GPL-2.0

//! A module's memory, allocated as the kernel's `free_module` expects to find it.

use crate::base::budget;
use crate::base::prelude::*;
use crate::kernel::sys::pages::Machine;
use crate::kernel::{bindings, sys::workqueue, unexported, Kernel};
use crate::link::image::{PerArea, Region};
use crate::link::layout::PERCPU_SECTION;
use crate::link::object::Name;
use crate::link::{Area, Image, Layout, Target};
use kernel::page::PAGE_SIZE;
use kernel::prelude::{c_void, KBox, GFP_KERNEL};

/// The areas that come from execmem, in the order of `struct module`'s `mem`.
pub(super) const AREAS: [Area; bindings::mod_mem_type_MOD_MEM_NUM_TYPES as usize] = {
    let [areas @ .., _percpu, _tags] = Area::ALL;
    areas
};

const _: () = assert!(
    Area::Text as i32 == bindings::mod_mem_type_MOD_TEXT
        && Area::Data as i32 == bindings::mod_mem_type_MOD_DATA
        && Area::Rodata as i32 == bindings::mod_mem_type_MOD_RODATA
        && Area::RoAfterInit as i32 == bindings::mod_mem_type_MOD_RO_AFTER_INIT
        && Area::InitText as i32 == bindings::mod_mem_type_MOD_INIT_TEXT
        && Area::InitData as i32 == bindings::mod_mem_type_MOD_INIT_DATA
);

/// The memory of one area. An empty area has none, and address 0.
#[derive(Clone, Copy, Default)]
pub(super) struct Allocation {
    address: usize,
    size: usize,
    /// It is from a pool of executable pages, and must be executable again when it goes back.
    is_rox: bool,
}

impl Allocation {
    /// # Safety
    ///
    /// The `size` bytes at `start` must be a new allocation that `execmem_free` can free.
    pub(super) unsafe fn new(start: *mut c_void, size: usize, is_rox: bool) -> Self {
        if !is_rox {
            // The only pointers to it will be inside the module itself.
            // SAFETY: The caller has just allocated it.
            unsafe { bindings::rsloader_not_a_leak(start) };
        }
        Self {
            address: start.expose_provenance(),
            size,
            is_rox,
        }
    }

    pub(super) fn start(self) -> *mut c_void {
        core::ptr::with_exposed_provenance_mut(self.address)
    }
}

/// The memory for one layout.
///
/// # Invariants
///
/// It owns the `areas`. `module` is aligned and within [`Area::Data`]. As long as it can be
/// borrowed mutably, the kernel knows of none of them, and all are writable.
pub(super) struct Memory {
    areas: PerArea<Allocation>,
    pub(super) module: *mut bindings::module,
    /// What each CPU's copy of [`Area::PerCpu`] will start as.
    percpu_template: Buffer<u8>,
    /// Where the link takes that area to be.
    percpu_address: usize,
}

impl Memory {
    /// Allocates the areas of `layout` but for the per-CPU one, in the stock loader's order.
    pub(super) fn allocate(kernel: &Kernel, layout: &Layout<'_>) -> Result<KBox<Self>> {
        let total = layout.sizes.0.iter().sum();
        budget::check_module::<Machine>(total, bindings::RSLOADER_MODULE_AREA_SIZE)?;
        let memory = Self {
            areas: PerArea::default(),
            module: core::ptr::null_mut(),
            percpu_template: Buffer::new(),
            percpu_address: 0,
        };
        let mut memory = KBox::new(memory, GFP_KERNEL)?;
        if let Some(frame) = &layout.frame {
            memory.areas = super::shared_object::allocate(kernel, frame, &layout.sizes)?;
        } else {
            memory.allocate_execmem(layout)?;
        }
        let (data, place) = (memory.areas[Area::Data], layout.this_module);
        let module: *mut bindings::module = data.start().wrapping_byte_add(place.offset).cast();
        ensure!(
            module.is_aligned()
                && place.offset.saturating_add(size_of::<bindings::module>()) <= data.size,
            BAD_SECTION,
            "the place of struct module does not suit the kernel's"
        );
        memory.module = module;
        #[cfg(CONFIG_CODE_TAGGING)]
        memory.allocate_tags(layout)?;
        Ok(memory)
    }

    /// Clearing the pages of a large module takes long enough to be shared among the CPUs.
    fn allocate_execmem(&mut self, layout: &Layout<'_>) -> Result {
        let sizes = layout.sizes;
        let mut jobs = AREAS.map(|area| (area, Ok(Allocation::default())));
        let allocate = |(area, result): &mut (Area, _)| *result = execmem(*area, sizes[*area]);
        match sizes.0.iter().sum::<usize>() >= Target::LARGE {
            true => workqueue::on_all_cpus(&mut jobs, allocate)?,
            false => jobs.iter_mut().for_each(allocate),
        }
        let kept = jobs.map(|(area, result)| result.map(|memory| self.areas[area] = memory));
        kept.into_iter().collect()
    }

    /// Enters the areas in `module`, from where the kernel will free them.
    pub(super) fn describe(&self, module: &mut bindings::module) {
        for (area, region) in AREAS.into_iter().zip(&mut module.mem) {
            let area = self.areas[area];
            (region.base, region.size, region.is_rox) =
                (area.start(), area.size as u32, area.is_rox);
        }
        module.percpu = self.areas[Area::PerCpu].start();
        module.percpu_size = self.areas[Area::PerCpu].size as u32;
    }

    /// The memory, for the linker to write once. It does not read what it has not written.
    pub(super) fn image(&mut self) -> Image<'_> {
        // SAFETY: It only tests the kernel's `init_on_alloc`, which holds for what `vmalloc` gives.
        let pages_are_zeroed = unsafe { bindings::rsloader_pages_are_zeroed() };
        let mut image = PerArea(Area::ALL.map(|area| {
            let allocation = self.areas[area];
            Region {
                address: allocation.address as u64,
                is_zeroed: pages_are_zeroed && !area.is_text() && area != Area::Tags,
                bytes: match (area, allocation.size) {
                    (Area::PerCpu, _) | (_, 0) => &mut [],
                    // SAFETY: It owns the area, which is writable while `self` stays borrowed.
                    (_, size) => unsafe {
                        core::slice::from_raw_parts_mut(allocation.start().cast(), size)
                    },
                },
            }
        }));
        image[Area::PerCpu].address = self.percpu_address as u64;
        image[Area::PerCpu].bytes = &mut self.percpu_template;
        image
    }

    /// Gives each CPU its copy of the relocated template, and frees that.
    pub(super) fn spread_percpu(&mut self) {
        let template = core::mem::take(&mut self.percpu_template);
        if template.is_empty() {
            return;
        }
        // SAFETY: The allocation has a copy of the template's size for each possible CPU.
        unsafe {
            for cpu in 0..kernel::cpu::nr_cpu_ids() {
                let copy = bindings::rsloader_percpu_ptr(self.areas[Area::PerCpu].start(), cpu);
                if !copy.is_null() {
                    copy.cast::<u8>()
                        .copy_from_nonoverlapping(template.as_ptr(), template.len());
                }
            }
        }
    }

    /// Allocates the per-CPU area. A dry run, which is given the name of the module that it would
    /// replace, only tries whether there would be room.
    #[doc(alias = "percpu_modalloc")]
    pub(super) fn allocate_percpu(
        &mut self,
        kernel: &Kernel,
        layout: &Layout<'_>,
        dry_run: Option<Name>,
    ) -> Result {
        let size = layout.sizes[Area::PerCpu];
        let Some(section) = layout.output(PERCPU_SECTION).filter(|_| size > 0) else {
            return Ok(());
        };
        let align = section.align.min(PAGE_SIZE);
        // Under the lock, no load of ours meets what a dry run has taken for a moment.
        let list = kernel.modules();
        let replaced = dry_run.and_then(|name| list.named(name.as_bytes()));
        let needed = size.saturating_sub(replaced.map_or(0, |old| old.area(Area::PerCpu).len()));
        let flags = bindings::GFP_KERNEL | bindings::__GFP_NOWARN;
        // Only the reserved chunk is within reach of a module's 32-bit offsets.
        // SAFETY: It refuses a size or an alignment that it cannot serve.
        let allocate = || unsafe { bindings::pcpu_alloc_noprof(needed, align, true, flags) };
        let start = (needed > 0).then(allocate);
        ensure!(
            !start.is_some_and(<*mut c_void>::is_null),
            MODULE_AREA_FULL,
            "the module's {size} bytes of per-CPU data do not fit what is left of the kernel's \
             reserve for that"
        );
        let start = start.unwrap_or(core::ptr::null_mut());
        if dry_run.is_some() {
            // SAFETY: It is null, or was just allocated.
            unsafe { bindings::free_percpu(start) };
            // The reserve follows the kernel's own per-CPU data.
            self.percpu_address = unexported::__per_cpu_end().addr().next_multiple_of(align);
        } else {
            self.percpu_address = start.expose_provenance();
            self.areas[Area::PerCpu] = Allocation {
                address: self.percpu_address,
                size,
                is_rox: false,
            };
        }
        drop(list);
        self.percpu_template = Buffer::filled(0, size)?;
        Ok(())
    }

    #[cfg(CONFIG_CODE_TAGGING)]
    fn allocate_tags(&mut self, layout: &Layout<'_>) -> Result {
        let size = layout.sizes[Area::Tags];
        let Some(section) = layout.output(TAGS.to_bytes()).filter(|_| size > 0) else {
            return Ok(());
        };
        // SAFETY: The name is a string, and the module's address serves only as a key.
        let start = unsafe {
            unexported::codetag_alloc_module_section(
                self.module,
                name_of_tags(),
                size,
                0,
                section.align.min(PAGE_SIZE),
            )
        };
        let start = kernel::error::from_err_ptr(start).map_err(|error| {
            fault!(
                MODULE_AREA_FULL,
                "there is no room for {size} bytes of allocation tags"
            )
            .with_errno(error)
        })?;
        self.areas[Area::Tags] = Allocation {
            address: start.expose_provenance(),
            size,
            is_rox: false,
        };
        Ok(())
    }
}

#[cfg(CONFIG_CODE_TAGGING)]
const TAGS: &core::ffi::CStr = c".codetag.alloc_tags";

#[cfg(CONFIG_CODE_TAGGING)]
fn name_of_tags() -> *const kernel::ffi::c_char {
    kernel::str::CStrExt::as_char_ptr(TAGS)
}

impl Kernel {
    /// Whether allocation tags go to an area of their own.
    pub(in crate::kernel) fn keeps_tags_apart(&self) -> bool {
        #[cfg(not(CONFIG_CODE_TAGGING))]
        return false;
        #[cfg(CONFIG_CODE_TAGGING)]
        // SAFETY: It looks at the name and the size alone.
        unsafe {
            unexported::codetag_needs_module_section(
                core::ptr::null_mut(),
                name_of_tags(),
                PAGE_SIZE,
            )
        }
    }
}

fn execmem(area: Area, size: usize) -> Result<Allocation> {
    if size == 0 {
        return Ok(Allocation::default());
    }
    let size = size.next_multiple_of(PAGE_SIZE);
    // SAFETY: The types are valid, and a size that is too large makes it return null.
    let (start, is_rox) = unsafe {
        if area.is_text() {
            let kind = bindings::EXECMEM_MODULE_TEXT;
            (
                unexported::execmem_alloc_rw(kind, size),
                unexported::execmem_is_rox(kind),
            )
        } else {
            // Data comes writable and not executable, so its pages need no change.
            (
                unexported::execmem_alloc(bindings::EXECMEM_MODULE_DATA, size),
                false,
            )
        }
    };
    if start.is_null() {
        return Err(fault!(
            MODULE_AREA_FULL,
            "the module's {} needs {size} bytes, for which there is no memory, or no room in the \
             module area of {} MiB",
            area.name(),
            bindings::RSLOADER_MODULE_AREA_SIZE >> 20
        ));
    }
    // SAFETY: It was just allocated.
    Ok(unsafe { Allocation::new(start, size, is_rox) })
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: The areas are ours, and the later stages have taken them back from the kernel.
        unsafe {
            bindings::free_percpu(self.areas[Area::PerCpu].start());
            #[cfg(CONFIG_CODE_TAGGING)]
            if !self.module.is_null() {
                unexported::codetag_free_module_sections(self.module);
            }
            for area in AREAS.map(|area| self.areas[area]) {
                if area.size == 0 {
                    continue;
                }
                #[cfg(CONFIG_ARCH_HAS_EXECMEM_ROX)]
                if area.is_rox {
                    unexported::execmem_restore_rox(area.start(), area.size);
                }
                #[cfg(CONFIG_LOCKDEP)]
                unexported::lockdep_free_key_range(area.start(), area.size);
                unexported::execmem_free(area.start());
            }
        }
    }
}
