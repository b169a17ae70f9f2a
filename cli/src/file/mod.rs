// SPDX-License-Identifier: GPL-2.0

//! A module's file, and what it says without being linked.

pub mod mistakes;
mod stamp;
mod tables;
mod unpack;

pub use stamp::Stamp;
pub use tables::{FileExport, FileParam, Tables};

use crate::output::escaped;
use crate::verdict::{Times, fault, strerror};
use rsloader_link::base::fault::Errno;
use rsloader_link::base::limits::MAX_IMAGE;
use rsloader_link::{Fault, Result, signature};
use rustix::fs::OFlags;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// What kmod takes for a module.
pub const KO_SUFFIXES: [&str; 4] = [".ko", ".ko.xz", ".ko.zst", ".ko.gz"];
const OBJECT_SUFFIXES: [&str; 8] = [
    ".o", ".o.xz", ".o.zst", ".o.gz", ".so", ".so.xz", ".so.zst", ".so.gz",
];

/// The unpacked bytes of a file.
pub struct ModuleFile {
    pub path: PathBuf,
    /// With the signature, if there is one.
    pub bytes: Vec<u8>,
}

impl ModuleFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_timed(path, &mut Times::default())
    }

    pub fn read_timed(path: &Path, times: &mut Times) -> Result<Self> {
        let bytes = times.measure("read", || read_all(open(path)?))?;
        Ok(Self {
            path: path.to_owned(),
            bytes: times.measure("unpack", || unpack::unpack(bytes))?,
        })
    }

    /// The name of the module at `path`, or the file's own if it is no module.
    pub fn name_at(path: &Path) -> String {
        let name = with_tables(path, |file| file.name());
        name.ok().flatten().unwrap_or_else(|| name_by_path(path))
    }

    /// The bytes that the kernel links: those that the last signature covers.
    pub fn unsigned(&self) -> &[u8] {
        signature::split(&self.bytes).map_or(&self.bytes, |(signed, _)| signed)
    }

    pub fn is_signed(&self) -> bool {
        self.bytes.ends_with(signature::MARKER)
    }

    /// Who its signature says made it.
    pub fn signer(&self) -> Option<String> {
        signature::Signer::of(&self.bytes).map(|signer| signer.to_string())
    }

    pub fn tables(&self) -> Result<Tables<'_>> {
        Tables::parse(self.unsigned())
    }
}

/// What `work` makes of the tables of the module at `path`.
pub fn with_tables<T>(path: &Path, work: impl FnOnce(&Tables<'_>) -> T) -> Result<T> {
    Ok(work(&ModuleFile::read(path)?.tables()?))
}

/// Opens a file for reading. Opening a FIFO does not wait for a writer.
pub fn open(path: &Path) -> Result<File> {
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY;
    let mut options = File::options();
    let file = options
        .read(true)
        .custom_flags(flags.bits() as i32)
        .open(path);
    file.map_err(|error| unreadable(&error))
}

fn read_all(mut file: File) -> Result<Vec<u8>> {
    let metadata = file.metadata().map_err(|error| unreadable(&error))?;
    match metadata.len() {
        _ if !metadata.is_file() => return Err(fault!(UNREADABLE, "it is not a regular file")),
        0 => return Err(fault!(UNREADABLE, "the file is empty")),
        size if size > MAX_IMAGE as u64 => {
            return Err(fault!(
                TOO_LARGE,
                "the file has {size} bytes; the limit is {MAX_IMAGE}"
            ));
        }
        _ => {}
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)
        .map_err(|error| unreadable(&error))?;
    Ok(bytes)
}

fn unreadable(error: &io::Error) -> Fault {
    let errno = error.raw_os_error().unwrap_or(Errno::ENOMEM.0);
    fault!(UNREADABLE, "cannot read the file: {}", strerror(errno)).with_errno(Errno(errno))
}

fn ends_with_any(path: &Path, suffixes: &[&str]) -> bool {
    let path = path.as_os_str().as_bytes();
    suffixes.iter().any(|end| path.ends_with(end.as_bytes()))
}

/// Whether `path` is named like a `.ko`, compressed or not.
pub fn is_ko(path: &Path) -> bool {
    ends_with_any(path, &KO_SUFFIXES)
}

/// Whether `path` is named like a `.ko`, a `.o` or a `.so`.
pub fn is_ko_or_object(path: &Path) -> bool {
    is_ko(path) || ends_with_any(path, &OBJECT_SUFFIXES)
}

/// Whether `word` means a file. An alias may have a slash too, as `devname:net/tun` does.
pub fn is_path(word: &OsStr) -> bool {
    let path = Path::new(word);
    let has_folder = word.as_bytes().contains(&b'/');
    is_ko_or_object(path) || has_folder && (path.exists() || !word.as_bytes().contains(&b':'))
}

/// The name that kmod knows the file at `path` by.
pub fn name_by_path(path: &Path) -> String {
    let base = path.file_name().unwrap_or_default().as_bytes();
    normal_name(base.split(|&byte| byte == b'.').next().unwrap_or(base))
}

/// A module's name as the kernel spells it, and safe to print.
pub fn normal_name(name: &[u8]) -> String {
    escaped(name).replace('-', "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_files_from_names_and_aliases() {
        for word in [
            "a.ko", "a.o", "a.so", "a.ko.zst", "./a", "/no/such", "out/a",
        ] {
            assert!(is_path(word.as_ref()), "{word}");
        }
        for word in ["vfat", "fs-vfat", "devname:net/tun", "9p"] {
            assert!(!is_path(word.as_ref()), "{word}");
        }
    }
}
