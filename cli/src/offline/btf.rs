// SPDX-License-Identifier: GPL-2.0

//! Finding a kernel's BTF, if need be in its compressed image.

use super::facts;
use super::location::Location;
use crate::output::shown;
use crate::running;
use anyhow::{Context, Result};
use rsloader_link::base::limits::MAX_IMAGE;
use rsloader_link::elf::{Elf, format::MAGIC};
use rsloader_link::types::btf::Btf;
use std::io::Read;
use std::path::Path;

const RUNNING: &str = "/sys/kernel/btf/vmlinux";
/// The magic number and the version of BTF, and flags of 0.
const SIGNATURE: &[u8] = b"\x9f\xeb\x01\x00";
/// A header and the empty string.
const NO_TYPES: &[u8] = b"\x9f\xeb\x01\x00\x18\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\0\0\0\0";

/// The BTF of the kernel at `location`, unless no file that can be read has it.
pub fn find(location: &Location) -> Result<Option<Btf<'static>>> {
    let running = (running::release() == *location.release).then(|| RUNNING.into());
    let files = [location.tree.join("vmlinux")].into_iter().chain(running);
    let readable = files.chain(location.images());
    let mut readable = readable.filter(|path| crate::file::open(path).is_ok());
    readable
        .find_map(|path| read(&path).transpose())
        .transpose()
}

/// The BTF in the file at `path`, which is raw BTF, a vmlinux or a kernel's image.
pub fn read(path: &Path) -> Result<Option<Btf<'static>>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", shown(path)))?;
    extract(bytes).with_context(|| format!("{} is damaged, or is no kernel", shown(path)))
}

/// BTF that describes nothing.
pub fn none() -> Result<Btf<'static>> {
    Btf::parse(NO_TYPES).map_err(facts)
}

fn extract(file: Vec<u8>) -> Result<Option<Btf<'static>>> {
    let packed = payload(&file).context("it is cut short")?;
    let decoder: Box<dyn Read> = match packed {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::GzDecoder::new(packed)),
        [0xfd, b'7', b'z', ..] => Box::new(liblzma::bufread::XzDecoder::new(packed)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            Box::new(zstd::Decoder::with_buffer(packed)?.single_frame())
        }
        // Kbuild appends the size, and this format has no end mark.
        [0x02, 0x21, 0x4c, 0x18, .., _, _, _, _] => Box::new(lz4_flex::frame::FrameDecoder::new(
            &packed[..packed.len() - 4],
        )),
        // bzip2, LZMA or LZO.
        [b'B', b'Z', ..] | [0x5d, 0, ..] | [0x89, b'L', ..] => return Ok(None),
        _ => return search(packed).map(Some),
    };
    let mut image = Vec::new();
    decoder.take(MAX_IMAGE as u64).read_to_end(&mut image)?;
    search(&image).map(Some)
}

/// The kernel inside x86's bzImage or EFI's zboot image, or else all of the `file`.
fn payload(file: &[u8]) -> Option<&[u8]> {
    let has = |at: usize, magic: &[u8]| file.get(at..at + magic.len()) == Some(magic);
    let word = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
    let (start, size) = if has(0x202, b"HdrS") {
        let setup = (usize::from(file[0x1f1]) + 1) * 512;
        (setup + word(0x248)?, word(0x24c)?)
    } else if has(0, b"MZ") && has(4, b"zimg") {
        (word(8)?, word(12)?)
    } else {
        (0, file.len())
    };
    file.get(start..start + size)
}

/// An image that is not ELF has no sections, so its BTF is known by its header alone.
fn search(image: &[u8]) -> Result<Btf<'static>> {
    let bytes = if image.starts_with(&MAGIC) {
        let elf = Elf::parse(image).map_err(facts)?;
        elf.find(b".BTF").map(|section| section.data)
    } else {
        let mut candidates = memchr::memmem::find_iter(image, SIGNATURE).map(|at| &image[at..]);
        candidates.find(|bytes| Btf::parse(bytes).is_ok_and(|btf| btf.size_of("module").is_some()))
    };
    // It is read once in the life of the process.
    Btf::parse(bytes.context("it holds no BTF")?.to_vec().leak()).map_err(facts)
}
