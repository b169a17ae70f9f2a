// SPDX-License-Identifier: GPL-2.0

//! The xz container, as "The .xz File Format" specifies it.
//!
//! Reading it here, and leaving only LZMA2 to the kernel, gives the unpacked size before any work
//! is done, blocks that can be unpacked side by side, and the checks that the kernel lacks.

use crate::base::prelude::*;

/// What a stream begins with.
pub const MAGIC: &[u8] = b"\xfd7zXZ\0";
const FOOTER_MAGIC: &[u8] = b"YZ";
const LZMA2: u64 = 0x21;
/// As many as the largest image has at xz's smallest sensible block size, 32 KiB.
pub const MAX_BLOCKS: usize = 1 << 16;

/// The CRC-32 of some bytes, as gzip and xz define it.
pub type Crc32 = fn(&[u8]) -> u32;

/// How a stream guards the unpacked data of its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// Not at all.
    None,
    /// With a CRC-32.
    Crc32,
    /// With a CRC-64.
    Crc64,
    /// With SHA-256.
    Sha256,
}

/// A part of a stream that can be unpacked alone.
pub struct Block<'a> {
    /// Its LZMA2 chunks, with the marker that ends them.
    pub data: &'a [u8],
    /// LZMA2's property byte, which gives the size of the dictionary.
    pub dictionary: u8,
    /// The id of the branch filter that comes before LZMA2, if there is one.
    pub branch_filter: Option<u8>,
    /// The size of its unpacked data.
    pub size: usize,
    /// The value of the stream's [`Check`] for that data.
    pub check: &'a [u8],
    /// Its size in the file, as the index counts it.
    unpadded_size: usize,
}

/// An xz stream whose headers, index and footer agree with each other.
pub struct Stream<'a> {
    /// Its blocks.
    pub blocks: Buffer<Block<'a>>,
    /// Its check.
    pub check: Check,
    /// The size of all its unpacked data, which is at most [`MAX_IMAGE`].
    pub size: usize,
    /// What follows it and its padding.
    pub rest: &'a [u8],
}

impl<'a> Stream<'a> {
    /// Reads the stream that `bytes` begin with.
    pub fn parse(bytes: &'a [u8], crc32: Crc32) -> Result<Self> {
        let mut reader = Reader(bytes.strip_prefix(MAGIC).unwrap_or_default());
        let flags = reader.guarded(2, crc32).ok_or_else(|| damaged("header"))?;
        let (check, check_size) = match flags {
            [0, 0] => (Check::None, 0),
            [0, 1] => (Check::Crc32, 4),
            [0, 4] => (Check::Crc64, 8),
            [0, 10] => (Check::Sha256, 32),
            _ => {
                return Err(fault!(
                    BAD_COMPRESSION,
                    "the xz stream has an unknown check"
                ))
            }
        };
        let (mut blocks, mut size) = (Buffer::new(), 0);
        while reader.0.first() != Some(&0) {
            let block = reader.block(check_size, crc32)?;
            size += block.size;
            ensure!(
                size <= MAX_IMAGE && blocks.len() < MAX_BLOCKS,
                TOO_LARGE,
                "the xz stream unpacks to more than the limit of {MAX_IMAGE} bytes, or has more \
                 than {MAX_BLOCKS} blocks"
            );
            blocks.push(block)?;
        }
        let index_size = reader
            .index(&blocks, crc32)
            .ok_or_else(|| damaged("index"))?;
        reader
            .footer(index_size, flags, crc32)
            .ok_or_else(|| damaged("footer"))?;
        while let Some(rest) = reader.0.strip_prefix(&[0; 4]) {
            reader.0 = rest;
        }
        Ok(Self {
            blocks,
            check,
            size,
            rest: reader.0,
        })
    }
}

fn damaged(part: &str) -> Fault {
    fault!(BAD_COMPRESSION, "the xz {part} is damaged or cut short")
}

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(len)?;
        self.0 = rest;
        Some(taken)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn byte(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    /// A number in groups of seven bits.
    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn expect(&mut self, bytes: &[u8]) -> Option<()> {
        (self.take(bytes.len())? == bytes).then_some(())
    }

    fn expect_number(&mut self, number: usize) -> Option<()> {
        (self.number()? == number as u64).then_some(())
    }

    /// `len` bytes that are followed by their CRC.
    fn guarded(&mut self, len: usize, crc32: Crc32) -> Option<&'a [u8]> {
        let bytes = self.take(len)?;
        self.expect(&crc32(bytes).to_le_bytes())?;
        Some(bytes)
    }

    /// What was read since `start`.
    fn since(&self, start: Self) -> Option<&'a [u8]> {
        start.0.get(..start.0.len() - self.0.len())
    }

    /// The zeroes that round up to four what was read since `start`.
    fn padding(&mut self, start: Self) -> Option<()> {
        let len = self.since(start)?.len();
        self.expect([0; 3].get(..len.next_multiple_of(4) - len)?)
    }

    fn block(&mut self, check_size: usize, crc32: Crc32) -> Result<Block<'a>> {
        let start = *self;
        let header_size = self.0.first().map(|&words| usize::from(words) * 4);
        let header = header_size.and_then(|size| self.guarded(size, crc32));
        let header = header.and_then(|bytes| BlockHeader::parse(Reader(bytes)));
        let header = header.ok_or_else(|| {
            fault!(
                BAD_COMPRESSION,
                "an xz block has a damaged header, or filters other than LZMA2 and a branch filter"
            )
        })?;
        let mut body = || {
            let (data, size) = self.chunks()?;
            let unpadded_size = self.since(start)?.len() + check_size;
            self.padding(start)?;
            let is_as_stated = header.packed_size.is_none_or(|n| n == data.len() as u64)
                && header.size.is_none_or(|n| n == size as u64);
            is_as_stated.then_some(Block {
                data,
                dictionary: header.dictionary,
                branch_filter: header.branch_filter,
                size,
                check: self.take(check_size)?,
                unpadded_size,
            })
        };
        body().ok_or_else(|| damaged("data"))
    }

    /// The LZMA2 chunks of a block, and the unpacked size that their headers add up to.
    fn chunks(&mut self) -> Option<(&'a [u8], usize)> {
        let (start, mut size) = (*self, 0);
        let length = |reader: &mut Self| Some(usize::from(u16::from_be_bytes(reader.array()?)) + 1);
        loop {
            let stored = match self.byte()? {
                0 => return Some((self.since(start)?, size)),
                1 | 2 => length(self).inspect(|plain| size += plain)?,
                control @ 0x80.. => {
                    size += (usize::from(control & 0x1f) << 16) + length(self)?;
                    length(self)? + usize::from(control >= 0xc0)
                }
                _ => return None,
            };
            self.take(stored)?;
        }
    }

    /// Checks that the index lists `blocks`, and returns its size.
    fn index(&mut self, blocks: &[Block<'_>], crc32: Crc32) -> Option<usize> {
        let start = *self;
        self.expect(&[0])?;
        self.expect_number(blocks.len())?;
        for block in blocks {
            self.expect_number(block.unpadded_size)?;
            self.expect_number(block.size)?;
        }
        self.padding(start)?;
        self.expect(&crc32(self.since(start)?).to_le_bytes())?;
        Some(self.since(start)?.len())
    }

    fn footer(&mut self, index_size: usize, flags: &[u8], crc32: Crc32) -> Option<()> {
        let crc = u32::from_le_bytes(self.array()?);
        let start = *self;
        self.expect(&u32::try_from(index_size / 4 - 1).ok()?.to_le_bytes())?;
        self.expect(flags)?;
        (crc32(self.since(start)?) == crc).then_some(())?;
        self.expect(FOOTER_MAGIC)
    }
}

struct BlockHeader {
    packed_size: Option<u64>,
    size: Option<u64>,
    branch_filter: Option<u8>,
    dictionary: u8,
}

impl BlockHeader {
    fn parse(mut reader: Reader<'_>) -> Option<Self> {
        const PACKED_SIZE: u8 = 0x40;
        const SIZE: u8 = 0x80;
        let [_, flags] = reader.array()?;
        let mut stated = |flag: u8| match flags & flag {
            0 => Some(None),
            _ => reader.number().map(Some),
        };
        let (packed_size, size) = (stated(PACKED_SIZE)?, stated(SIZE)?);
        let branch_filter = match flags & !(PACKED_SIZE | SIZE) {
            0 => None,
            1 => Some(reader.byte().filter(|_| reader.byte() == Some(0))?),
            _ => return None,
        };
        (reader.number()? == LZMA2 && reader.byte()? == 1).then_some(())?;
        let dictionary = reader.byte()?;
        reader.0.iter().all(|&byte| byte == 0).then_some(Self {
            packed_size,
            size,
            branch_filter,
            dictionary,
        })
    }
}
