// SPDX-License-Identifier: GPL-2.0

//! From the words of a command line to a plan.

use super::Step;
use crate::file::{self, ModuleFile, normal_name};
use crate::kmod::{Action, Entry, Kmod, Module, Role, Rules};
use crate::output::shown;
use crate::providers::Finder;
use crate::{parallel, params, running};
use anyhow::{Result, ensure};
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// A name, alias or file, with the parameters that follow it.
pub struct Request {
    pub what: OsString,
    pub params: Vec<OsString>,
    is_file: bool,
    /// The modules that it stands for, once it is planned.
    pub modules: Vec<String>,
}

impl Request {
    /// Groups names, aliases, files and parameters. The first word is never a parameter.
    pub fn group(words: &[OsString]) -> Vec<Self> {
        let groups = words.chunk_by(|_, word| params::is_param(word));
        let request = |group: &[OsString]| Self {
            is_file: file::is_path(&group[0]),
            ..Self::of_file(group[0].as_ref(), &group[1..])
        };
        groups.map(request).collect()
    }

    /// Groups files and parameters. The first word is a file, whatever it is called.
    pub fn group_files(words: &[OsString]) -> Vec<Self> {
        let groups = words.chunk_by(|_, word| params::is_param(word) || !file::is_path(word));
        let request = |group: &[OsString]| Self::of_file(group[0].as_ref(), &group[1..]);
        groups.map(request).collect()
    }

    /// Whether it asks for a certain file or certain parameters, and not just for a name.
    pub fn is_particular(&self) -> bool {
        self.is_file || !self.params.is_empty()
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

/// Plans the `requests` in their order, each after its dependencies, as `modprobe -a` does.
pub fn plan(requests: &mut [Request], kmod: &Kmod) -> Result<Vec<Step>> {
    let files = requests.iter().filter(|request| request.is_file);
    let files: Vec<_> = files.map(|request| PathBuf::from(&request.what)).collect();
    let names = parallel::map(&files, |path| ModuleFile::name_at(path));
    let mut planner = Planner {
        kmod,
        finder: Finder::new(&files, Some(&kmod.folder)),
        given: HashMap::new(),
        visited: HashSet::new(),
        steps: Vec::new(),
        positions: HashMap::new(),
    };
    for (name, path) in names.iter().zip(&files) {
        let first = *planner.given.entry(name).or_insert(path);
        let (one, other) = (shown(first), shown(path));
        ensure!(first == path, "{one} and {other} are both {name}");
    }
    let mut names = names.iter();
    for request in requests {
        if request.is_file
            && let Some(name) = names.next()
        {
            planner.add_file(name, request.what.as_ref())?;
            request.modules = vec![name.clone()];
        } else {
            let modules = kmod.lookup(&request.what)?;
            let (word, folder) = (shown(&request.what), shown(&kmod.folder));
            ensure!(
                !modules.is_empty(),
                "Module {word} not found in directory {folder}"
            );
            request.modules = modules.iter().map(Module::name).collect();
            planner.add_installed(&modules)?;
        }
        for name in &request.modules {
            if let Some(&position) = planner.positions.get(name) {
                let step = &mut planner.steps[position];
                let params = [&*step.params, &params::join(&request.params)].join(&b' ');
                (step.is_wanted, step.params) = (true, params.trim_ascii().to_vec());
            }
        }
    }
    Ok(planner.steps)
}

struct Planner<'a> {
    kmod: &'a Kmod,
    finder: Finder<'a>,
    /// The file of each module that was given as one. It takes the place of an installed module.
    given: HashMap<&'a str, &'a Path>,
    /// The modules whose files have been looked at.
    visited: HashSet<String>,
    steps: Vec<Step>,
    positions: HashMap<String, usize>,
}

impl Planner<'_> {
    /// Appends a step unless its module has one. Its request ends if one of `required` fails.
    fn add(&mut self, entry: Entry, required: &[String]) -> &mut Step {
        let position = self.positions.entry(entry.name.clone());
        let position = *position.or_insert(self.steps.len());
        if position == self.steps.len() {
            self.steps.push(Step {
                name: entry.name,
                action: entry.action,
                params: entry.params,
                is_wanted: false,
                needs: entry.needs,
                requests: Vec::new(),
            });
        }
        let step = &mut self.steps[position];
        step.requests.push(required.to_vec());
        step
    }

    fn add_installed(&mut self, modules: &[Module]) -> Result<()> {
        for module in modules {
            let mut required = Vec::new();
            for entry in module.probe(Rules::default(), b"")? {
                let name = (entry.role != Role::Soft).then(|| entry.name.clone());
                match self.given.get(&*entry.name) {
                    Some(path) => self.add_file(&entry.name, path)?,
                    None => _ = self.add(entry, &required),
                }
                required.extend(name);
            }
        }
        Ok(())
    }

    fn add_file(&mut self, name: &str, path: &Path) -> Result<()> {
        if !self.visited.insert(name.to_owned()) {
            return Ok(());
        }
        let mut needs = Vec::new();
        for (needed, file) in self.dependencies(path)? {
            match file {
                Some(file) => self.add_file(&needed, &file)?,
                // If there is none, the loader names the symbols that are missing.
                None => self.add_installed(&self.kmod.lookup(&needed)?)?,
            }
            needs.push(needed);
        }
        let entry = Entry {
            name: name.to_owned(),
            action: Action::Missing,
            params: Vec::new(),
            role: Role::Wanted,
            needs,
        };
        self.add(entry, &[]).action = Action::Insert(path.to_owned());
        Ok(())
    }

    /// The modules that the file at `path` needs, each with its file unless it is an installed one.
    /// If it is no module, it needs nothing: the loader says what is wrong.
    fn dependencies(&mut self, path: &Path) -> Result<Vec<(String, Option<PathBuf>)>> {
        let file = ModuleFile::read(path);
        let Some(tables) = file.as_ref().ok().and_then(|file| file.tables().ok()) else {
            return Ok(Vec::new());
        };
        let Some(depends) = tables.info("depends") else {
            // modpost has not seen it, so only its imports say what it needs.
            let found = self.finder.for_planning(path, &tables)?.into_keys();
            let sources = found.map(|it| {
                let file = (!it.is_installed).then(|| it.path.clone());
                (it.module.clone(), file)
            });
            return Ok(sources.collect());
        };
        let names = depends.split(|&byte| byte == b',');
        let names = names.filter(|name| !name.is_empty()).map(normal_name);
        let sources = names.filter_map(|name| {
            let file = match self.given.get(&*name) {
                Some(given) => Some(given.to_path_buf()),
                None if running::is_live(&name) => return None,
                None => self.finder.beside(path, &name),
            };
            Some((name, file))
        });
        Ok(sources.collect())
    }
}
