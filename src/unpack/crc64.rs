// SPDX-License-Identifier: GPL-2.0

//! The CRC-64 of ECMA-182 in its reflected form: xz's default check, which the kernel lacks.

const POLYNOMIAL: u64 = 0xc96c_5795_d787_0f42;

/// `TABLES[n][byte]` is the remainder of `byte` followed by `n` zero bytes.
#[expect(clippy::indexing_slicing, reason = "evaluated when compiling")]
static TABLES: [[u64; 256]; 8] = {
    let mut tables = [[0; 256]; 8];
    let mut byte = 0;
    while byte < 256 {
        let mut remainder = byte as u64;
        let mut bit = 0;
        while bit < 64 {
            remainder = (remainder >> 1) ^ (POLYNOMIAL * (remainder & 1));
            bit += 1;
            tables[(bit - 1) / 8][byte] = remainder;
        }
        byte += 1;
    }
    tables
};

#[inline]
fn lookup(table: &[u64; 256], byte: u8) -> u64 {
    table.get(usize::from(byte)).copied().unwrap_or_default()
}

/// Continues `crc`, which starts as 0, over `bytes`.
pub fn crc64(crc: u64, mut bytes: &[u8]) -> u64 {
    let mut crc = !crc;
    while let Some((word, rest)) = bytes.split_first_chunk() {
        let mixed = (crc ^ u64::from_le_bytes(*word)).to_be_bytes();
        let parts = TABLES.iter().zip(mixed);
        crc = parts.fold(0, |crc, (table, byte)| crc ^ lookup(table, byte));
        bytes = rest;
    }
    let [table, ..] = &TABLES;
    !bytes.iter().fold(crc, |crc, &byte| {
        (crc >> 8) ^ lookup(table, crc as u8 ^ byte)
    })
}
