// SPDX-License-Identifier: GPL-2.0

//! Work on several CPUs.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

/// How many CPUs this process may use.
pub fn cpus() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Runs `work` on `count` threads, this one among them, and gives all their results.
pub fn on_threads<T: Send>(count: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let others: Vec<_> = (1..count).map(|_| scope.spawn(&work)).collect();
        let mut results = vec![work()];
        for other in others {
            results.push(
                other
                    .join()
                    .unwrap_or_else(|e| std::panic::resume_unwind(e)),
            );
        }
        results
    })
}

/// Applies `work` to all `items` and keeps their order. It needs no thread, but uses all CPUs.
pub fn map<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> T + Sync + Send) -> Vec<T> {
    // rayon's global pool panics if it cannot start its threads.
    static POOL: LazyLock<Option<ThreadPool>> =
        LazyLock::new(|| ThreadPoolBuilder::new().num_threads(cpus()).build().ok());
    if items.len().min(cpus()) > 1
        && let Some(pool) = &*POOL
    {
        return pool.install(|| items.par_iter().with_max_len(1).map(work).collect());
    }
    items.iter().map(work).collect()
}
