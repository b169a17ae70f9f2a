// SPDX-License-Identifier: GPL-2.0

//! Whether a shared object was made for the kernel, and asks only for what the kernel can give.

use super::{Meaning, Shared};
use crate::base::prelude::*;
use crate::link::elf::format::*;
use crate::link::elf::{Dynamic, Elf, Segments, Shndx};
use crate::link::object::THIS_MODULE_SECTION;
use crate::link::Object;
use core::fmt::Display;

/// The section that include/rsloader/shared.lds adds.
const MARK: &[u8] = b".rsloader.layout";

/// Refuses what was made for user space, before its lack of symbols or a name could be blamed.
#[inline(never)]
pub(crate) fn check_purpose(elf: &Elf<'_>) -> Result {
    ensure!(
        Segments::parse(elf)?.of(PT_INTERP).next().is_none(),
        NOT_RELOCATABLE,
        "the file is an executable"
    );
    let dynamic = Dynamic::parse(elf)?;
    if let Some(name) = dynamic.get(DT_NEEDED) {
        let name = dynamic.symbols.names.get(name.try_into().unwrap_or(0));
        let name = Escaped(name);
        return Err(fault!(USER_LIBRARY, "the file needs the library {name}"));
    }
    ensure!(
        elf.find(b".modinfo").is_some(),
        USER_LIBRARY,
        "the file is a library that has no .modinfo"
    );
    ensure!(
        elf.find(THIS_MODULE_SECTION).is_none(),
        BAD_SHARED_OBJECT,
        "it has a struct module, so it was linked from a .ko and not from a .o"
    );
    Ok(())
}

impl Shared<'_> {
    /// Reports every sign that `object`, whose tables these are, cannot run as its author meant.
    #[inline(never)]
    pub(crate) fn check_build(&self, object: &Object<'_>, report: &mut Report) {
        report.record(self.check_needs(object));
        report.record(self.check_tables(object));
        report.record(self.check_entry_points(object));
    }

    fn check_needs(&self, object: &Object<'_>) -> Result {
        let Dynamic { segments, .. } = &self.dynamic;
        ensure!(
            !segments.of(PT_LOAD).any(|segment| segment.has(PF_W | PF_X)),
            WRITABLE_CODE,
            "a segment is writable and executable"
        );
        ensure!(
            !object.info.livepatch,
            NEEDS_RELOCATABLE,
            "the shared object is a live patch, whose code the kernel relocates later"
        );
        for (_, symbol, _) in object.symbols.iter() {
            let what = match symbol.kind() {
                // Assemblers and linkers add marks of this type, which are no variables.
                STT_TLS if matches!(object.symbols.name(symbol), b"$d" | b"_TLS_MODULE_BASE_") => {
                    continue
                }
                STT_TLS => "is a thread-local variable",
                STT_GNU_IFUNC => "is an ifunc",
                _ => continue,
            };
            let name = SymbolName(object.symbols.name(symbol));
            return Err(fault!(NO_RUNTIME, "{name} {what}"));
        }
        ensure!(
            segments.of(PT_TLS).next().is_none(),
            NO_RUNTIME,
            "the shared object has thread-local variables"
        );
        ensure!(
            self.dynamic.has_plain_relocations(),
            BAD_SHARED_OBJECT,
            "it has relocations without addends, or packed ones"
        );
        for (step, rela) in self.dynamic.relocations().enumerate() {
            object.target.pace(step)?;
            self.check_relocation(object, rela)?;
        }
        Ok(())
    }

    fn check_relocation(&self, object: &Object<'_>, rela: &Rela) -> Result {
        let (meaning, it) = (
            self.arch.meaning(rela.r_type.get()),
            self.describe(object, rela),
        );
        let segment = self
            .dynamic
            .segments
            .holding(PT_LOAD, rela.r_offset.get(), 1);
        Err(match meaning {
            Some(Meaning::None) => return Ok(()),
            Some(Meaning::ThreadLocal) => fault!(NO_RUNTIME, "{it} is for a thread-local variable"),
            Some(Meaning::Computed) => fault!(NO_RUNTIME, "{it} is for an ifunc"),
            _ if segment.is_some_and(|segment| segment.has(PF_X)) => {
                fault!(TEXT_RELOCATION, "{it} would change the code")
            }
            Some(_) => return Ok(()),
            None => fault!(BAD_SHARED_OBJECT, "{it} is not for shared objects"),
        })
    }

    /// The kernel's tables are found by the names of their sections, which a link can lose.
    fn check_tables(&self, object: &Object<'_>) -> Result {
        ensure!(
            object.elf.find(MARK).is_some_and(|mark| mark.data == [1]),
            MISSING_TABLE,
            "the shared object was not linked with shared.lds; other scripts merge sections that \
             the kernel must tell apart, such as those of per-CPU and read-only-after-init data"
        );
        let mut found = None;
        for (number, symbol, shndx) in object.symbols.iter() {
            object.target.pace(number)?;
            let name = (shndx == Shndx::Undefined).then(|| object.symbols.name(symbol));
            let table = name.and_then(|name| self.arch.sites_of(name));
            let Some((name, table)) = name.zip(table).filter(|_| table != found) else {
                continue;
            };
            let section = object.elf.find(table);
            ensure!(
                section.is_some_and(|s| s.header.has(SHF_ALLOC) && !s.data.is_empty()),
                MISSING_TABLE,
                "the code uses {}, and no section {} tells the kernel where to patch it",
                SymbolName(name),
                Escaped(table)
            );
            found = Some(table);
        }
        Ok(())
    }

    /// The dynamic table may name the module's init and exit. Any other function would not run.
    fn check_entry_points(&self, object: &Object<'_>) -> Result {
        let tags = [
            (DT_INIT, "DT_INIT", "module_init"),
            (DT_FINI, "DT_FINI", "module_exit"),
        ];
        for ((tag, name, declaration), point) in tags.into_iter().zip(object.entry_points()?) {
            let symbol = point.and_then(|point| object.symbols.get(point.symbol));
            let address = symbol.map(|(symbol, _)| symbol.st_value.get());
            ensure!(
                self.dynamic.get(tag).is_none_or(|at| Some(at) == address),
                BAD_SHARED_OBJECT,
                "its {name} is not the function of {declaration}()"
            );
        }
        Ok(())
    }

    /// `R_X86_64_64 against jiffies at .text+0x1c`
    pub(super) fn describe<'s>(
        &'s self,
        object: &'s Object<'_>,
        rela: &'s Rela,
    ) -> impl Display + 's {
        written(move |f| {
            match object.target.arch.relocation_name(rela.r_type.get()) {
                Some(name) => f.write_str(name)?,
                None => write!(f, "relocation type {}", rela.r_type.get())?,
            }
            let symbols = &self.dynamic.symbols;
            match symbols.get(index(rela.r_sym.get())) {
                Some((symbol, _)) if symbol.st_name == 0 => {}
                Some((symbol, _)) => write!(f, " against {}", SymbolName(symbols.name(symbol)))?,
                None => write!(f, " against symbol #{}", rela.r_sym.get())?,
            }
            let address = rela.r_offset.get();
            let place = object.elf.sections().find_map(|section| {
                let offset = address.checked_sub(section.header.sh_addr.get())?;
                (section.header.has(SHF_ALLOC) && offset < section.header.sh_size.get())
                    .then_some((section, offset))
            });
            match place {
                Some((section, offset)) => write!(f, " at {section}+{offset:#x}"),
                None => write!(f, " at {address:#x}"),
            }
        })
    }
}
