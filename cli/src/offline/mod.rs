// SPDX-License-Identifier: GPL-2.0

//! A kernel that is known only by its files, and the linker run against it.

pub mod addresses;
mod btf;
mod certificate;
mod changes;
mod config;
mod exports;
mod link;
mod location;
mod machine;
mod module_btf;
mod other_machine;
mod series;
mod together;

pub use certificate::Certificate;
pub use changes::Changes;
pub use exports::FileModule;
pub use link::Placement;

use crate::file::ModuleFile;
use crate::output::shown;
use crate::providers::Finder;
use addresses::Addresses;
use anyhow::{Context, Result, anyhow, ensure};
use config::Options;
use exports::Table;
use location::Location;
use machine::Machine;
use rsloader_link::base::text::{Escaped, List};
use rsloader_link::policy::signature::Enforcement;
use rsloader_link::target::{Abi, Config};
use rsloader_link::types::btf::Btf;
use series::Series;
use std::path::{Path, PathBuf};

/// Which kernel to link for.
#[derive(clap::Args)]
pub struct Choice {
    /// A release, /lib/modules/RELEASE, headers, a build tree, or unpacked packages
    #[arg(short, long, value_name = "KERNEL")]
    pub kernel: Option<PathBuf>,
    /// The kernel's BTF, raw or in its vmlinux or image, if that is not found
    #[arg(long, value_name = "FILE", requires = "kernel")]
    pub btf: Option<PathBuf>,
}

/// All that the files of a kernel say about loading into it.
pub struct Kernel {
    pub release: String,
    /// What refuses unsigned modules on it, if anything does.
    pub signature_gate: Option<Enforcement>,
    pub addresses: Addresses,
    location: Location,
    series: Series,
    machine: Machine,
    btf: Btf<'static>,
    /// Unless it has no BTF.
    abi: Option<Abi>,
    /// As for [`rsloader_link::Environment::unknown_tables`].
    unknown_tables: Vec<&'static [u8]>,
    builtin: Option<location::Builtin>,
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
        let kernel = Self::read(&folder, choice.btf.as_deref()).and_then(|kernel| {
            ensure!(
                kernel.machine.is_known,
                "rsloader cannot link for its architecture"
            );
            Ok(kernel)
        });
        kernel.with_context(|| format!("cannot use the kernel in {}", shown(&folder)))
    }

    /// Reads the kernel that the user calls `name`, whose `btf` may be in a file of its own.
    pub fn read(name: &Path, btf: Option<&Path>) -> Result<Self> {
        let location = Location::find(name)?;
        let series = Series::of(&location.release)?;
        let options = Options::parse(&location.read(".config")?);
        ensure!(
            options.has("MODULES"),
            "its .config lacks CONFIG_MODULES, or is cut short"
        );
        ensure!(
            options.has("RANDSTRUCT") || !options.has("GCC_PLUGIN_RANDSTRUCT"),
            "its structs are randomised in a way that rsloader does not know"
        );
        let seed = match options.has("RANDSTRUCT") {
            true => config::defined_string(&location.read("include/generated/randstruct_hash.h")?),
            false => None,
        };
        let all_tables = || vec![&b""[..]];
        let unknown_tables = series.unknown_tables().unwrap_or_else(all_tables);
        let machine = Machine::of(&options, &unknown_tables, |name| location.read(name))?;
        let btf = match btf {
            Some(path) => Some(
                btf::read(path)?
                    .context("its image is compressed in a way that rsloader cannot unpack")?,
            ),
            None if options.has("DEBUG_INFO_BTF") => btf::find(&location)?,
            None => None,
        };
        let abi = btf.as_ref().map(Abi::read);
        ensure!(
            abi.is_none_or(|abi| abi.module.size > 0),
            "its BTF has no struct module"
        );
        ensure!(
            abi.is_some() || seed.is_none(),
            "its structs are randomised, and no BTF says how"
        );
        Ok(Self {
            release: shown(&location.release),
            signature_gate: options.signature_gate(),
            addresses: Addresses::new(location.tree.join("System.map")),
            unknown_tables: if machine.is_known {
                unknown_tables
            } else {
                all_tables()
            },
            builtin: location.builtin(),
            config: options.for_linker(),
            checks_signatures: options.has("MODULE_SIG"),
            vermagic: options.vermagic(&location.release, &machine.vermagic, seed.as_deref()),
            exports: Table::parse(
                &location.read("Module.symvers")?,
                options.has("MODVERSIONS"),
            )?,
            btf: btf.map_or_else(btf::none, Ok)?,
            abi,
            location,
            series,
            machine,
        })
    }

    /// Whether rsloader.ko may run on it, which takes more files than the stock loader does.
    fn has_rsloader(&self) -> bool {
        self.series.has_rsloader() && self.machine.is_known
    }

    pub fn has_btf(&self) -> bool {
        self.abi.is_some()
    }

    /// What cannot be checked for this kernel, though it can for others.
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        if self.series > series::NEWEST {
            let (series, newest) = (self.series, series::NEWEST);
            gaps.push(format!("the entries of tables, and any new rule: Linux {series} is newer than {newest}, the last that this rsloader knows"));
        } else if self.machine.is_known && !self.unknown_tables.is_empty() {
            let tables = List(self.unknown_tables.iter().map(|name| Escaped(name)));
            gaps.push(format!(
                "the entries of {tables}, which differ in Linux {}",
                self.series
            ));
        }
        let others = [
            (
                !self.machine.is_known,
                "relocations, types and the entries of tables, on this architecture",
            ),
            (
                !self.has_btf(),
                "struct module, types and most tables: no BTF was found (see --btf)",
            ),
            (
                self.builtin.is_none(),
                "whether the name is built in: there is no modules.builtin",
            ),
        ];
        gaps.extend(
            others
                .iter()
                .filter(|gap| gap.0)
                .map(|gap| gap.1.to_owned()),
        );
        gaps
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
        // Unpacked packages have not been through depmod.
        let installed = self.location.modules.as_deref();
        Finder::new(&[], installed.filter(|at| at.join("modules.dep").exists()))
    }

    /// Learns the modules that export what `file` lacks. Gives their files.
    pub fn learn_providers(
        &mut self,
        file: &ModuleFile,
        finder: &mut Finder<'_>,
    ) -> Result<Vec<PathBuf>> {
        let Ok(tables) = file.tables() else {
            return Ok(Vec::new());
        };
        let found = finder.find(&file.path, &tables, |name| self.exports.has(name))?;
        let files = found
            .keys()
            .filter(|found| !self.exports.has_learnt(&found.module))
            .filter_map(|found| ModuleFile::read(&found.path).ok());
        let modules = files.filter_map(|file| Some((self.changed_exporter(&file)?, file.path)));
        let (modules, paths): (Vec<_>, _) = modules.unzip();
        modules.into_iter().for_each(|module| self.learn(module));
        Ok(paths)
    }
}

fn facts(fault: rsloader_link::Fault) -> anyhow::Error {
    anyhow!("{}", fault.facts())
}
