// SPDX-License-Identifier: GPL-2.0

//! Random headers. One agrees with itself, and no longer does after any one change.

use fastrand::Rng;
use rsloader_link_tests::types::{DEBUG_FLAGS, faults, kernel, module};
use std::fmt::Write;

const RECORDS: usize = 8;
const NUMBERS: [&str; 8] = [
    "_Bool",
    "unsigned char",
    "short",
    "int",
    "unsigned",
    "long",
    "unsigned long long",
    "double",
];

/// Writes a header whose every type is reached from the function `entry`.
struct Generator {
    rng: Rng,
    /// How many names there are so far.
    names: usize,
    /// The number of the member or enumerator to change.
    changed: Option<usize>,
}

impl Generator {
    /// A new name, and whether it is the one to change.
    fn name(&mut self) -> (String, bool) {
        self.names += 1;
        let padding = "_".repeat(self.rng.usize(..12));
        let is_changed = self.changed == Some(self.names);
        (format!("m{padding}{}", self.names), is_changed)
    }

    fn member(&mut self, complete: usize, depth: usize) -> String {
        let (name, is_changed) = self.name();
        let number = NUMBERS[self.rng.usize(..NUMBERS.len())];
        let (any, count) = (self.rng.usize(..RECORDS), self.rng.usize(1..300));
        let (changed, more) = (usize::from(is_changed), if is_changed { "*" } else { "" });
        match self.rng.usize(..9) {
            0 => format!("unsigned long {name}:{};", count % 63 + 1 + changed),
            1 => format!("const {number} {name}[{}][3];", count + changed),
            2 => format!("struct s{any} *{more}volatile {name};"),
            3 if complete > 0 => format!("t{} {more}{name};", any % complete),
            4 => format!("{number} (*{name})(struct s{any} *{more}, ...);"),
            5 if depth < 2 && !is_changed => {
                let keyword = ["struct", "union"][count % 2];
                format!("{keyword} {{ {} }};", self.members(complete, depth + 1))
            }
            6 => {
                let value = self.rng.i32(-70_000..70_000) + changed as i32;
                format!("enum {{ A{name}, B{name} = {value} }} {name};")
            }
            _ => format!("{number} {more}{name};"),
        }
    }

    fn members(&mut self, complete: usize, depth: usize) -> String {
        let count = self.rng.usize(1..6);
        (0..count).map(|_| self.member(complete, depth)).collect()
    }
}

/// The header of `seed`, and how many members it has that can be `changed`.
pub fn header(seed: u64, changed: Option<usize>) -> (String, usize) {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        names: 0,
        changed,
    };
    let mut text: String = (0..RECORDS).map(|n| format!("struct s{n};")).collect();
    for n in 0..RECORDS {
        let members = generator.members(n, 0);
        writeln!(text, "typedef struct s{n} {{ {members} }} t{n};").unwrap();
    }
    let parameters: Vec<_> = (0..RECORDS).map(|n| format!("t{n} *p{n}")).collect();
    let parameters = parameters.join(",");
    writeln!(
        text,
        "int entry({parameters})\n#ifdef KERNEL\n{{}}\n#endif\n;"
    )
    .unwrap();
    (text, generator.names)
}

/// A module that uses the `header`.
pub fn object(header: &str, flags: &str) -> Vec<u8> {
    let arguments = ["0"; RECORDS].join(",");
    let source = format!("#include \"types.h\"\nint init(void) {{ return entry({arguments}); }}");
    module(header, &source, flags)
}

#[test]
fn a_header_agrees_with_itself_and_with_no_other() {
    for (seed, flags) in (0..24).zip(DEBUG_FLAGS.iter().cycle()) {
        let (text, members) = header(seed, None);
        let file = object(&text, flags);
        assert_eq!(faults(&kernel(&text), &file), [""; 0], "{text}");

        let (other, _) = header(seed, Some(Rng::with_seed(!seed).usize(1..=members)));
        let faults = faults(&kernel(&other), &file);
        let is_difference = |fault: &String| fault.contains("reached from entry");
        assert!(faults.iter().any(is_difference), "{text}\n{other}");
    }
}
