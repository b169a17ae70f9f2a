// SPDX-License-Identifier: GPL-2.0

//! Who may import what, and what is said to those who may not.

use crate::{accepted, refused};
use rsloader_link::Report;
use rsloader_link::imports::{Export, Provider, check_unique};
use rsloader_link::object::Name;
use rsloader_link_tests::fixture::{kernel, ko};
use rsloader_link_tests::kernel::{Kernel, export};

/// A module with a pointer to each of the `names`, and this in place of its licence.
fn importing(names: &str, info: &str) -> Vec<u8> {
    let pointers = format!(".weak optional; .section .pointers, \"a\"; .quad {names}");
    ko(&[("/* more code */", &pointers), ("license=GPL", info)])
}

fn exporting(name: &'static str, change: impl FnOnce(&mut Export<'static>)) -> Kernel {
    let (mut kernel, mut export) = (kernel(), export(name.as_bytes()));
    change(&mut export);
    kernel.special.insert(name.as_bytes(), Some(export));
    kernel
}

#[test]
fn missing_symbols_are_grouped_by_cause() {
    let mut kernel = exporting("kmalloc", |_| {});
    for name in ["kmaloc", "hidden", "zzz"] {
        kernel.special.insert(name.as_bytes(), None);
    }
    let facts = [
        "nothing exports kmaloc (the nearest is kmalloc), zzz",
        "not exported: hidden",
    ];
    refused(
        &kernel,
        &importing("kmaloc, hidden, zzz", "license=GPL"),
        &facts,
    );
}

#[test]
fn an_absent_dependency_explains_a_symbol_that_has_a_namesake() {
    let mut kernel = kernel();
    kernel.special.insert(b"hidden", None);
    refused(
        &kernel,
        &importing("hidden", "license=GPL\\0depends=sleep"),
        &["depends on sleep, which must be loaded first; nothing exports hidden"],
    );
}

#[test]
fn a_missing_weak_symbol_is_null() {
    let mut kernel = kernel();
    kernel.special.insert(b"optional", None);
    let module = accepted(&kernel, &importing("optional", "license=GPL"));
    assert_eq!(module.bytes(".pointers"), [0; 8]);
}

#[test]
fn gpl_only_symbols_need_a_compatible_licence() {
    let kernel = exporting("free", |export| export.is_gpl_only = true);
    accepted(&kernel, &importing("free", "license=Dual MIT/GPL"));
    refused(
        &kernel,
        &importing("free", "license=Mine"),
        &["\"Mine\"", "GPL-only: free"],
    );
}

#[test]
fn proprietary_providers_and_gpl_only_symbols_exclude_each_other() {
    let mut kernel = exporting("free", |export| export.is_gpl_only = true);
    let provider = Some(Provider {
        id: 1,
        name: b"blob",
        is_proprietary: true,
    });
    kernel.special.insert(
        b"closed",
        Some(Export {
            provider,
            ..export(b"closed")
        }),
    );
    accepted(&kernel, &importing("closed", "license=GPL"));
    let both = importing("free, closed", "license=GPL");
    refused(
        &kernel,
        &both,
        &["proprietary-clash", "free", "closed", "blob"],
    );
}

#[test]
fn namespaces_must_be_imported() {
    let kernel = exporting("inner", |export| export.namespace = b"DMA_BUF");
    refused(
        &kernel,
        &importing("inner", "license=GPL"),
        &["MODULE_IMPORT_NS(\"DMA_BUF\");"],
    );
    accepted(
        &kernel,
        &importing("inner", "license=GPL\\0import_ns=DMA_BUF"),
    );
}

#[test]
fn only_the_exporter_grants_a_private_namespace() {
    let file = importing("inner", "license=GPL");
    accepted(
        &exporting("inner", |e| e.namespace = b"module:kvm,fix*"),
        &file,
    );
    let kernel = exporting("inner", |e| e.namespace = b"module:kvm");
    refused(&kernel, &file, &["only kvm may import inner"]);
    let claiming = importing("inner", "license=GPL\\0import_ns=module:kvm");
    refused(&kernel, &claiming, &["private-namespace"]);
}

#[test]
fn symbol_versions_must_match() {
    let versions = "IN(\"__versions\") struct modversion_info versions = { 7, \"printk\" };";
    let file = ko(&[
        ("/* more data */", versions),
        (".get = work", ".get = printk"),
    ]);
    let with_crc = |crc| {
        let mut kernel = exporting("printk", |export| export.crc = Some(crc));
        kernel.config.modversions = true;
        kernel
    };
    accepted(&with_crc(7), &file);
    refused(
        &with_crc(8),
        &file,
        &["symbol-version", "the kernel has of: printk"],
    );
}

#[test]
fn common_symbols_are_named() {
    let file = ko(&[("/* more code */", ".comm shared, 4")]);
    refused(&kernel(), &file, &["COMMON: shared"]);
}

#[test]
fn taken_exports_are_listed_unless_their_owner_is_being_replaced() {
    let provider = Some(Provider {
        id: 1,
        name: b"old",
        is_proprietary: false,
    });
    let kernel = exporting("ours", |export| export.provider = provider);
    let check = |names: &[&str], replaced| {
        let names = names.iter().map(|name| name.as_bytes());
        check_unique(names, &kernel, replaced, &mut Report::default()).map_err(|f| f.to_string())
    };
    assert!(
        check(&["b", "a"], None)
            .unwrap_err()
            .contains("the kernel already exports a, b")
    );
    assert!(
        check(&["ours"], None)
            .unwrap_err()
            .contains("old already exports ours")
    );
    assert_eq!(check(&["ours"], Name::new(b"old", 56).ok()), Ok(()));
}

#[test]
fn an_unexported_symbol_must_be_declared_unique_and_reachable() {
    let mut kernel = kernel();
    for name in ["hidden", "hidden_twice", "hidden_sealed"] {
        kernel.special.insert(name.as_bytes(), None);
    }
    let info = |name| format!("license=GPL\\0import_kallsyms={name}");
    let module = accepted(&kernel, &importing("hidden", &info("hidden")));
    assert_eq!(
        module.bytes(".pointers"),
        export(b"hidden").address.to_le_bytes()
    );
    refused(
        &kernel,
        &importing("hidden", &info("other")),
        &["not exported: hidden"],
    );
    let twice = importing("hidden_twice", &info("hidden_twice"));
    refused(&kernel, &twice, &["vmlinux+0x0, vmlinux+0x10"]);
    let sealed = info("hidden_sealed");
    refused(
        &kernel,
        &importing("hidden_sealed", &sealed),
        &["address of hidden_sealed at .pointers"],
    );
    let call = ".section .more, \"ax\"; call hidden_sealed";
    accepted(
        &kernel,
        &ko(&[("/* more code */", call), ("license=GPL", &sealed)]),
    );
    let proprietary = importing("hidden", "license=Mine\\0import_kallsyms=hidden");
    refused(&kernel, &proprietary, &["error[kallsyms-refused]"]);
}
