// SPDX-License-Identifier: GPL-2.0

//! A kernel's `.config`.

use rsloader_link::policy::signature::Enforcement;
use rsloader_link::target::Config;
use std::collections::HashSet;

/// The options that are built in, without their `CONFIG_`.
pub struct Options(HashSet<String>);

impl Options {
    pub fn parse(text: &str) -> Self {
        let set = text
            .lines()
            .filter_map(|line| line.strip_prefix("CONFIG_")?.strip_suffix("=y"));
        Self(set.map(str::to_owned).collect())
    }

    pub fn has(&self, option: &str) -> bool {
        self.0.contains(option)
    }

    /// Where the boot has a say, it is the stricter case.
    pub fn for_linker(&self) -> Config {
        Config {
            modversions: self.has("MODVERSIONS"),
            force_load: self.has("MODULE_FORCE_LOAD"),
            allow_missing_namespaces: self.has("MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS"),
            livepatch: self.has("LIVEPATCH"),
            allocation_tags: self.has("MEM_ALLOC_PROFILING"),
        }
    }

    pub fn signature_gate(&self) -> Option<Enforcement> {
        let is_locked = self.has("LOCK_DOWN_KERNEL_FORCE_INTEGRITY")
            || self.has("LOCK_DOWN_KERNEL_FORCE_CONFIDENTIALITY");
        let enforced = self
            .has("MODULE_SIG_FORCE")
            .then_some(Enforcement::SigEnforce);
        enforced.or(is_locked.then_some(Enforcement::Lockdown))
    }

    /// `VERMAGIC_STRING`, as `<linux/vermagic.h>` puts it together.
    pub fn vermagic(&self, release: &str, machine: &str, random_seed: Option<&str>) -> String {
        let is_realtime = self.has("PREEMPT_RT");
        let words = [
            (self.has("SMP"), "SMP "),
            (is_realtime, "preempt_rt "),
            (
                !is_realtime && (self.has("PREEMPT_BUILD") || self.has("PREEMPT")),
                "preempt ",
            ),
            (self.has("MODULE_UNLOAD"), "mod_unload "),
            (self.has("MODVERSIONS"), "modversions "),
        ];
        let words: String = words
            .iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, w)| *w)
            .collect();
        let seed = random_seed.map_or(String::new(), |seed| format!("RANDSTRUCT_{seed}"));
        format!("{release} {words}{machine}{seed}")
    }
}

/// The string that a generated header of one `#define` holds.
pub fn defined_string(header: &str) -> Option<String> {
    header.split('"').nth(1).map(str::to_owned)
}

/// The number that `header` defines `name` as.
pub fn defined_number(header: &str, name: &str) -> Option<usize> {
    let mut words = header.split_whitespace().skip_while(|&word| word != name);
    words.nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vermagic_follows_the_options() {
        let options = Options::parse(
            "CONFIG_SMP=y\n# CONFIG_MODULE_UNLOAD is not set\nCONFIG_PREEMPT_RT=y\n\
             CONFIG_PREEMPT_BUILD=y\nCONFIG_MODVERSIONS=y\n",
        );
        assert_eq!(
            options.vermagic("7.3.0", "aarch64", Some("ab")),
            "7.3.0 SMP preempt_rt modversions aarch64RANDSTRUCT_ab"
        );
    }
}
