// SPDX-License-Identifier: GPL-2.0

//! A module's own BTF. The kernel verifies it, except for the references between its types, which
//! it follows blindly when it moves them from the module's `.BTF.base` onto its own types.

use super::*;
use crate::base::fault::ensure;
use crate::link::Object;

/// Longer chains of arrays and qualifiers are taken for loops.
const MAX_CHAIN: usize = 4 * MAX_DEPTH;

impl Type<'_> {
    /// The highest number among the types that it refers to.
    fn last_referent(&self) -> u32 {
        let own = match self.kind {
            POINTER | TYPEDEF..=VARIABLE | DECLARATION_TAG | TYPE_TAG => self.size_or_type,
            _ => 0,
        };
        let (ids, stride) = match self.kind {
            ARRAY => (self.extra.get(..2), 1),
            STRUCT | UNION => (self.extra.get(1..), 3),
            PROTOTYPE => (self.extra.get(1..), 2),
            DATA_SECTION => (Some(self.extra), 3),
            _ => (None, 1),
        };
        let ids = ids.unwrap_or_default().iter().step_by(stride);
        ids.fold(own, |last, id| last.max(id.get()))
    }

    /// The type that it is an array of, or another name for.
    fn element(&self) -> Option<u32> {
        match self.kind {
            ARRAY => self.extra.first().map(|id| id.get()),
            TYPEDEF..=RESTRICT | TYPE_TAG => Some(self.size_or_type),
            _ => None,
        }
    }
}

/// Checks that the types in the `.BTF` of `object` refer to types that exist, and not in a circle.
pub(crate) fn check_references(object: &Object<'_>) -> Result {
    let types = |name: &[u8]| Some(Btf::parts(object.elf.find(name)?.data)?.0);
    let Some((base, own)) = types(b".BTF.base").and_then(|base| Some((base, types(b".BTF")?)))
    else {
        return Ok(());
    };
    // What cannot be read at all is the kernel's to refuse, or to ignore if it is so configured.
    let (Some(base), Some(starts)) = (type_starts(base)?, type_starts(own)?) else {
        return Ok(());
    };
    // Both lists begin with `void`.
    let before = base.len() - 1;
    let get = |id: usize| Type::parse(own.get(index(*starts.get(id.checked_sub(before)?)?)..)?);
    let count = before + starts.len();
    for (id, found) in (base.len()..count).filter_map(|id| Some((id, get(id)?))) {
        object.target.pace(id)?;
        let referent = found.last_referent();
        ensure!(
            index(referent) < count,
            BAD_BTF,
            "type {id} of .BTF refers to type {referent}, and there are {count}"
        );
        let mut chain = core::iter::successors(Some(found), |link| get(index(link.element()?)));
        ensure!(
            found.kind != ARRAY || chain.nth(MAX_CHAIN).is_none(),
            BAD_BTF,
            "type {id} of .BTF is an array of itself"
        );
    }
    Ok(())
}
