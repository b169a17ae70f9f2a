// SPDX-License-Identifier: GPL-2.0

//! usage: mutants anything|around-code SEED COUNT FILE...
//!
//! Prints COUNT damaged copies of the files, one a line: the file's name, the copy's length, and
//! OFFSET=BYTE for each byte that differs.

use rsloader_link_tests::mutate::{Mutator, Scope};
use std::error::Error;
use std::io::{BufWriter, Write};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [scope, seed, count, names @ ..] = &arguments[..] else {
        return Err("usage: mutants anything|around-code SEED COUNT FILE...".into());
    };
    let scope = match scope.as_str() {
        "anything" => Scope::Anything,
        "around-code" => Scope::AroundCode,
        _ => return Err(format!("no scope is called {scope}").into()),
    };
    let mut rng = fastrand::Rng::with_seed(seed.parse()?);
    let mut files = Vec::new();
    for name in names {
        let file = std::fs::read(name).map_err(|error| format!("{name}: {error}"))?;
        files.push((name, Mutator::new(&file, scope), file));
    }
    let mut out = BufWriter::new(std::io::stdout().lock());
    for (name, mutator, file) in files.iter().cycle().take(count.parse()?) {
        let mut copy = file.clone();
        mutator.mutate(&mut copy, &mut rng);
        write!(out, "{name} {}", copy.len())?;
        for (offset, byte) in copy.iter().enumerate() {
            if file.get(offset) != Some(byte) {
                write!(out, " {offset}={byte}")?;
            }
        }
        writeln!(out)?;
    }
    Ok(out.flush()?)
}
