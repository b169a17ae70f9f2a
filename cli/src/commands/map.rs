// SPDX-License-Identifier: GPL-2.0

//! `rsloader map`.

use crate::file::ModuleFile;
use crate::offline::{Choice, Kernel, Placement};
use crate::output::{Format, HEADING, escaped, styled};
use crate::verdict::{Timing, Verdict};
use anyhow::Result;
use rsloader_link::base::text::SymbolName;
use rsloader_link::elf::Shndx;
use rsloader_link::elf::format::{STB_LOCAL, STT_FILE, STT_SECTION};
use rsloader_link::{Area, LoadInfo};
use serde::{Serialize, Serializer};
use std::io::{self, Write};
use std::path::PathBuf;

/// Show where a module's sections and symbols would go, and load nothing
#[derive(clap::Args)]
pub struct Map {
    /// The address of the module [default: the start of the kernel's module area]
    #[arg(long, value_name = "ADDR", value_parser = parse_base)]
    base: Option<u64>,
    #[command(flatten)]
    job: Job,
}

/// What `map` and `link` share.
#[derive(clap::Args)]
pub struct Job {
    file: PathBuf,
    #[command(flatten)]
    choice: Choice,
    /// Addresses of imports, in the form of System.map; may be repeated [default: DIR's
    /// System.map, or without --kernel /proc/kallsyms]
    #[arg(long, value_name = "FILE")]
    symbols: Vec<PathBuf>,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    pub format: Format,
}

/// A page-aligned address in hexadecimal.
pub fn parse_base(text: &str) -> Result<u64, String> {
    let digits = text
        .to_lowercase()
        .trim_start_matches("0x")
        .replace('_', "");
    match u64::from_str_radix(&digits, 16) {
        Ok(address) if address % 0x1000 == 0 => Ok(address),
        Ok(_) => Err("it must be a multiple of 0x1000".to_owned()),
        Err(error) => Err(format!("it must be hexadecimal: {error}")),
    }
}

/// JSON's numbers do not hold 64 bits everywhere, so it is a string there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Address(u64);

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#018x}", self.0))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Item {
    address: Address,
    kind: Kind,
    name: String,
    size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Region,
    Section,
    Global,
    Local,
}

#[derive(Serialize)]
struct Import {
    name: String,
    address: Option<Address>,
}

/// The result of a link.
#[derive(Serialize)]
pub struct Product {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// By address, so that each section follows its region and each symbol its section.
    items: Vec<Item>,
    imports: Vec<Import>,
    #[serde(skip)]
    pub memory: Vec<u8>,
}

impl Map {
    pub fn run(self) -> Result<bool> {
        let product = self.job.link(self.base)?;
        self.job.format.print(&product, |out| product.write(out))?;
        Ok(product.verdict.is_ok())
    }
}

impl Job {
    /// The files that the user has named for it to read.
    pub fn inputs(&self) -> impl Iterator<Item = &std::path::Path> {
        let others = self.symbols.iter().chain(&self.choice.btf);
        others.chain([&self.file]).map(PathBuf::as_path)
    }

    pub fn link(&self, base: Option<u64>) -> Result<Product> {
        let mut kernel = Kernel::open(&self.choice)?;
        // An image is made whether or not the kernel would trust it.
        kernel.signature_gate = None;
        match (&self.symbols[..], &self.choice.kernel) {
            ([], Some(_)) => {}
            ([], None) => kernel.addresses.read(&["/proc/kallsyms"])?,
            (paths, _) => kernel.addresses.read(paths)?,
        }
        let placement = Placement {
            base: base.unwrap_or(kernel.any_placement().base),
            has_real_imports: true,
        };
        let mut verdict = Verdict::new(&self.file);
        let mut linked = None;
        match ModuleFile::read_timed(&self.file, &mut verdict.times) {
            Ok(file) => {
                kernel.learn_providers(&file, &mut kernel.finder())?;
                linked = kernel.link(&file, placement, &mut verdict, |module| {
                    (items(module), imports(module, &kernel))
                });
            }
            Err(fault) => verdict.refuse(&fault),
        }
        self.timing.apply(&mut verdict);
        let ((items, imports), memory) = linked.unwrap_or_default();
        Ok(Product {
            verdict,
            items,
            imports,
            memory,
        })
    }
}

impl Product {
    /// The imports that were given a made-up address.
    pub fn unplaced(&self) -> impl Iterator<Item = &str> + Clone {
        let unplaced = self
            .imports
            .iter()
            .filter(|import| import.address.is_none());
        unplaced.map(|import| &*import.name)
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.verdict.write_check(out)?;
        for item in &self.items {
            write!(out, "{:016x} {:>9}  ", item.address.0, item.size)?;
            match item.kind {
                Kind::Region => writeln!(out, "{}", styled(HEADING, &item.name)),
                Kind::Section => writeln!(out, "  {}", item.name),
                Kind::Global | Kind::Local => writeln!(out, "    {}", item.name),
            }?;
        }
        self.imports
            .iter()
            .try_for_each(|Import { name, address }| {
                let address = address.map_or("unknown".into(), |at| format!("{:016x}", at.0));
                writeln!(out, "{address:16} {:>9}  {name}", "import")
            })
    }
}

fn items(module: &LoadInfo<'_>) -> Vec<Item> {
    let item = |address, kind, name, size: u64| Item {
        address: Address(address),
        kind,
        name,
        size,
    };
    let regions = Area::ALL.into_iter().map(|area| {
        let size = module.layout.sizes[area] as u64;
        item(module.bases[area], Kind::Region, area.name().into(), size)
    });
    let sections = module.layout.outputs().iter().map(|output| {
        let address = module.address(output.span);
        item(
            address,
            Kind::Section,
            escaped(output.name),
            output.span.size as u64,
        )
    });
    let table = &module.object.symbols;
    let symbols = table.iter().filter_map(|(number, symbol, shndx)| {
        let name = table.name(symbol);
        let is_named = !matches!(symbol.kind(), STT_SECTION | STT_FILE) && !name.is_empty();
        let address = module
            .symbol_address(number)
            .filter(|_| is_named && matches!(shndx, Shndx::Section(_)))?;
        let kind = if symbol.binding() == STB_LOCAL {
            Kind::Local
        } else {
            Kind::Global
        };
        Some(item(
            address,
            kind,
            SymbolName(name).to_string(),
            symbol.st_size.get(),
        ))
    });
    let places = regions.chain(sections).filter(|item| item.size > 0);
    let mut items: Vec<_> = places.chain(symbols).collect();
    items.sort_unstable();
    items
}

fn imports(module: &LoadInfo<'_>, kernel: &Kernel) -> Vec<Import> {
    let table = &module.object.symbols;
    let bound = module
        .imports
        .bindings
        .imports
        .iter()
        .filter_map(|binding| {
            let name = table.name(table.get(binding.symbol)?.0);
            Some(Import {
                name: SymbolName(name).to_string(),
                address: kernel.addresses.of(name).map(Address),
            })
        });
    bound.collect()
}
