// SPDX-License-Identifier: GPL-2.0

//! A module's parameters, as words of a command line.

use crate::output::escaped;
use crate::verdict::fault;
use rsloader_link::names::Nearest;
use rsloader_link::object::Name;
use rsloader_link::text::{Escaped, List};
use rsloader_link::Fault;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// The loader takes these for any module.
const UNIVERSAL: [&[u8]; 2] = [b"async_probe", b"dyndbg"];

/// A word's key, and its value if it has one.
fn split(word: &OsStr) -> (&[u8], Option<&[u8]>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=');
    (parts.next().unwrap_or_default(), parts.next())
}

/// Whether `word` has the form `key=value`, which no name or alias has.
pub fn is_param(word: &OsStr) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    matches!(split(word), (key @ [_, ..], Some(_)) if key.iter().all(is_plain))
}

/// The `words` as the one string that the kernel takes. A value with white space is quoted.
pub fn join(words: &[OsString]) -> Vec<u8> {
    let quote = |word: &OsString| match split(word) {
        (key, Some(value @ [first, ..]))
            if !b"\"'".contains(first) && value.iter().any(u8::is_ascii_whitespace) =>
        {
            [key, b"=\"", value, b"\""].concat()
        }
        _ => word.as_bytes().to_vec(),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(&b' ')
}

/// Refuses the `words` that the kernel would drop with a mere warning, or split in another way.
pub fn check(words: &[OsString], valid: &[&[u8]]) -> Vec<Fault> {
    let faults = words.iter().filter_map(|word| {
        let key = split(word).0;
        let mut known = valid.iter().chain(&UNIVERSAL);
        if !known.any(|name| Name::is_like(name, key)) {
            return Some(unknown(key, valid));
        }
        let is_whole = stays_one_word(&join(std::slice::from_ref(word)));
        let word = Escaped(word.as_bytes());
        (!is_whole).then(|| fault!(BAD_PARAMETER, "the kernel cannot take the quotes in {word}"))
    });
    faults.collect()
}

/// The kernel has no escapes: each double quote turns the splitting at white space off or on.
fn stays_one_word(text: &[u8]) -> bool {
    let pieces: Vec<_> = text.split(|&byte| byte == b'"').collect();
    let mut unquoted = pieces.iter().step_by(2).copied().flatten();
    pieces.len() % 2 == 1 && !unquoted.any(u8::is_ascii_whitespace)
}

fn unknown(key: &[u8], valid: &[&[u8]]) -> Fault {
    let mut nearest = Nearest::new(key);
    valid.iter().for_each(|name| nearest.offer(name));
    let hint = nearest.best().map(escaped);
    let hint = hint.map_or(String::new(), |best| format!(" (the nearest is {best})"));
    let takes = match valid {
        [] => "none".to_owned(),
        _ => List(valid.iter().copied().map(Escaped)).to_string(),
    };
    let key = Escaped(key);
    fault!(
        BAD_PARAMETER,
        "the module has no parameter {key}{hint}; it takes {takes}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn facts(word: &str) -> Vec<String> {
        let faults = check(&[word.into()], &[b"count", b"max_size"]);
        faults.iter().map(|f| f.facts().to_string()).collect()
    }

    #[test]
    fn quotes_a_value_with_white_space_once() {
        let words = ["a=1", "b=x y", "c=\"x y\"", "d=x\ty", "e="].map(OsString::from);
        assert_eq!(join(&words), b"a=1 b=\"x y\" c=\"x y\" d=\"x\ty\" e=");
    }

    #[test]
    fn takes_what_the_kernel_takes() {
        for word in ["count=1", "max-size=a b", "dyndbg=+p", "count=\"a b\""] {
            assert_eq!(facts(word), [""; 0], "{word}");
        }
    }

    #[test]
    fn names_the_nearest_and_all_valid_parameters() {
        assert_eq!(
            facts("cuont=3"),
            ["the module has no parameter cuont (the nearest is count); it takes count, max_size"]
        );
    }

    #[test]
    fn a_value_cannot_set_another_parameter() {
        for word in ["count=1\" max_size=\"2", "count=\"1", "count='a b'"] {
            assert!(facts(word)[0].contains("quotes"), "{word}");
        }
    }

    #[test]
    fn aliases_and_paths_are_no_parameters() {
        for word in ["pci:v00008086d*", "./a=b.ko", "dmi:bvn=x", "=1"] {
            assert!(!is_param(word.as_ref()), "{word}");
        }
    }
}
