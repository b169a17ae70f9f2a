// SPDX-License-Identifier: GPL-2.0

//! From the words of a command line to a plan.

use super::{Action, Outcome, Role, Step};
use crate::file::{self, ModuleFile, Tables, normal_name};
use crate::kmod::{Kmod, Module, Rules};
use crate::output::shown;
use crate::providers::Finder;
use crate::verdict::Verdict;
use crate::{parallel, params, running};
use anyhow::{Result, bail, ensure};
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Plans the `requests` in their order, each after its dependencies, as `modprobe -a` does.
///
/// A request is a name, an alias or a file, and then its parameters. If they `are_files`, that
/// holds whatever they are called.
pub fn plan(requests: &[&[OsString]], are_files: bool, folder: &Path) -> Result<Vec<Step>> {
    let kmod = &Kmod::open(folder, None)?;
    let is_file = |word: &&OsString| are_files || file::is_path(word);
    let files = requests.iter().map(|request| &request[0]).filter(is_file);
    let files: Vec<_> = files.map(PathBuf::from).collect();
    let names = parallel::map(&files, |path| ModuleFile::name_at(path));
    let mut planner = Planner {
        kmod,
        finder: Finder::new(&files, Some(folder)),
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
    for (what, words) in requests.iter().filter_map(|request| request.split_first()) {
        let wanted = if is_file(&what)
            && let Some(name) = names.next()
        {
            planner.add_file(name, what.as_ref())?;
            vec![name.clone()]
        } else {
            let modules = kmod.lookup(what)?;
            ensure!(!modules.is_empty(), kmod.not_found(what));
            planner.add_installed(&modules)?;
            modules.iter().map(Module::name).collect()
        };
        for &position in wanted.iter().filter_map(|name| planner.positions.get(name)) {
            let step = &mut planner.steps[position];
            let params = [step.params.trim_ascii_end(), &params::join(words)].join(&b' ');
            (step.role, step.params) = (Role::Wanted, params.trim_ascii().to_vec());
            step.is_given |= is_file(&what);
            step.words.extend_from_slice(words);
        }
    }
    Ok(planner.steps)
}

/// What is known to be wrong before anything is loaded: unreadable files and bad parameters.
pub fn refusals(steps: &[Step]) -> Result<Vec<Outcome>> {
    let mut refusals = Vec::new();
    for step in steps
        .iter()
        .filter(|it| it.is_given || !it.words.is_empty())
    {
        let (name, words) = (&step.name, &step.words);
        let path = match &step.action {
            Action::Insert(path) => path,
            Action::Builtin => {
                bail!("{name} is built into the kernel, so its parameters are set at boot")
            }
            _ => continue,
        };
        let faults = match words.is_empty() {
            true => file::open(path).map(|_| Vec::new()),
            false => file::with_tables(path, |file| params::check(words, &file.params())),
        };
        let mut verdict = Verdict::new(path);
        for fault in faults.unwrap_or_else(|fault| vec![fault]) {
            verdict.refuse(&fault);
        }
        refusals.extend((!verdict.is_ok()).then(|| Outcome::of(name, verdict)));
    }
    Ok(refusals)
}

/// A module, with its file unless it is an installed one.
type Source = (String, Option<PathBuf>);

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
    fn add(&mut self, mut step: Step, required: &[String]) -> &mut Step {
        let position = *self
            .positions
            .entry(step.name.clone())
            .or_insert(self.steps.len());
        if position == self.steps.len() {
            step.role = Role::Dependency;
            self.steps.push(step);
        }
        let step = &mut self.steps[position];
        step.requests.push(required.to_vec());
        step
    }

    fn add_installed(&mut self, modules: &[Module]) -> Result<()> {
        for module in modules {
            let mut required = Vec::new();
            for step in module.probe(Rules::default(), b"")? {
                let name = (step.role != Role::Soft).then(|| step.name.clone());
                match self.given.get(&*step.name) {
                    Some(path) => self.add_file(&step.name, path)?,
                    None => _ = self.add(step, &required),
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
        // A file that is no module needs nothing: the loader says what is wrong.
        let dependencies = file::with_tables(path, |file| self.dependencies(path, file));
        let mut step = Step::default();
        for (needed, file) in dependencies.unwrap_or(Ok(Vec::new()))? {
            match file {
                Some(file) => self.add_file(&needed, &file)?,
                // If there is none, the loader names the symbols that are missing.
                None => self.add_installed(&self.kmod.lookup(&needed)?)?,
            }
            step.needs.push(needed);
        }
        name.clone_into(&mut step.name);
        self.add(step, &[]).action = Action::Insert(path.to_owned());
        Ok(())
    }

    /// The modules that the file at `path` needs.
    fn dependencies(&mut self, path: &Path, tables: &Tables<'_>) -> Result<Vec<Source>> {
        let Some(depends) = tables.info("depends") else {
            // modpost has not seen it, so only its imports say what it needs.
            let found = self.finder.for_planning(path, tables)?.into_keys();
            let sources = found.map(|it| (it.module, (!it.is_installed).then_some(it.path)));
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
