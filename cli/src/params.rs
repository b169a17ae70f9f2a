// SPDX-License-Identifier: GPL-2.0

//! A module's parameters, as words of a command line.

use crate::file::FileParam;
use crate::verdict::fault;
use rsloader_link::Fault;
use rsloader_link::base::text::Escaped;
use rsloader_link::object::Name;
use rsloader_link::policy::parameters::advice;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// The loader takes these for any module.
const UNIVERSAL: [&[u8]; 2] = [b"async_probe", b"dyndbg"];

/// The types that have `KERNEL_PARAM_OPS_FL_NOARG`.
const TRUTH_VALUES: [&[u8]; 3] = [b"bool", b"bint", b"bool_enable_only"];
/// The longest value that `param_set_charp` takes.
const MAX_CHARP: usize = 1024;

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

/// Refuses the `words` that the kernel would drop with a mere warning, would split in another way,
/// or would refuse only when an old build has been unloaded for them.
pub fn check(words: &[OsString], valid: &[FileParam<'_>]) -> Vec<Fault> {
    let flaws = words.iter().filter_map(|word| flaw(word, valid));
    flaws.map(|flaw| fault!(BAD_PARAMETER, "{flaw}")).collect()
}

fn flaw(word: &OsString, valid: &[FileParam<'_>]) -> Option<String> {
    let (name, value) = split(word);
    let param = valid.iter().find(|param| Name::is_like(param.name, name));
    let key = Escaped(name);
    if param.is_none() && !UNIVERSAL.contains(&name) {
        let advice = advice(name, valid.iter().map(|param| param.name));
        return Some(format!("unknown parameter {key}: {advice}"));
    }
    if !stays_one_word(&join(std::slice::from_ref(word))) {
        let word = Escaped(word.as_bytes());
        return Some(format!("the kernel cannot take the quotes in {word}"));
    }
    let param = param?;
    let Some(value) = value else {
        // Only a truth value can be set by its name alone.
        let needs_value = param.is_array || !TRUTH_VALUES.contains(&param.kind?);
        return needs_value.then(|| format!("{key} takes a value, as in {key}=..."));
    };
    let text = value.strip_circumfix(b"\"", b"\"").unwrap_or(value);
    let elements = text.split(|&byte| param.is_array && byte == b',');
    let at_most = |most: usize, count: usize, unit: &str| {
        (count > most).then(|| format!("{key} takes at most {most} {unit}, not {count}"))
    };
    let capacity = param.capacity.map_or(usize::MAX, |most| most as usize);
    let flaw = elements.clone().find_map(|text| match param.kind? {
        b"charp" => at_most(MAX_CHARP, text.len(), "bytes"),
        b"string" => at_most(capacity.saturating_sub(1), text.len(), "bytes"),
        kind => expectation(kind, &String::from_utf8_lossy(text))
            .map(|expected| format!("{key} takes {expected}, not \"{}\"", Escaped(text))),
    });
    flaw.or_else(|| at_most(capacity, elements.count(), "values"))
}

/// What a parameter of this `kind` takes, if `text` is not that.
fn expectation(kind: &[u8], text: &str) -> Option<String> {
    let (least, most): (i128, i128) = match kind {
        _ if kind == b"invbool" || TRUTH_VALUES.contains(&kind) => {
            let text = text.to_lowercase();
            let is_truth = ["0", "1", "y", "n", "t", "f", "e", "d", "on", "of"]
                .iter()
                .any(|start| text.starts_with(start));
            return (!is_truth).then(|| "1, 0, yes, no, on or off".to_owned());
        }
        b"byte" => (0, u8::MAX.into()),
        b"short" => (i16::MIN.into(), i16::MAX.into()),
        b"ushort" => (0, u16::MAX.into()),
        b"int" => (i32::MIN.into(), i32::MAX.into()),
        b"uint" | b"hexint" => (0, u32::MAX.into()),
        b"long" => (i64::MIN.into(), i64::MAX.into()),
        b"ulong" | b"ullong" => (0, u64::MAX.into()),
        _ => return None,
    };
    let is_fit = integer(text).is_some_and(|number| (least..=most).contains(&number));
    (!is_fit).then(|| format!("an integer from {least} to {most}"))
}

/// A number in C's notation.
fn integer(text: &str) -> Option<i128> {
    let text = text.strip_suffix('\n').unwrap_or(text).to_lowercase();
    let (sign, digits) = match text.strip_prefix('-') {
        Some(digits) => (-1, digits),
        None => (1, text.strip_prefix('+').unwrap_or(&text)),
    };
    let (digits, radix) = match digits.strip_prefix("0x") {
        Some(digits) => (digits, 16),
        None => (digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    let number = u64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'))?;
    Some(sign * i128::from(number))
}

/// The kernel has no escapes: each double quote turns the splitting at white space off or on.
fn stays_one_word(text: &[u8]) -> bool {
    let pieces: Vec<_> = text.split(|&byte| byte == b'"').collect();
    let mut unquoted = pieces.iter().step_by(2).copied().flatten();
    pieces.len() % 2 == 1 && !unquoted.any(u8::is_ascii_whitespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn facts(word: &str) -> Vec<String> {
        let valid = [("count", Some("int")), ("max_size", None)].map(|(name, kind)| FileParam {
            name: name.as_bytes(),
            kind: kind.map(str::as_bytes),
            is_array: false,
            capacity: None,
        });
        let faults = check(&[word.into()], &valid);
        faults.iter().map(|f| f.facts().to_string()).collect()
    }

    #[test]
    fn quotes_a_value_with_white_space_once() {
        let words = ["a=1", "b=x y", "c=\"x y\"", "d=x\ty", "e="].map(OsString::from);
        assert_eq!(join(&words), b"a=1 b=\"x y\" c=\"x y\" d=\"x\ty\" e=");
    }

    #[test]
    fn takes_what_the_kernel_takes() {
        for word in [
            "count=1",
            "max-size=a b",
            "dyndbg=+p",
            "count=\"-0x1F\"",
            "count=+017",
        ] {
            assert_eq!(facts(word), [""; 0], "{word}");
        }
    }

    #[test]
    fn names_the_nearest_and_all_valid_parameters() {
        assert_eq!(
            facts("cuont=3"),
            ["unknown parameter cuont: the nearest is count; the module has count, max_size"]
        );
    }

    #[test]
    fn refuses_a_value_that_its_type_cannot_hold() {
        for value in ["x", "", "08", "1.5", "2147483648", "-+1", "0x", "1 "] {
            let expected =
                format!("count takes an integer from -2147483648 to 2147483647, not \"{value}\"");
            assert_eq!(facts(&format!("count={value}")), [expected]);
        }
        assert!(expectation(b"bool", "Off").is_none() && expectation(b"bool", "2").is_some());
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
