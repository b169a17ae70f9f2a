// SPDX-License-Identifier: GPL-2.0

//! Which modules to load, and which must wait for which.

mod queue;
mod request;
mod run;

pub use request::Request;
pub use run::{Outcome, Runner, Status};

use crate::depmod::Dependencies;
use crate::kmod::{Action, Config, Entry, is_pattern};
use std::collections::HashMap;

/// The loading of one module.
pub struct Step {
    pub name: String,
    pub action: Action,
    pub params: Vec<u8>,
    /// The user asked for it; it is not merely a dependency.
    pub is_wanted: bool,
    /// The earlier steps that it imports from. It is not tried if one of them fails.
    pub needs: Vec<usize>,
    /// The earlier steps that it waits for, whatever becomes of them.
    pub follows: Vec<usize>,
}

/// Steps in an order in which they can be taken one by one. No module comes twice.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    positions: HashMap<String, usize>,
}

impl Plan {
    /// The position of the module `name`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// Appends `entry` unless its module has a step, and gives that step's position.
    fn add(&mut self, entry: Entry, needs: impl Iterator<Item = String>) -> usize {
        if let Some(position) = self.position(&entry.name) {
            return position;
        }
        let needs = needs.filter_map(|name| self.position(&name)).collect();
        self.positions.insert(entry.name.clone(), self.steps.len());
        self.steps.push(Step {
            // A pattern's install command may stand for any module that was asked for.
            is_wanted: is_pattern(&entry.name),
            name: entry.name,
            action: entry.action,
            params: entry.params,
            needs,
            follows: Vec::new(),
        });
        self.steps.len() - 1
    }

    /// Appends kmod's `entries`.
    pub fn extend(&mut self, entries: Vec<Entry>, dependencies: &Dependencies) {
        for entry in entries {
            let needs = dependencies.of(&entry.name);
            self.add(entry, needs);
        }
    }

    /// Marks the module `name` as asked for, with `params` after those of the configuration.
    pub fn want(&mut self, name: &str, params: &[u8]) {
        if let Some(step) = self.position(name).map(|at| &mut self.steps[at]) {
            step.is_wanted = true;
            step.params = [&step.params, params].join(&b' ').trim_ascii().to_vec();
        }
    }

    /// Keeps kmod's order wherever more than imports may depend on it.
    ///
    /// kmod does not say which of its lines are whose soft dependencies. So a module that has some
    /// is ordered against all the lines that might be, and an install command against all.
    fn order_soft_dependencies(&mut self, config: &Config) {
        let is_in = |list: &[String], step: &Step| {
            let is_match = |name: &String| *name == step.name || is_pattern(name);
            matches!(step.action, Action::Install(_)) || list.iter().any(is_match)
        };
        let has_post: Vec<_> = self
            .steps
            .iter()
            .map(|s| is_in(&config.with_post, s))
            .collect();
        let mut barriers = Vec::new();
        for (position, step) in self.steps.iter_mut().enumerate() {
            let waits = is_in(&config.with_pre, step) || step.needs.iter().any(|&at| has_post[at]);
            step.follows = match waits {
                true => (0..position).collect(),
                false => barriers.clone(),
            };
            barriers.extend(has_post[position].then_some(position));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_soft_dependencies_hold_independent_modules_back() {
        let mut plan = Plan::default();
        for name in ["a", "b", "has_pre", "c", "has_post", "d", "a"] {
            let entry = Entry {
                name: name.into(),
                action: Action::Builtin,
                params: Vec::new(),
            };
            plan.add(entry, std::iter::empty());
        }
        let mut config = Config::default();
        config.with_pre.push("has_pre".into());
        config.with_post.push("has_post".into());
        plan.order_soft_dependencies(&config);
        let follows: Vec<_> = plan.steps.iter().map(|s| s.follows.clone()).collect();
        assert_eq!(
            follows,
            [vec![], vec![], vec![0, 1], vec![], vec![], vec![4]]
        );
    }
}
