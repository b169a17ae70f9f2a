// SPDX-License-Identifier: GPL-2.0

//! Whether a file was built properly, and for this kernel.

use super::Object;
use crate::base::prelude::*;
use core::fmt::Display;

/// A `vermagic`'s release, and the options that follow it.
fn split(vermagic: &[u8]) -> (&[u8], &[u8]) {
    let end = vermagic.iter().position(|&byte| byte == b' ');
    let parts = vermagic.split_at_checked(end.unwrap_or(vermagic.len()));
    parts.unwrap_or_default()
}

/// The words of `options` that `others` lacks.
fn only_in<'a>(options: &'a [u8], others: &'a [u8]) -> impl Display + 'a {
    let words = |text: &'a [u8]| text.split(|&byte| byte == b' ').filter(|w| !w.is_empty());
    let extra = words(options).filter(move |word| !words(others).any(|other| other == *word));
    written(move |f| match extra.clone().next() {
        None => f.write_str("nothing"),
        Some(_) => List(extra.clone().map(Escaped)).fmt(f),
    })
}

impl Object<'_> {
    /// Reports every sign that the file is not fit for the target kernel.
    #[doc(alias = "check_modinfo")]
    pub fn check_build(&self, report: &mut Report) {
        report.record(self.check_vermagic());
        self.check_struct(report);
        if self.is_bare() {
            report.record(self.check_kbuild_made_it());
        }
        if let Some(shared) = &self.shared {
            shared.check_build(self, report);
        }
        if self.info.livepatch && !self.target.config.livepatch {
            report.add(fault!(NO_LIVEPATCH, "the module is a live patch"));
        }
    }

    /// Whether nothing says which kernel it is for, which only its types can make up for.
    pub fn is_unversioned(&self) -> bool {
        self.info.vermagic.is_none()
    }

    /// Whether a link goes on without versions. For a bare object, the check of its types decides.
    pub(crate) fn may_lack_versions(&self) -> bool {
        self.target.config.force_load || self.is_bare()
    }

    /// Whether it was built with retpolines. modpost says so of a `.ko`; a bare object's code does.
    pub(crate) fn has_retpolines(&self) -> Result<bool> {
        Ok(self.info.retpoline
            || (self.is_bare() && !self.target.arch.bypasses_retpolines(self)?))
    }

    #[doc(alias = "same_magic")]
    fn check_vermagic(&self) -> Result {
        let Some(vermagic) = self.info.vermagic else {
            ensure!(
                self.may_lack_versions(),
                WRONG_KERNEL,
                "a load without vermagic is a forced one, and this kernel lacks \
                 CONFIG_MODULE_FORCE_LOAD"
            );
            return Ok(());
        };
        let (release, options) = split(vermagic);
        let (our_release, our_options) = split(self.target.vermagic);
        // Symbol versions are a finer test than the release.
        ensure!(
            release == our_release || self.versions.excuse_release(),
            WRONG_KERNEL,
            "the module was built for release {}, and the kernel is {1}, whose headers are in \
             /lib/modules/{1}/build",
            Escaped(release),
            Escaped(our_release)
        );
        ensure!(
            options == our_options,
            WRONG_KERNEL,
            "the configs differ: the module's vermagic \"{}\" adds {} to the kernel's \"{}\", \
             and lacks {}",
            Escaped(vermagic),
            only_in(options, our_options),
            Escaped(self.target.vermagic),
            only_in(our_options, options)
        );
        Ok(())
    }

    pub(super) fn why_structs_differ(&self) -> &'static str {
        match self.info.vermagic.map(split) {
            Some((release, _)) if release == split(self.target.vermagic).0 => {
                "the release matches, so the configs differ"
            }
            Some(_) => "the release differs too",
            None => "the release or the configs differ",
        }
    }

    /// Plain compiler output uses the red zone and SSE, and has no patch sites.
    fn check_kbuild_made_it(&self) -> Result {
        ensure!(
            self.info.license.is_some(),
            NOT_KBUILD,
            "the object has no licence in .modinfo, so it is not a whole module"
        );
        ensure!(
            !self.target.arch.lacks_objtool(self),
            NOT_KBUILD,
            "the object has code and no ORC tables, so it has not been through objtool: it is \
             plain compiler output, or one part of a module of several files"
        );
        Ok(())
    }
}
