// SPDX-License-Identifier: GPL-2.0

//! From the words of a command line to a [`Plan`].

use super::Plan;
use crate::depmod::Dependencies;
use crate::file::{self, ModuleFile, normal_name};
use crate::kmod::{Action, Entry, Kmod};
use crate::output::shown;
use crate::providers::{Finder, Provider};
use crate::{params, running};
use anyhow::{Result, bail, ensure};
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A name, alias or file, with the parameters that follow it.
pub struct Request {
    pub what: OsString,
    pub params: Vec<OsString>,
    is_file: bool,
    /// The modules that it stands for, once it is planned; for a name, only if it has parameters.
    pub modules: Vec<String>,
}

impl Request {
    /// Groups `words`. The first one is never a parameter.
    pub fn group(words: &[OsString]) -> Vec<Self> {
        let mut requests = Vec::<Self>::new();
        for word in words.iter().cloned() {
            match requests.last_mut() {
                Some(request) if params::is_param(&word) => request.params.push(word),
                _ => requests.push(Self {
                    is_file: file::is_path(&word),
                    what: word,
                    params: Vec::new(),
                    modules: Vec::new(),
                }),
            }
        }
        requests
    }

    /// The request for the file at `path`, whatever it is called.
    pub fn of_file(path: &Path, params: &[OsString]) -> Self {
        Self {
            what: path.into(),
            params: params.to_vec(),
            is_file: true,
            modules: Vec::new(),
        }
    }
}

impl Plan {
    /// Plans the `requests` with all their dependencies. Installed modules come before files.
    pub fn of(requests: &mut [Request], kmod: &Kmod) -> Result<Self> {
        let given = requests.iter().filter(|request| request.is_file);
        let given: Vec<_> = given.map(|request| PathBuf::from(&request.what)).collect();
        let mut files = Files::new(&given, kmod)?;
        given.iter().try_for_each(|path| files.visit(path))?;
        let named = requests.iter().filter(|request| !request.is_file);
        let named: Vec<_> = named.map(|request| &*request.what).collect();
        let wanted = resolve(kmod, &named)?;
        let mut plan = Self::of_names(&named, &files.installed, kmod)?;
        wanted.iter().for_each(|name| plan.want(name, b""));
        for (entry, needs) in files.order {
            if let Some(position) = plan.position(&entry.name) {
                plan.steps[position].action = entry.action;
            } else {
                plan.add(entry, needs.into_iter());
            }
        }
        for request in requests {
            request.modules = match files.names.get(Path::new(&request.what)) {
                Some(name) => vec![name.clone()],
                None if request.params.is_empty() => continue,
                None => resolve(kmod, &[&request.what])?,
            };
            let params = params::join(&request.params);
            request
                .modules
                .iter()
                .for_each(|name| plan.want(name, &params));
        }
        Ok(plan)
    }

    /// The `named` modules must exist. The linker will report those of the `needed` that do not.
    fn of_names(named: &[&OsStr], needed: &[String], kmod: &Kmod) -> Result<Self> {
        let mut plan = Self::default();
        let needed = needed.iter().map(OsStr::new);
        let names: Vec<_> = named.iter().copied().chain(needed).collect();
        if !names.is_empty() {
            let entries = kmod.actions(&["--show-depends"], &names)?.items;
            plan.extend(entries, &Dependencies::read(&kmod.folder())?);
        }
        if plan.steps.len() > 1 {
            plan.order_soft_dependencies(&kmod.config()?);
        }
        Ok(plan)
    }
}

fn resolve(kmod: &Kmod, names: &[&OsStr]) -> Result<Vec<String>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let answer = kmod.resolve(names)?;
    let Some(complaint) = answer.complaint else {
        return Ok(answer.items);
    };
    let lines = complaint
        .lines()
        .map(|line| line.splitn(3, ": ").last().unwrap_or(line));
    bail!("{}", lines.collect::<Vec<_>>().join("; "))
}

/// The search for what files outside the installed tree depend on.
struct Files<'k> {
    given: &'k [PathBuf],
    finder: Finder<'k>,
    /// The module of each file that was given or visited.
    names: HashMap<PathBuf, String>,
    visited: HashSet<String>,
    /// The files, each after those that it needs and with their names.
    order: Vec<(Entry, Vec<String>)>,
    /// The installed modules that they need.
    installed: Vec<String>,
}

/// Where a dependency is to come from: a file, or else kmod.
type Source = (String, Option<PathBuf>);

impl<'k> Files<'k> {
    fn new(given: &'k [PathBuf], kmod: &Kmod) -> Result<Self> {
        let names = crate::parallel::map(given, |path| ModuleFile::name_at(path));
        let mut owners = HashMap::new();
        for (path, name) in given.iter().zip(&names) {
            let first = *owners.entry(name).or_insert(path);
            ensure!(
                first == path,
                "{} and {} are both {name}",
                shown(first),
                shown(path)
            );
        }
        Ok(Self {
            finder: Finder::new(given, Some(&kmod.folder())),
            names: given.iter().cloned().zip(names).collect(),
            given,
            visited: HashSet::new(),
            order: Vec::new(),
            installed: Vec::new(),
        })
    }

    fn visit(&mut self, path: &Path) -> Result<()> {
        let name = self.names.entry(path.to_owned());
        let name = name.or_insert_with(|| ModuleFile::name_at(path)).clone();
        if !self.visited.insert(name.clone()) {
            return Ok(());
        }
        let sources = self.sources(path)?;
        for (module, source) in &sources {
            match source {
                Some(path) => self.visit(path)?,
                None => self.installed.push(module.clone()),
            }
        }
        let entry = Entry {
            name,
            action: Action::Insert(path.to_owned()),
            params: Vec::new(),
        };
        let needs = sources.into_iter().map(|(module, _)| module);
        self.order.push((entry, needs.collect()));
        Ok(())
    }

    /// What the file at `path` needs. If it is no module, it needs nothing: the loader says why.
    fn sources(&mut self, path: &Path) -> Result<Vec<Source>> {
        let file = ModuleFile::read(path);
        let Some(tables) = file.as_ref().ok().and_then(|file| file.tables().ok()) else {
            return Ok(Vec::new());
        };
        if let Some(depends) = tables.info("depends") {
            let names = depends
                .split(|&byte| byte == b',')
                .filter(|name| !name.is_empty());
            return Ok(names
                .filter_map(|name| self.by_name(path, normal_name(name)))
                .collect());
        }
        // modpost has not seen it, so only its imports say what it needs.
        let found = self.finder.for_running_kernel(path, &tables)?;
        let source = |found: Arc<Provider>| {
            let path = (!found.is_installed).then(|| found.path.clone());
            (found.module.clone(), path)
        };
        Ok(found.into_keys().map(source).collect())
    }

    fn by_name(&self, user: &Path, name: String) -> Option<Source> {
        let given = self
            .given
            .iter()
            .find(|&path| self.names[path] == name)
            .cloned();
        if given.is_none() && running::is_live(&name) {
            return None;
        }
        let path = given.or_else(|| self.finder.beside(user, &name));
        Some((name, path))
    }
}
