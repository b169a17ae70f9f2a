// SPDX-License-Identifier: GPL-2.0

//! Finding a kernel's files from what the user names.

use super::config::defined_string;
use crate::file::{KO_SUFFIXES, name_by_path};
use crate::output::shown;
use anyhow::{Context, Result, bail};
use rsloader_link::base::text::List;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Where the parts of one kernel are.
pub struct Location {
    pub release: String,
    /// Its headers or its build tree.
    pub tree: PathBuf,
    /// The folder of its modules, if it is installed or unpacked.
    pub modules: Option<PathBuf>,
    /// What it is installed or unpacked under.
    root: Option<PathBuf>,
}

impl Location {
    /// From a release, `/lib/modules/RELEASE`, headers, a build tree or unpacked packages.
    pub fn find(name: &Path) -> Result<Self> {
        let is_release = !name.exists() && name.components().count() == 1;
        let named = if is_release {
            &Path::new("/lib/modules").join(name)
        } else {
            name
        };
        let folder = named.canonicalize();
        let folder = folder.with_context(|| format!("cannot open {}", shown(named)))?;
        let root_above = |middle| root_of(&folder, middle);
        let (tree, root, modules) = if folder.join(".config").exists() {
            // A build tree is not the installed kernel, whatever its release.
            let root = root_above("usr/src").filter(|_| !folder.join("System.map").exists());
            (folder.clone(), root, None)
        } else if let Ok(link) = folder.join("build").read_link() {
            let root = root_above("usr/lib/modules").or_else(|| root_above("lib/modules"));
            // An absolute link was made for the root that the package is unpacked under.
            let inside = root.as_ref().zip(link.strip_prefix("/").ok());
            let tree = inside.map_or_else(|| folder.join(&link), |(root, link)| root.join(link));
            (tree, root, Some(folder.clone()))
        } else if folder.join("build/.config").exists() {
            (folder.join("build"), None, Some(folder.clone()))
        } else {
            (only_headers(&folder)?, Some(folder.clone()), None)
        };
        let release = defined_string(&read(&tree, "include/generated/utsrelease.h")?);
        let release = release.context("utsrelease.h names no release")?;
        let installed = ["usr/lib/modules", "lib/modules"].into_iter();
        let mut installed = installed.filter_map(|at| Some(root.as_ref()?.join(at).join(&release)));
        // Headers alone may leave that folder with nothing but links.
        let modules = modules.or_else(|| installed.find(|at| at.join("kernel").exists()));
        Ok(Self {
            release,
            tree,
            modules,
            root,
        })
    }

    /// The text of the file `name` of the headers.
    pub fn read(&self, name: &str) -> Result<String> {
        read(&self.tree, name)
    }

    /// The files that may be its compressed image.
    pub fn images(&self) -> impl Iterator<Item = PathBuf> {
        let beside = self
            .modules
            .iter()
            .flat_map(|at| ["vmlinuz", "vmlinuz.unsigned"].map(|name| at.join(name)));
        let boot = self.root.iter().flat_map(|root| {
            ["vmlinuz", "vmlinux"].map(|name| root.join(format!("boot/{name}-{}", self.release)))
        });
        beside.chain(boot)
    }

    /// The file of the module that `Module.symvers` calls `path`.
    pub fn module(&self, path: &str) -> Option<PathBuf> {
        let folder = self
            .modules
            .as_ref()
            .map_or(self.tree.clone(), |at| at.join("kernel"));
        let mut files = KO_SUFFIXES
            .iter()
            .map(|suffix| folder.join(format!("{path}{suffix}")));
        files.find(|file| file.exists())
    }

    /// The names that built-in code has, unless there are only headers.
    pub fn builtin(&self) -> Option<Builtin> {
        let read = |name| read(self.modules.as_ref().unwrap_or(&self.tree), name).ok();
        let (paths, info) = (read("modules.builtin")?, read("modules.builtin.modinfo")?);
        let modules = paths.lines().map(|path| name_by_path(path.as_ref()));
        let parameters = info
            .split('\0')
            .filter_map(|it| it.split_once(".parmtype="));
        Some(Builtin {
            modules: modules.collect(),
            with_parameters: parameters.map(|(name, _)| name.to_owned()).collect(),
        })
    }
}

/// The names of a kernel's built-in code.
pub struct Builtin {
    /// What could have been a module.
    pub modules: HashSet<String>,
    /// What has parameters. Its folder in `/sys/module` may have another name, by
    /// `MODULE_PARAM_PREFIX`, which the kernel's files do not show.
    pub with_parameters: HashSet<String>,
}

fn read(tree: &Path, name: &str) -> Result<String> {
    let advice = || {
        format!(
            "it takes the kernel's headers or a finished build, with {}",
            shown(tree.join(name))
        )
    };
    let text = std::fs::read(tree.join(name)).with_context(advice)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// The `ROOT` of a `folder` that is `ROOT/middle/NAME`.
fn root_of(folder: &Path, middle: &str) -> Option<PathBuf> {
    let parent = folder.parent().filter(|parent| parent.ends_with(middle))?;
    let root = parent.ancestors().nth(middle.split('/').count())?;
    Some(root.to_owned())
}

/// The headers of the one kernel that is unpacked under `root`.
fn only_headers(root: &Path) -> Result<PathBuf> {
    let entries = root
        .join("usr/src")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let folders = entries.map(|entry| entry.path());
    let mut found: Vec<_> = folders.filter(|at| at.join(".config").exists()).collect();
    found.sort();
    match &found[..] {
        [] => bail!("it has no .config, and no headers under usr/src or behind a link named build"),
        [headers] => Ok(headers.clone()),
        _ => bail!(
            "it holds several kernels; name one of {}",
            List(found.iter().map(shown))
        ),
    }
}
