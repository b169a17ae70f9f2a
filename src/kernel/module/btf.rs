// SPDX-License-Identifier: GPL-2.0

//! The BTF of loaded modules.

use super::Entry;
use crate::base::prelude::*;
use crate::kernel::{bindings, slice, unexported};
use crate::link::types::ModuleBtf;

impl Entry<'_> {
    /// A copy of the module's types, which the kernel has put on top of its own.
    #[doc(alias = "btf_get_module_btf")]
    pub(crate) fn btf(self) -> Result<Option<ModuleBtf>> {
        let (list, mutex) = (unexported::btf_modules(), unexported::btf_module_mutex());
        let mut size = 0;
        // SAFETY: An entry comes from a `Kernel`, so both variables are bound. The mutex guards the
        // list, which keeps the `size` bytes of each module's BTF allocated and unchanged.
        let types = unsafe {
            bindings::mutex_lock(mutex);
            let data = bindings::rsloader_module_btf(list, self.as_ptr(), &mut size);
            let copy = (!data.is_null()).then(|| Buffer::copied(slice(data, size)));
            bindings::mutex_unlock(mutex);
            copy
        };
        Ok(types.transpose()?.map(|types| ModuleBtf {
            types,
            distilled_base: None,
        }))
    }
}
