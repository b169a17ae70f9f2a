// SPDX-License-Identifier: GPL-2.0

//! Seeded runs of what the fuzzers do.

use crate::accepted;
use rsloader_link::base::sort::sort_by_key;
use rsloader_link_tests::fixture::{arm64, arm64_kernel, bare, kernel, ko, shared};
use rsloader_link_tests::mutate::{Mutator, Scope};
use rsloader_link_tests::properties;

fn mutants(file: &[u8], scope: Scope, count: u64) -> impl Iterator<Item = Vec<u8>> + '_ {
    let mutator = Mutator::new(file, scope);
    (0..count).map(move |seed| {
        let mut copy = file.to_vec();
        mutator.mutate(&mut copy, &mut fastrand::Rng::with_seed(seed));
        copy
    })
}

#[test]
fn damaged_files_are_linked_or_explained() {
    let files = [
        (kernel(), bare(&[])),
        (kernel(), ko(&[])),
        (kernel(), shared("", &[])),
        (arm64_kernel(), arm64(&[])),
    ];
    for (kernel, file) in files {
        let linked = mutants(&file, Scope::Anything, 1500).filter(|mutant| {
            let (is_laid_out, links) = (
                properties::parse(&kernel, mutant),
                properties::link(&kernel, mutant),
            );
            assert!(is_laid_out || !links);
            links
        });
        // Both outcomes must be common, or the mutants prove little.
        assert!((150..1350).contains(&linked.count()));
    }
}

#[test]
fn nothing_of_what_memory_held_before_stays() {
    let (one, mut other) = (kernel(), kernel());
    other.garbage = !one.garbage;
    for file in [bare(&[]), shared("", &[])] {
        let compared = mutants(&file, Scope::Anything, 500).filter_map(|mutant| {
            let module = one.link(&mutant).ok()?;
            assert!(module.memory.0 == accepted(&other, &mutant).memory.0);
            Some(())
        });
        assert!(compared.count() >= 50);
    }
}

#[test]
fn every_beginning_of_a_file_is_refused() {
    let kernel = kernel();
    for file in [ko(&[]), shared("", &[])] {
        assert!((0..file.len()).all(|len| !properties::link(&kernel, &file[..len])));
    }
}

#[test]
fn mutants_around_the_code_keep_it() {
    let (kernel, file) = (kernel(), ko(&[]));
    let original = accepted(&kernel, &file);
    let linked =
        mutants(&file, Scope::AroundCode, 300).filter_map(|mutant| kernel.link(&mutant).ok());
    // A mutant's section can have another name.
    let comparable = linked.filter(|module| module.sections.keys().eq(original.sections.keys()));
    let compared = comparable
        .inspect(|module| assert_eq!(module.bytes(".init.text"), original.bytes(".init.text")));
    assert!(compared.count() >= 30);
}

#[test]
fn sorting_agrees_with_the_standard_stable_sort() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (len, keys) = (rng.usize(..300), rng.u32(1..100));
        let mut items: Vec<_> = (0..len).map(|place| (rng.u32(..keys), place)).collect();
        // Tables come as runs, of any length.
        for run in items.chunks_mut(rng.usize(1..100)) {
            match rng.u8(..3) {
                0 => run.sort(),
                1 => run.sort_by(|one, other| other.cmp(one)),
                _ => {}
            }
        }
        let mut expected = items.clone();
        expected.sort_by_key(|item| item.0);
        sort_by_key(&mut items, |item| item.0).unwrap();
        assert_eq!(items, expected, "seed {seed}");
    }
}
