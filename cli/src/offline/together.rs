// SPDX-License-Identifier: GPL-2.0

//! Judging files together: they may import from each other.

use super::{FileModule, Kernel};
use crate::file::ModuleFile;
use crate::output::Progress;
use crate::parallel;
use crate::verdict::{Verdict, fault};
use anyhow::Result;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

/// Adds to the verdict on a file what the linker does not say.
pub type Review<'r> = &'r (dyn Fn(&ModuleFile, &mut Verdict) + Sync);

impl Kernel {
    /// The verdict on each of the `given` files. Modules beside them that they need count too.
    pub fn judge(&mut self, given: &[PathBuf], review: Review<'_>) -> Result<Vec<Verdict>> {
        let mut files = given.to_vec();
        let (mut verdicts, exporters) = self.link_all(&files, review);
        // Few files export anything new, so they are read again only if one does.
        let mut is_stale = !exporters.is_empty() && files.len() > 1;
        exporters.into_iter().for_each(|module| self.learn(module));
        let mut finder = self.finder();
        let mut known: HashSet<_> = files.iter().cloned().collect();
        loop {
            for verdict in verdicts.iter().filter(|verdict| verdict.lacks_symbols()) {
                if let Ok(file) = ModuleFile::read(&verdict.file) {
                    let providers = self.learn_providers(&file, &mut finder)?.into_iter();
                    files.extend(providers.filter(|path| known.insert(path.clone())));
                }
            }
            if !std::mem::take(&mut is_stale) && files.len() == verdicts.len() {
                break;
            }
            verdicts = self.link_all(&files, review).0;
        }
        refuse_unloadable(&mut verdicts);
        verdicts.truncate(given.len());
        Ok(verdicts)
    }

    /// Each file's verdict, and the modules that export something else than the kernel's files say.
    fn link_all(&self, files: &[PathBuf], review: Review<'_>) -> (Vec<Verdict>, Vec<FileModule>) {
        let progress = Progress::new("checking", files.len());
        let results = parallel::map(files, |path| {
            let mut verdict = Verdict::new(path);
            let file = ModuleFile::read_timed(path, &mut verdict.times);
            let file = file.inspect_err(|fault| verdict.refuse(fault)).ok();
            let exporter = file.and_then(|file| {
                self.link(&file, self.any_placement(), &mut verdict, |_| ());
                if verdict.is_ok()
                    && let Some(name) = verdict.module.clone()
                    && let Some(builtin) = &self.builtin
                {
                    if builtin.modules.contains(&name) {
                        verdict.refuse_builtin(&name);
                    } else if builtin.with_parameters.contains(&name) {
                        verdict.notes.push(format!(
                            "cannot judge the name: built-in code may have /sys/module/{name}"
                        ));
                    }
                }
                review(&file, &mut verdict);
                self.changed_exporter(&file)
            });
            progress.advance();
            (verdict, exporter)
        });
        let (verdicts, exporters): (_, Vec<_>) = results.into_iter().unzip();
        (verdicts, exporters.into_iter().flatten().collect())
    }
}

/// Refuses each module that needs one which is refused, or which in the end needs it in turn.
fn refuse_unloadable(verdicts: &mut [Verdict]) {
    // Of two builds of one module, the later one is what the others were linked against.
    let named = verdicts
        .iter()
        .enumerate()
        .filter_map(|(at, it)| Some((it.module.clone()?, at)));
    let named: HashMap<_, _> = named.collect();
    let providers = |it: &Verdict| {
        it.needs
            .iter()
            .filter_map(|name| named.get(name).copied())
            .collect()
    };
    let providers: Vec<Vec<usize>> = verdicts.iter().map(providers).collect();

    // Load, in thought, whatever has all its providers.
    let mut users = vec![Vec::new(); verdicts.len()];
    for (user, providers) in providers.iter().enumerate() {
        providers
            .iter()
            .for_each(|&provider| users[provider].push(user));
    }
    let passes: Vec<_> = verdicts.iter().map(Verdict::is_ok).collect();
    let mut absent: Vec<_> = providers.iter().map(Vec::len).collect();
    let mut ready: Vec<_> = (0..verdicts.len()).filter(|&at| absent[at] == 0).collect();
    while let Some(provider) = ready.pop() {
        for &user in users[provider].iter().filter(|_| passes[provider]) {
            absent[user] -= 1;
            ready.extend((absent[user] == 0).then_some(user));
        }
    }

    let names: Vec<_> = verdicts
        .iter()
        .map(|it| it.module.clone().unwrap_or_default())
        .collect();
    let obstacle = |&at: &usize| {
        providers[at]
            .iter()
            .copied()
            .find(|&it| !passes[it] || absent[it] > 0)
    };
    for at in (0..verdicts.len()).filter(|&at| passes[at]) {
        let Some(first) = obstacle(&at) else { continue };
        let mut seen = HashSet::new();
        let chain =
            std::iter::successors(Some(at), |link| obstacle(link).filter(|_| passes[*link]));
        let chain: Vec<_> = chain.take_while(|&link| seen.insert(link)).collect();
        let is_cycle = chain
            .last()
            .is_some_and(|last| passes[*last] && obstacle(last) == Some(at));
        if is_cycle {
            let cycle: Vec<_> = chain
                .iter()
                .chain([&at])
                .map(|&link| &*names[link])
                .collect();
            let fault = fault!(
                UNKNOWN_SYMBOL,
                "these import from each other, so none can load first: {}",
                cycle.join(" -> ")
            );
            verdicts[at].refuse_with(
                &fault,
                "move what they share into a third module, or make them one",
            );
        } else {
            let provider = crate::output::shown(&verdicts[first].file);
            let fault = fault!(
                UNKNOWN_SYMBOL,
                "the module depends on {} ({provider}), which is refused",
                names[first]
            );
            verdicts[at].refuse_with(
                &fault,
                "correct that module; `rsloader check` of its file says how",
            );
        }
    }
}
