// SPDX-License-Identifier: GPL-2.0

//! The signature that `sign-file` appends: where it ends, and whose it says that it is.
//!
//! Nothing here verifies anything. It serves to split a stream and to explain the kernel's verdict.

use crate::base::prelude::*;
use crate::link::elf::format::index;
use core::fmt::{self, Display};

/// What a signed file ends with.
pub const MARKER: &[u8] = b"~Module signature appended~\n";

/// The size of `struct module_signature`, which precedes the marker and ends in the PKCS#7's
/// length.
const INFO_SIZE: usize = 12;
/// No signature is longer: one with a post-quantum algorithm and certificates has about 10 KiB.
const MAX_LEN: usize = 1 << 16;

const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const CONTEXT_0: u8 = 0xa0;
const KEY_ID: u8 = 0x80;
const COMMON_NAME: &[u8] = &[0x55, 0x04, 0x03];

/// How many bytes at the start of `rest`, which follows an object, are signatures of it.
///
/// A damaged one counts, so that the kernel's own check gets to judge it.
pub fn appended_len(rest: &[u8]) -> usize {
    let mut len = 0;
    while let Some(next) = rest.get(len..).and_then(next_len) {
        len += next;
    }
    len
}

fn next_len(rest: &[u8]) -> Option<usize> {
    if crate::unpack::Format::of(rest).is_some() {
        return None;
    }
    // Normally the PKCS#7 gives its own length, and no search is needed.
    let stated = element(rest).map(|(.., after)| rest.len() - after.len() + INFO_SIZE);
    let marker = stated
        .filter(|&at| rest.get(at..).is_some_and(|at| at.starts_with(MARKER)))
        .or_else(|| {
            rest.windows(MARKER.len())
                .take(MAX_LEN)
                .position(|at| at == MARKER)
        })?;
    Some(marker + MARKER.len())
}

/// A file without its last signature, and that signature's PKCS#7 message.
pub fn split(file: &[u8]) -> Option<(&[u8], &[u8])> {
    let (rest, info) = file.strip_suffix(MARKER)?.split_last_chunk::<INFO_SIZE>()?;
    let len = index(u32::from_be_bytes(*info.last_chunk()?));
    rest.split_at_checked(rest.len().checked_sub(len)?)
}

/// Who a signature says made it.
#[derive(Clone, Copy, Default)]
pub struct Signer<'a> {
    /// The common name of the certificate's issuer, where the signature names one.
    pub name: Option<&'a [u8]>,
    /// The certificate's serial number or the key's identifier.
    pub key_id: &'a [u8],
}

impl<'a> Signer<'a> {
    /// Reads the first `SignerInfo` of the signature that `file` ends with (RFC 5652).
    pub fn of(file: &'a [u8]) -> Option<Self> {
        let content = child(split(file)?.1, SEQUENCE)?;
        let signed_data = child(child(content, CONTEXT_0)?, SEQUENCE)?;
        let (_, signer_infos) = children(signed_data)
            .filter(|&(tag, _)| tag == SET)
            .nth(1)?;
        match children(child(signer_infos, SEQUENCE)?).nth(1)? {
            (KEY_ID, key_id) => Some(Self { name: None, key_id }),
            (_, issuer_and_serial) => {
                let mut parts = children(issuer_and_serial).map(|(_, part)| part);
                let name = children(parts.next()?).find_map(|(_, set)| common_name(set));
                let serial = parts.next()?;
                // DER pads a number whose top bit is set.
                let key_id = serial.strip_prefix(&[0]).unwrap_or(serial);
                Some(Self { name, key_id })
            }
        }
    }
}

/// `signer "Name", key id 12:AB`, as `modinfo` spells the two.
impl Display for Signer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.name {
            write!(f, "signer \"{}\", ", Escaped(name))?;
        }
        let mut separator = "key id ";
        self.key_id
            .iter()
            .try_for_each(|byte| write!(f, "{}{byte:02X}", core::mem::replace(&mut separator, ":")))
    }
}

fn common_name(set: &[u8]) -> Option<&[u8]> {
    let mut attribute = children(child(set, SEQUENCE)?).map(|(_, part)| part);
    (attribute.next()? == COMMON_NAME).then(|| attribute.next())?
}

fn child(der: &[u8], wanted: u8) -> Option<&[u8]> {
    children(der).find_map(|(tag, contents)| (tag == wanted).then_some(contents))
}

fn children(mut der: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    core::iter::from_fn(move || {
        let (tag, contents, rest) = element(der)?;
        der = rest;
        Some((tag, contents))
    })
}

/// The tag and contents of the DER element that `der` begins with, and what follows it.
fn element(der: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let (&[tag, first], rest) = der.split_first_chunk()?;
    let (len, rest) = match first {
        0..=0x7f => (usize::from(first), rest),
        0x81..=0x83 => {
            let (digits, rest) = rest.split_at_checked(usize::from(first & 0x7f))?;
            let len = digits
                .iter()
                .fold(0, |len, &digit| (len << 8) | usize::from(digit));
            (len, rest)
        }
        _ => return None,
    };
    let (contents, rest) = rest.split_at_checked(len)?;
    Some((tag, contents, rest))
}
