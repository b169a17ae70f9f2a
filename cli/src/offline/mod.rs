// SPDX-License-Identifier: GPL-2.0

//! A kernel that is known only by its files, and the linker run against it.

pub mod addresses;
mod config;
mod exports;
mod link;
mod machine;

pub use exports::FileModule;
pub use link::Placement;

use crate::file::ModuleFile;
use crate::output::shown;
use crate::providers::Finder;
use crate::running;
use addresses::Addresses;
use anyhow::{Context, Result, anyhow};
use config::Options;
use exports::Table;
use machine::Machine;
use rsloader_link::elf::{Elf, format::MAGIC};
use rsloader_link::policy::signature::Enforcement;
use rsloader_link::target::{Abi, Config};
use rsloader_link::types::btf::Btf;
use std::path::{Path, PathBuf};

const RUNNING_BTF: &str = "/sys/kernel/btf/vmlinux";

/// Which kernel to link for.
#[derive(clap::Args)]
pub struct Choice {
    /// An installed kernel (/lib/modules/RELEASE), its headers, or a build tree
    #[arg(short, long, value_name = "DIR")]
    pub kernel: Option<PathBuf>,
    /// The kernel's BTF, raw or in a vmlinux, if DIR has no vmlinux
    #[arg(long, value_name = "FILE", requires = "kernel")]
    pub btf: Option<PathBuf>,
}

/// All that the files of a kernel say about loading into it.
pub struct Kernel {
    pub release: String,
    /// What refuses unsigned modules on it, if anything does.
    pub signature_gate: Option<Enforcement>,
    pub addresses: Addresses,
    /// The folder of its modules, if it is an installed kernel.
    installed: Option<PathBuf>,
    machine: Machine,
    btf: Btf<'static>,
    abi: Abi,
    config: Config,
    checks_signatures: bool,
    vermagic: String,
    exports: Table,
}

impl Kernel {
    /// Reads the chosen kernel, or else the files of the running one.
    pub fn open(choice: &Choice) -> Result<Self> {
        let folder = choice
            .kernel
            .clone()
            .unwrap_or_else(crate::running::modules_folder);
        let kernel = Self::read(&folder, choice.btf.as_deref());
        kernel.with_context(|| format!("cannot use the kernel in {}", shown(&folder)))
    }

    fn read(folder: &Path, btf: Option<&Path>) -> Result<Self> {
        folder.read_dir()?;
        let is_installed = !folder.join(".config").exists();
        let tree = match is_installed {
            true => folder.join("build"),
            false => folder.to_owned(),
        };
        let read = |name: &str| {
            std::fs::read_to_string(tree.join(name)).with_context(|| {
                format!("it takes the kernel's headers or a finished build, with {name}")
            })
        };
        let options = Options::parse(&read(".config")?);
        let release = config::defined_string(&read("include/generated/utsrelease.h")?)
            .context("utsrelease.h names no release")?;
        let seed = match options.has("RANDSTRUCT") {
            true => config::defined_string(&read("include/generated/randstruct_hash.h")?),
            false => None,
        };
        let machine = Machine::of(&options, read)?;
        // It is read once in the life of the process.
        let btf = Btf::parse(read_btf(btf, &tree, &release)?.leak()).map_err(facts)?;
        Ok(Self {
            signature_gate: options.signature_gate(),
            addresses: Addresses::new(tree.join("System.map")),
            installed: is_installed.then(|| folder.to_owned()),
            abi: Abi::from_btf(&btf).map_err(facts)?,
            config: options.for_linker(),
            checks_signatures: options.has("MODULE_SIG"),
            vermagic: options.vermagic(&release, machine.vermagic, seed.as_deref()),
            exports: Table::parse(&read("Module.symvers")?, options.has("MODVERSIONS"))?,
            release: shown(release),
            machine,
            btf,
        })
    }

    /// The module in `file`, if it exports anything else than the kernel's files say.
    pub fn changed_exporter(&self, file: &ModuleFile) -> Option<FileModule> {
        self.exports.changed_exporter(file)
    }

    /// Lets other modules import from `module`, in the place of any other of its name.
    pub fn learn(&mut self, module: FileModule) {
        self.exports.replace(module);
    }

    /// A search beside the importer and among this kernel's installed modules.
    pub fn finder(&self) -> Finder<'static> {
        Finder::new(&[], self.installed.as_deref())
    }

    /// Learns the modules that export what `file` lacks. Gives how many.
    pub fn learn_providers(&mut self, file: &ModuleFile, finder: &mut Finder<'_>) -> Result<usize> {
        let Ok(tables) = file.tables() else {
            return Ok(0);
        };
        let found = finder.find(&file.path, &tables, |name| self.exports.has(name))?;
        let files = found
            .keys()
            .filter_map(|found| ModuleFile::read(&found.path).ok());
        let modules: Vec<_> = files
            .filter_map(|file| self.changed_exporter(&file))
            .collect();
        let count = modules.len();
        modules.into_iter().for_each(|module| self.learn(module));
        Ok(count)
    }
}

fn facts(fault: rsloader_link::Fault) -> anyhow::Error {
    anyhow!("{}", fault.facts())
}

/// The layouts of the kernel's structs come from its BTF, as they do in the loader.
fn read_btf(chosen: Option<&Path>, tree: &Path, release: &str) -> Result<Vec<u8>> {
    let vmlinux = tree.join("vmlinux");
    let path = match chosen {
        Some(path) => path,
        None if !vmlinux.exists() && running::release() == release => RUNNING_BTF.as_ref(),
        None => &vmlinux,
    };
    let advice = || {
        format!(
            "{} gives no BTF; name a file that does with --btf",
            shown(path)
        )
    };
    let bytes = std::fs::read(path).with_context(advice)?;
    if !bytes.starts_with(&MAGIC) {
        return Ok(bytes);
    }
    let elf = Elf::parse(&bytes).map_err(facts).with_context(advice)?;
    let section = elf
        .find(b".BTF")
        .context("the kernel lacks CONFIG_DEBUG_INFO_BTF");
    Ok(section.with_context(advice)?.data.to_vec())
}
