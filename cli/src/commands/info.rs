// SPDX-License-Identifier: GPL-2.0

//! `rsloader info`.

use crate::file::{self, ModuleFile, normal_name};
use crate::kmod::Kmod;
use crate::output::{ASIDE, Format, escaped, hex, shown, styled};
use crate::running::{self, Loaded, Sameness};
use anyhow::{Result, anyhow, ensure};
use rsloader_link::object::modinfo_entries;
use serde::Serialize;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Describe a module, and say whether the loaded build is this file
#[derive(clap::Args)]
pub struct Info {
    #[arg(value_name = "NAME|FILE")]
    module: OsString,
    #[command(flatten)]
    format: Format,
}

#[derive(Default, Serialize)]
struct Description {
    module: String,
    file: Option<String>,
    build_id: Option<String>,
    signature: Option<String>,
    /// The values of each key of `.modinfo`, except for those of parameters.
    modinfo: BTreeMap<String, Vec<String>>,
    params: BTreeMap<String, Param>,
    exports: Vec<String>,
    loaded: Option<Loaded>,
    loaded_build: Option<Sameness>,
}

#[derive(Default, Serialize)]
struct Param {
    #[serde(rename = "type")]
    kind: Option<String>,
    description: Option<String>,
    /// In the loaded module, if sysfs shows it.
    value: Option<String>,
}

impl Info {
    pub fn run(self) -> Result<bool> {
        let mut description = Description {
            module: normal_name(self.module.as_bytes()),
            ..Description::default()
        };
        let folder = running::modules_folder();
        let path = match file::is_path(&self.module) {
            true => Some(PathBuf::from(&self.module)),
            false => {
                let modules = Kmod::open(&folder, Some(&[]))?.lookup(&self.module)?;
                let own = modules.iter().find(|it| it.name() == description.module);
                own.and_then(|module| module.path())
            }
        };
        if let Some(path) = &path {
            let read = description.read_file(path);
            read.map_err(|fault| anyhow!("{}: {}", shown(path), fault.facts()))?;
        }
        description.read_kernel()?;
        ensure!(
            path.is_some() || description.loaded.is_some(),
            "no module {} is loaded, or has a file in {}; it may be built in, or be an alias",
            description.module,
            shown(folder)
        );
        self.format
            .print(&description, |out| description.write(out))?;
        Ok(true)
    }
}

impl Description {
    fn read_file(&mut self, path: &Path) -> rsloader_link::Result {
        let file = ModuleFile::read(path)?;
        let tables = file.tables()?;
        self.module = tables.name().unwrap_or_else(|| file::name_by_path(path));
        self.file = Some(shown(path));
        self.build_id = tables.elf.build_id().map(hex);
        self.signature = file.signer();
        self.exports = tables.exports().iter().map(|e| escaped(&e.name)).collect();
        let params = tables.params().into_iter();
        self.params = params
            .map(|param| (escaped(param.name), Param::default()))
            .collect();
        for (key, value) in modinfo_entries(&tables.elf) {
            let value = shown(OsStr::from_bytes(value));
            let (name, text) = value.split_once(':').unwrap_or_default();
            match (key, self.params.get_mut(name)) {
                (b"parm", Some(param)) => param.description = Some(text.to_owned()),
                (b"parmtype", Some(param)) => param.kind = Some(text.to_owned()),
                _ => self.modinfo.entry(escaped(key)).or_default().push(value),
            }
        }
        let is_loaded = running::is_live(&self.module);
        self.loaded_build = is_loaded.then(|| Sameness::of(&self.module, &tables));
        Ok(())
    }

    fn read_kernel(&mut self) -> Result<()> {
        // A kernel without modules has no list of them.
        if running::sysfs(&self.module).join("initstate").exists() {
            self.loaded = running::module(&self.module)?;
        }
        let folder = running::sysfs(&self.module).join("parameters");
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let value = std::fs::read(entry.path()).ok();
            let param = self.params.entry(escaped(entry.file_name().as_bytes()));
            param.or_default().value = value.map(|value| escaped(value.trim_ascii_end()));
        }
        Ok(())
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut line = |key: &str, value: &str| {
            let key = format!("{key}:");
            writeln!(out, "{} {value}", styled(ASIDE, format!("{key:12}")))
        };
        line("module", &self.module)?;
        if let Some(file) = &self.file {
            line("file", file)?;
            line("build id", self.build_id.as_deref().unwrap_or("none"))?;
            line("signature", self.signature.as_deref().unwrap_or("none"))?;
        }
        for (key, values) in self.modinfo.iter().filter(|(key, _)| *key != "name") {
            for value in values.iter().filter(|value| !value.is_empty()) {
                line(key, value)?;
            }
        }
        for (name, param) in &self.params {
            let mut text = name.clone();
            text.extend(param.kind.iter().flat_map(|kind| [" (", kind, ")"]));
            text.extend(param.value.iter().flat_map(|value| [" = ", value]));
            text.extend(param.description.iter().flat_map(|about| [": ", about]));
            line("parameter", &text)?;
        }
        self.exports
            .iter()
            .try_for_each(|name| line("export", name))?;
        match (&self.loaded, &self.loaded_build) {
            (None, _) => line("loaded", "no"),
            (Some(module), None) => line("loaded", &format!("yes ({})", module.state)),
            (_, Some(build)) => line("loaded", &format!("yes, and {}", build.explanation)),
        }
    }
}
