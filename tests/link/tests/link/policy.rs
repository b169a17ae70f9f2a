// SPDX-License-Identifier: GPL-2.0

//! Taints, licences, namespaces, and what a kernel that insists on signatures refuses.

use crate::{accepted, refused};
use rsloader_link::base::fault::Errno;
use rsloader_link::imports::{Export, Provider};
use rsloader_link::policy::Importer;
use rsloader_link::policy::signature::Enforcement;
use rsloader_link::policy::taints::{Bearer, Taint};
use rsloader_link_tests::fixture::{bare, kernel, ko};
use rsloader_link_tests::kernel::export;

#[test]
fn each_entry_of_modinfo_brings_its_taint() {
    let cases = [
        ("license=GPL\\0intree=Y", None),
        ("license=GPL", Some(Taint::OotModule)),
        ("license=Mine\\0intree=Y", Some(Taint::ProprietaryModule)),
        ("license=GPL\\0intree=Y\\0staging=Y", Some(Taint::Crap)),
        ("license=GPL\\0intree=Y\\0test=Y", Some(Taint::Test)),
        (
            "license=GPL\\0intree=Y\\0livepatch=Y",
            Some(Taint::Livepatch),
        ),
    ];
    for (info, taint) in cases {
        let module = accepted(&kernel(), &ko(&[("license=GPL", info)]));
        assert_eq!(
            module.taints,
            taint.map(|taint| (taint, Bearer::Both)).as_slice(),
            "{info}"
        );
    }
    let unversioned = ko(&[("vermagic=", "intree=")]);
    let taints = accepted(&kernel(), &unversioned).taints;
    assert_eq!(taints, [(Taint::ForcedModule, Bearer::Both)]);
}

#[test]
fn some_names_are_proprietary_whatever_their_licence() {
    for (name, bearer) in [("lve", Bearer::Both), ("ndiswrapper", Bearer::Kernel)] {
        let file = bare(&[("name=fixture", &format!("intree=Y\\0name={name}"))]);
        let taints = accepted(&kernel(), &file).taints;
        assert_eq!(taints, [(Taint::ProprietaryModule, bearer)]);
    }
}

#[test]
fn a_proprietary_provider_taints_its_user() {
    let mut kernel = kernel();
    let provider = Some(Provider {
        id: 1,
        name: b"blob",
        is_proprietary: true,
    });
    let closed = Export {
        provider,
        ..export(b"param_ops_int")
    };
    kernel.special.insert(b"param_ops_int", Some(closed));
    let module = accepted(&kernel, &ko(&[("license=GPL", "license=GPL\\0intree=Y")]));
    assert_eq!(module.taints, [(Taint::ProprietaryModule, Bearer::Module)]);
}

#[test]
fn enforcement_refuses_what_no_signature_vouches_for() {
    let unversioned = ko(&[("vermagic=", "other=")]);
    let unexported = ko(&[("license=GPL", "license=GPL\\0import_kallsyms=hidden")]);
    for (gate, name, errno) in [
        (
            Enforcement::SigEnforce,
            "module.sig_enforce refuses",
            Errno::EKEYREJECTED,
        ),
        (Enforcement::Lockdown, "lockdown refuses", Errno::EPERM),
    ] {
        let mut kernel = kernel();
        kernel.enforcement = Some(gate);
        accepted(&kernel, &ko(&[]));
        refused(&kernel, &unexported, &["error[kallsyms-refused]", name]);
        refused(&kernel, &unversioned, &["error[force-refused]", name]);
        assert_eq!(
            kernel.link(&unversioned).err().unwrap().errno(),
            Some(errno)
        );
    }
}

#[test]
fn a_loaded_module_is_held_to_the_rules_of_imports() {
    let provider = Some(Provider {
        id: 1,
        name: b"blob",
        is_proprietary: true,
    });
    let plain = export(b"name");
    let free = Export {
        is_gpl_only: true,
        ..plain
    };
    let closed = Export { provider, ..plain };
    let within = |namespace| Export { namespace, ..plain };
    for (export, is_proprietary, uses_gpl_only, code) in [
        (free, false, false, None),
        (free, true, false, Some("gpl-only")),
        (closed, false, false, None),
        (closed, false, true, Some("proprietary-clash")),
        (within(b"TWO"), false, false, None),
        (within(b"TW"), false, false, Some("namespace")),
        (within(b"module:us*"), false, false, None),
        (within(b"module:us"), false, false, Some("private-symbol")),
    ] {
        let importer = Importer {
            name: b"user",
            namespaces: b"ONE\nTWO",
            is_proprietary,
            uses_gpl_only,
        };
        let refusal = importer.may_take(b"name", &export).err();
        assert_eq!(refusal.map(|fault| fault.code().name), code);
    }
}
