// SPDX-License-Identifier: GPL-2.0

//! The order in which the steps of a plan start.

use super::Plan;
use crate::kmod::Action;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Hands out each step once all that it waits for are finished.
pub struct Queue {
    /// For each step, those that wait for it.
    waiters: Vec<Vec<usize>>,
    /// For each step, the bytes of the longest chain of modules that it begins.
    urgency: Vec<u64>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    ready: BinaryHeap<(u64, Reverse<usize>)>,
    /// For each step, how many it still waits for.
    blockers: Vec<usize>,
    unfinished: usize,
}

impl Queue {
    /// With `by_urgency`, long chains start first, so that none is left to run alone at the end.
    pub fn new(plan: &Plan, by_urgency: bool) -> Self {
        let count = plan.steps.len();
        let (mut waiters, mut urgency) = (vec![Vec::new(); count], vec![0; count]);
        let mut blockers = vec![0; count];
        for (position, step) in plan.steps.iter().enumerate().rev() {
            if let (Action::Insert(path), true) = (&step.action, by_urgency) {
                urgency[position] += path.metadata().map_or(0, |file| file.len());
            }
            for &earlier in step.needs.iter().chain(&step.follows) {
                waiters[earlier].push(position);
                blockers[position] += 1;
                urgency[earlier] = urgency[earlier].max(urgency[position]);
            }
        }
        let free = (0..count).filter(|&at| blockers[at] == 0);
        let state = State {
            ready: free.map(|at| (urgency[at], Reverse(at))).collect(),
            blockers,
            unfinished: count,
        };
        Self {
            waiters,
            urgency,
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a step that may start. There is none once all are finished.
    pub fn take(&self) -> Option<usize> {
        let is_idle = |state: &mut State| state.ready.is_empty() && state.unfinished > 0;
        let state = self.changed.wait_while(self.lock(), is_idle);
        let (_, Reverse(position)) = state.unwrap_or_else(PoisonError::into_inner).ready.pop()?;
        Some(position)
    }

    pub fn finish(&self, position: usize) {
        let mut state = self.lock();
        state.unfinished -= 1;
        for &waiter in &self.waiters[position] {
            state.blockers[waiter] -= 1;
            if state.blockers[waiter] == 0 {
                state.ready.push((self.urgency[waiter], Reverse(waiter)));
            }
        }
        self.changed.notify_all();
    }
}
