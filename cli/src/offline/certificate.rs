// SPDX-License-Identifier: GPL-2.0

//! Verifying a module's signature, which OpenSSL does.

use crate::file::ModuleFile;
use crate::output::shown;
use crate::verdict::fault;
use anyhow::{Context, ensure};
use rsloader_link::base::fault::Errno;
use rsloader_link::policy::signature::Enforcement;
use rsloader_link::{Result, signature};
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// The certificate of a key that the kernel is taken to trust, in PEM or DER.
pub struct Certificate(PathBuf);

impl Certificate {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let mut openssl = Command::new("openssl");
        let read = openssl.args(["x509", "-noout", "-in"]).arg(path).output();
        let read = read.context("--cert needs the program openssl")?;
        ensure!(
            read.status.success(),
            "{} is no X.509 certificate that can be read",
            shown(path)
        );
        Ok(Self(path.to_owned()))
    }

    /// Succeeds if this key has signed `file` as it is. A file without a signature passes.
    pub fn verify(&self, file: &ModuleFile, gate: Enforcement) -> Result {
        let (Some((contents, message)), Some(signer)) =
            (signature::split(&file.bytes), file.signer())
        else {
            return Ok(());
        };
        let output = self.run(contents, message);
        let output = output.map_err(|error| fault!(UNREADABLE, "cannot run openssl: {error}"))?;
        if output.status.success() {
            return Ok(());
        }
        if String::from_utf8_lossy(&output.stderr).contains("signer certificate not found") {
            let path = shown(&self.0);
            let fault = fault!(
                UNTRUSTED_KEY,
                "{gate} requires a trusted key, and this is not that of {path}: {signer}"
            );
            return Err(fault.with_errno(gate.errno()));
        }
        let fault = fault!(
            BAD_SIGNATURE,
            "the signature does not match the contents: {signer}"
        );
        Err(fault.with_errno(Errno::EKEYREJECTED))
    }

    /// As in the kernel, the certificate itself is trusted: it needs no issuer, and does not expire.
    fn run(&self, contents: &[u8], message: &[u8]) -> io::Result<Output> {
        let in_memory = |bytes| {
            let mut file = File::from(memfd_create("rsloader", MemfdFlags::CLOEXEC)?);
            file.write_all(bytes).map(|()| file)
        };
        // Its standard output is the only other descriptor that a child can be given.
        Command::new("openssl")
            .args([
                "cms",
                "-verify",
                "-binary",
                "-nointern",
                "-noverify",
                "-inform",
                "DER",
            ])
            .args([
                "-in",
                "/dev/stdin",
                "-content",
                "/dev/stdout",
                "-out",
                "/dev/null",
                "-certfile",
            ])
            .arg(&self.0)
            .stdin(in_memory(message)?)
            .stdout(in_memory(contents)?)
            .output()
    }
}
