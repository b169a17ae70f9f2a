// SPDX-License-Identifier: GPL-2.0

//! Advice on a module's parameters.

use crate::base::prelude::*;
use crate::link::names::Nearest;
use core::fmt::Display;

/// What to tell someone who has given `name`, which is none of the `known` parameters.
pub fn advice<'a, 'k: 'a>(
    name: &'a [u8],
    known: impl Iterator<Item = &'k [u8]> + Clone + 'a,
) -> impl Display + 'a {
    written(move |f| {
        let mut nearest = Nearest::new(name);
        known.clone().for_each(|known| nearest.offer(known));
        if let Some(best) = nearest.best() {
            write!(f, "the nearest is {}; ", Escaped(best))?;
        }
        match known.clone().next() {
            None => f.write_str("the module has none"),
            Some(_) => write!(f, "the module has {}", List(known.clone().map(Escaped))),
        }
    })
}
