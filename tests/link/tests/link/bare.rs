// SPDX-License-Identifier: GPL-2.0

//! What is made of a `.o` that says neither its name nor its kernel.

use crate::{accepted, refused};
use rsloader_link::policy::signature::Enforcement;
use rsloader_link::policy::taints::Taint;
use rsloader_link_tests::fixture::{bare, bare_with_types, kernel};
use rsloader_link_tests::kernel::Kernel;

const UNSTAMPED: (&str, &str) = ("\\0name=fixture\\0vermagic=1.0 SMP mod_unload ", "");
const INCLUDE: &str = "#include \"kernel.h\"";

fn is_forced(kernel: &Kernel, file: &[u8]) -> bool {
    let taints = accepted(kernel, file).taints;
    taints
        .iter()
        .any(|&(taint, _)| taint == Taint::ForcedModule)
}

#[test]
fn it_is_a_forced_load_unless_its_types_are_checked() {
    let (typed, untyped) = (bare_with_types(&[UNSTAMPED]), bare(&[UNSTAMPED]));
    let mut kernel = kernel();
    for modversions in [false, true] {
        (kernel.config.modversions, kernel.config.force_load) = (modversions, true);
        assert!(is_forced(&kernel, &untyped));
        kernel.config.force_load = false;
        assert!(!is_forced(&kernel, &typed));
        refused(
            &kernel,
            &untyped,
            &["no debug data", "CONFIG_MODULE_FORCE_LOAD"],
        );
    }
}

#[test]
fn checked_types_do_not_stand_in_for_a_stamp_where_signatures_count() {
    let mut kernel = kernel();
    kernel.enforcement = Some(Enforcement::Lockdown);
    refused(&kernel, &bare_with_types(&[UNSTAMPED]), &["force-refused"]);
}

#[test]
fn a_mismatch_is_refused_unless_it_is_forced() {
    let other = format!("#define perm mode\n{INCLUDE}");
    let file = bare_with_types(&[(INCLUDE, &other)]);
    let mut kernel = kernel();
    refused(
        &kernel,
        &file,
        &["type-mismatch", "struct kernel_param", "member mode"],
    );

    let file = bare_with_types(&[]);
    kernel.force.versions = true;
    assert!(is_forced(&kernel, &file));
    kernel.config.force_load = false;
    refused(
        &kernel,
        &file,
        &["types are not checked", "CONFIG_MODULE_FORCE_LOAD"],
    );
}

#[test]
fn it_is_named_as_kbuild_has_left_it_or_else_after_its_source() {
    let name = |edit| accepted(&kernel(), &bare(&[UNSTAMPED, edit])).name;
    let table = "int __mod_device_table__kmod_my_driver__pci__ids;";
    assert_eq!(name(("/* more data */", table)), "my_driver");
    assert_eq!(
        name(("debug = { \"fixture", "debug = { \"debugged")),
        "debugged"
    );
    assert_eq!(name(("IN(\"__dyndbg\")", "")), "data");
}

#[test]
fn its_code_shows_whether_it_has_retpolines() {
    let annotated = "TABLE(.discard.annotate_insn, \"\", .long indirect - ., 2)\n.text\n";
    let has_retpolines = |code: &str| {
        let file = bare(&[("/* more code */", &format!("{annotated}{code}"))]);
        accepted(&kernel(), &file).has_retpolines
    };
    assert!(has_retpolines(
        "mov $0xe0ffd0ff, %eax; pushq (%rax); incl (%rax)"
    ));
    for branch in ["call *%r11", "jmp *8(%rax)", "notrack jmp *%rax"] {
        assert!(!has_retpolines(branch), "{branch}");
    }
}
