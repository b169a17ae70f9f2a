// SPDX-License-Identifier: GPL-2.0

//! The Zstandard frame (RFC 8878), as far as it tells how much memory its decoder needs.

/// The longest header of a frame.
const MAX_HEADER: usize = 18;
const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const SINGLE_SEGMENT: u8 = 1 << 5;
/// The most that a block unpacks to.
const MAX_BLOCK: usize = 128 << 10;
const MIN_WINDOW_LOG: u32 = 10;

/// A copy of the beginning of a frame, whose window is no larger than its data can use.
///
/// A compressor that reads a pipe cannot know how small the file is, and may ask for 128 MiB.
pub struct Beginning {
    bytes: [u8; MAX_HEADER],
    len: usize,
}

impl Beginning {
    /// Only so many bytes can differ from the frame's own.
    pub const CHANGED: usize = MAGIC.len() + 2;

    /// The beginning of the frame that `input` begins with.
    pub fn of(input: &[u8]) -> Self {
        let mut bytes: [u8; MAX_HEADER] =
            core::array::from_fn(|at| input.get(at).copied().unwrap_or(0));
        if let (Some(size), [_, _, _, _, _, window, ..]) = (most_unpacked(input), &mut bytes) {
            // The exponent is in the high bits, so the bytes are ordered as the windows are.
            let exponent = size.next_power_of_two().ilog2() - MIN_WINDOW_LOG;
            *window = u8::try_from(exponent << 3).map_or(*window, |enough| enough.min(*window));
        }
        Self {
            bytes,
            len: input.len().min(MAX_HEADER),
        }
    }

    /// The bytes, which hold the whole header unless the frame is cut short.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.get(..self.len).unwrap_or_default()
    }
}

/// A bound on the size that a frame unpacks to, if it is whole and states a window.
fn most_unpacked(input: &[u8]) -> Option<usize> {
    let (&[flags, _window], rest) = input.strip_prefix(&MAGIC)?.split_first_chunk()?;
    (flags & SINGLE_SEGMENT == 0).then_some(())?;
    let dictionary_id = [0, 1, 2, 4].get(usize::from(flags & 3))?;
    let content_size = [0, 2, 4, 8].get(usize::from(flags >> 6))?;
    let (mut blocks, mut size) = (rest.get(dictionary_id + content_size..)?, 0);
    loop {
        let (&[low, middle, high], rest) = blocks.split_first_chunk()?;
        let header = usize::from(low) | (usize::from(middle) << 8) | (usize::from(high) << 16);
        let (is_last, is_one_byte) = (header & 1 != 0, (header >> 1) & 3 == 1);
        size += MAX_BLOCK;
        if is_last {
            return Some(size);
        }
        blocks = rest.get(if is_one_byte { 1 } else { header >> 3 }..)?;
    }
}
