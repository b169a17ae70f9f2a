// SPDX-License-Identifier: GPL-2.0

//! The one way from a link to a module. The stages take the link from here, so none can be given
//! that of another module.

use super::{Announced, Claim, Formed, Linked, Listed, Patched, Published, Unlisted};
use crate::base::fault::{fault, Report, Result};
use crate::link::LoadInfo;

/// A module that is listed and tainted, and none of whose code has run.
///
/// # Invariants
///
/// `info` describes the memory of `listed`.
pub(crate) struct Loading<'k, 'l> {
    listed: Listed<'k>,
    info: &'l LoadInfo<'l>,
}

impl<'k: 'l, 'l> Loading<'k, 'l> {
    /// Takes the memory out of `linked`, and lists it as a module unless its name is taken.
    #[doc(alias = "add_unformed_module")]
    #[inline(never)]
    pub(crate) fn new<'a>(
        linked: &'l Linked<'k, 'a>,
        claim: Option<Claim<'_>>,
        report: &mut Report,
    ) -> Result<Option<Self>>
    where
        'k: 'a,
    {
        let (environment, info) = (linked.environment(), linked.info());
        let parts = environment.memory.take().zip(environment.providers.take());
        let (memory, providers) = parts
            .filter(|_| !environment.is_dry_run)
            .ok_or_else(|| fault!(BAD_REQUEST, "the link has no module to load"))?;
        // SAFETY: All three come from one `Linked`.
        let unlisted = unsafe { Unlisted::new(memory, info, &environment.admitted) }?;
        let listed = Listed::new(environment.kernel, unlisted, providers, claim.as_ref());
        Ok(listed.map(|listed| {
            listed.taint(info, environment.admitted.is_verified(), report);
            Self { listed, info }
        }))
    }

    /// Does all that is left before init, and sets the module's parameters from `params`.
    #[inline(never)]
    pub(crate) fn register(self, params: &[u8], report: &mut Report) -> Result<Published<'k>> {
        let patched = Patched::new(self.listed, self.info)?;
        let formed = Formed::new(patched, self.info, report)?;
        let announced = Announced::new(formed, self.info, params, report)?;
        Published::new(announced, self.info, report)
    }
}
