// SPDX-License-Identifier: GPL-2.0

//! An open file of the device, as autoclean sees it.

use super::claims::is_leaving;
use crate::base::prelude::*;
use crate::kernel::module::Wait;
use crate::runtime::Runtime;
use kernel::sync::Arc;

/// One that can write may be about to load a module, and has perhaps seen that its dependencies are
/// loaded. So sweeps take nothing while it is open.
pub(crate) struct Opener {
    runtime: Arc<Runtime>,
    pub(super) id: u64,
    pub(super) writes: bool,
}

impl Opener {
    /// Once this returns for one that `writes`, what it finds loaded is safe from sweeps.
    pub(crate) fn new(runtime: Arc<Runtime>, writes: bool) -> Result<Self> {
        let id = {
            let mut table = runtime.marks.table.lock();
            table.writers += usize::from(writes);
            table.last_opener += 1;
            table.last_opener
        };
        let opener = Self {
            runtime,
            id,
            writes,
        };
        if writes {
            opener.stop_sweeps()?;
        }
        Ok(opener)
    }

    fn stop_sweeps(&self) -> Result {
        let Runtime { kernel, marks, .. } = &*self.runtime;
        let leaving = {
            let claims = &mut marks.table.lock().claims;
            claims.revoke(kernel, |_| true);
            claims.leaving(kernel)?
        };
        for name in leaving.iter() {
            // If the wait is cut short, a load of this name says that it is being unloaded.
            let _ = kernel.wait_for_modules(Wait::Limited, |list| !is_leaving(list, name));
        }
        Ok(())
    }
}

impl Drop for Opener {
    fn drop(&mut self) {
        let mut table = self.runtime.marks.table.lock();
        table.writers -= usize::from(self.writes);
        table.claims.end(self.id);
    }
}
