// SPDX-License-Identifier: GPL-2.0

//! Mistakes that a file shows, and that no loader explains.

use super::Tables;
use crate::output::escaped;
use crate::verdict::Verdict;
use rsloader_link::base::fault::codes;

/// The imports by which a module hands the kernel a `struct file_operations`.
const DEVICES: [&[u8]; 3] = [b"misc_register", b"cdev_add", b"__register_chrdev"];

/// Adds to `verdict` what `file` has wrong besides.
pub fn point_out(file: &Tables<'_>, verdict: &mut Verdict) {
    explain_helper(file, verdict);
    let imports = |name: &[u8]| file.imports().any(|import| import == name);
    let mut warn = |text: String| verdict.notes.push(format!("warning: {text}"));
    if file.elf.find(b".return_sites").is_none() && imports(b"__x86_return_thunk") {
        warn(
            "objtool has not run on this code: the kernel will warn of an unpatched return thunk, \
              and backtraces will end here; let Kbuild compile and link all of it"
                .to_owned(),
        );
    }
    if let Some(device) = DEVICES.into_iter().find(|name| imports(name))
        && file.globals().any(|name| name == b"cleanup_module")
        && file
            .users_of(b"__this_module")
            .all(|(section, _)| section.is(b"__param"))
    {
        warn(format!(
            "it calls {} and never uses THIS_MODULE, so nothing counts its users, and unloading it \
             while a file is open will crash; set .owner = THIS_MODULE in its file_operations",
            escaped(device)
        ));
    }
    if file.info("livepatch").is_some()
        && let Some(target) = file
            .strings_in(b".data")
            .find(|text| text.ends_with(b".ko"))
    {
        warn(format!(
            "no module can be called \"{}\", so a patch for it never applies; leave the ending out \
             of klp_object.name",
            escaped(target)
        ));
    }
}

/// What to write in the place of the code for which the compiler calls libgcc's `name`.
fn instead_of(name: &[u8]) -> Option<&'static str> {
    let name = std::str::from_utf8(name).ok()?.strip_prefix("__")?;
    let stem = name.trim_end_matches(['2', '3', '4']);
    let is_float = ["float", "fix"].iter().any(|start| name.starts_with(start));
    let modes = |modes: &[&str]| modes.iter().any(|mode| stem.ends_with(mode));
    if (stem != name || is_float) && modes(&["sf", "df", "tf", "xf"])
        || is_float && modes(&["si", "di", "ti"])
    {
        return Some("use integers or fixed point: the kernel has no floating point");
    }
    match stem {
        "udivti" | "divti" | "umodti" | "modti" | "udivmodti" | "divmodti" => Some(
            "divide in 64 bits, with mul_u64_u64_div_u64() or another helper of <linux/math64.h>",
        ),
        "popcountdi" | "popcountsi" => Some("use hweight64() or hweight32()"),
        _ => None,
    }
}

/// No module exports a helper of the compiler's, so the usual fix would mislead.
fn explain_helper(file: &Tables<'_>, verdict: &mut Verdict) {
    let unknown = verdict
        .errors
        .iter_mut()
        .find(|it| it.code == codes::UNKNOWN_SYMBOL.name);
    let Some(reason) = unknown else { return };
    let helpers = file
        .imports()
        .filter_map(|name| Some((name, instead_of(name)?)));
    let mut helpers = helpers.filter(|(name, _)| reason.facts.contains(&escaped(name)));
    if let Some((name, fix)) = helpers.next() {
        let user = file
            .users_of(name)
            .find_map(|(section, offset)| file.function_at(section, offset));
        let user = user.map_or("the module".to_owned(), escaped);
        reason.facts += &format!(
            "; {} is libgcc's, which the kernel lacks, and {user} needs it",
            escaped(name)
        );
        reason.fix = fix.to_owned();
    }
}
