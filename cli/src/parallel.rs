// SPDX-License-Identifier: GPL-2.0

//! Work on several CPUs.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustix::process::{Resource, getrlimit};
use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

/// The address space that a thread may come to take, with its heap and a large module.
const THREAD_SPACE: u64 = 512 << 20;

/// How many CPUs this process can make use of.
pub fn cpus() -> usize {
    let cpus = thread::available_parallelism().map_or(1, NonZero::get);
    let space = getrlimit(Resource::As).current.unwrap_or(u64::MAX);
    cpus.min((space / THREAD_SPACE) as usize).max(1)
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
