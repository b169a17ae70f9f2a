// SPDX-License-Identifier: GPL-2.0

//! The gates of docs/security.md, and what to say when one is shut. All run in the caller's task.

use crate::base::prelude::*;
use crate::kernel::module::Admitted;
use crate::kernel::sys::task::Syscall;
use crate::kernel::{sys::task, Kernel};
use crate::link::object::{Force, Name};
use crate::link::signature::{Signer, MARKER};
use core::fmt::Display;
use kernel::prelude::{Error, ENOMEM};

/// Whether the current task has the capability.
pub(crate) fn capability() -> Result {
    ensure!(
        task::may_load_modules(),
        NOT_CAPABLE,
        "the process lacks CAP_SYS_MODULE in the initial user namespace"
    );
    Ok(())
}

/// Whether `call` would get as far as looking at the file, for the current task.
pub(crate) fn caller(kernel: &Kernel, call: Syscall) -> Result {
    capability()?;
    // It has the filters and credentials of whoever started it, not those of whoever asks now.
    ensure!(
        !task::is_user_worker(),
        BAD_REQUEST,
        "the call comes from a worker of io_uring's, and not from the process itself"
    );
    ensure!(
        task::seccomp_allows(call),
        SECCOMP,
        "the process has a seccomp filter that does not plainly allow {}",
        match call {
            Syscall::InitModule => "init_module",
            Syscall::FinitModule => "finit_module",
        }
    );
    modules_enabled(kernel)
}

/// [`caller`] for a task that is exiting. That has dropped its filters, which each write has met.
pub(crate) fn exiting_caller(kernel: &Kernel) -> Result {
    capability()?;
    modules_enabled(kernel)
}

pub(super) fn modules_enabled(kernel: &Kernel) -> Result {
    ensure!(
        !kernel.modules_are_disabled(),
        MODULES_DISABLED,
        "kernel.modules_disabled is set"
    );
    Ok(())
}

/// Whether the security modules let a module come from a stream.
pub(crate) fn stream(kernel: &Kernel) -> Result {
    kernel.permit_stream().map_err(stream_refused)
}

/// Whether the security modules accept this `image` from a stream.
pub(crate) fn streamed(kernel: &Kernel, image: &[u8]) -> Result {
    stream(kernel)?;
    kernel.permit_streamed(image).map_err(stream_refused)
}

fn stream_refused(error: Error) -> Fault {
    fault!(
        POLICY_REFUSES_STREAM,
        "a security module refuses a module that does not come as a file"
    )
    .with_errno(error)
}

/// The kernel's check of the signature, with `sig_enforce` and lockdown.
pub(super) fn signature<'a>(
    kernel: &Kernel,
    image: &'a [u8],
    force: Force,
) -> Result<Admitted<'a>> {
    let verdict = kernel.check_signature(image, force);
    verdict.map_err(|error| explain(kernel, image, force, error).with_errno(error))
}

/// Why the check of the signature gave `error`.
fn explain(kernel: &Kernel, image: &[u8], force: Force, error: Error) -> Fault {
    let gate = kernel.enforcement();
    if error == ENOMEM {
        return Fault::out_of_memory();
    }
    if force.vermagic || force.versions {
        return fault!(FORCE_REFUSED, "{gate} refuses a forced load");
    }
    let Some(signed) = image.strip_suffix(MARKER) else {
        return gate.unsigned();
    };
    let signer = written(|f| match Signer::of(image) {
        Some(signer) => signer.fmt(f),
        None => f.write_str("no signer can be read from it"),
    });
    match kernel.diagnose_signature(signed).map_err(Errno::from) {
        Err(Errno::ENOKEY) => fault!(
            UNTRUSTED_KEY,
            "{gate} requires a trusted key, and the kernel does not trust this one: {signer}"
        ),
        Err(Errno::ENOPKG) => fault!(
            UNTRUSTED_KEY,
            "{gate} requires a signature, and the kernel lacks this one's algorithm: {signer}"
        ),
        _ => fault!(
            BAD_SIGNATURE,
            "the signature is damaged or does not match the contents: {signer}"
        ),
    }
}

/// Whether `module_blacklist=` lets the module `name` load.
pub(super) fn blacklist(kernel: &Kernel, name: Name) -> Result {
    let mut list = kernel.module_blacklist().split(|&byte| byte == b',');
    let is_listed = list.any(|listed| listed == name.as_bytes());
    ensure!(!is_listed, BLACKLISTED, "module_blacklist= lists {name}");
    Ok(())
}
