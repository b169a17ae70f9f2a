// SPDX-License-Identifier: GPL-2.0

//! Splitting a stream, the containers of compressed files, and signatures.

use crate::accepted;
use rsloader_link::signature::{self, MARKER, Signer};
use rsloader_link::unpack::xz::{Check, Stream};
use rsloader_link::unpack::{self, Format, crc64, gzip, zstd};
use rsloader_link_tests::fixture::{bare, kernel, ko, make};
use rsloader_link_tests::mutate::{Mutator, Scope};
use rsloader_link_tests::properties;

fn xz(options: &str, data: &[u8]) -> Vec<u8> {
    make(&format!("xz -0 {options} <in >out"), &[("in", data)])
}

/// `file` with a signature as `sign-file` makes it.
fn signed(file: &[u8], options: &str) -> Vec<u8> {
    let command = format!(
        "openssl req -new -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
         -subj /O=Other/CN=Tester -set_serial 0x80ab -addext subjectKeyIdentifier=0102 \
         -keyout key -out key 2>log && openssl cms -sign -binary -noattr -nocerts -outform DER \
         -signer key {options} -in in -out out"
    );
    let message = make(&command, &[("in", file)]);
    let len = u32::try_from(message.len()).unwrap().to_be_bytes();
    [file, &message, &[0, 0, 2, 0, 0, 0, 0, 0], &len, MARKER].concat()
}

#[test]
fn xz_blocks_have_their_sizes_and_checks() {
    let data = ko(&[]);
    for (name, check) in [
        ("none", Check::None),
        ("crc32", Check::Crc32),
        ("crc64", Check::Crc64),
        ("sha256", Check::Sha256),
    ] {
        for threads in [1, 2] {
            let packed = xz(
                &format!("-T{threads} --check={name} --block-size=4096"),
                &data,
            );
            let stream = Stream::parse(&packed, crc32fast::hash).unwrap();
            assert_eq!(
                (stream.check, stream.size, stream.rest),
                (check, data.len(), &[][..])
            );
            assert_eq!(stream.blocks.len(), data.len().div_ceil(4096));
            for (block, data) in stream.blocks.iter().zip(data.chunks(4096)) {
                assert_eq!(block.size, data.len());
                match check {
                    Check::Crc32 => assert_eq!(block.check, crc32fast::hash(data).to_le_bytes()),
                    Check::Crc64 => assert_eq!(block.check, crc64(0, data).to_le_bytes()),
                    _ => {}
                }
            }
        }
    }
}

#[test]
fn xz_takes_a_branch_filter_and_padding_and_no_other_filter() {
    let packed = [
        xz("--x86 --lzma2=preset=0", b"data"),
        vec![0; 8],
        b"next".to_vec(),
    ]
    .concat();
    let stream = Stream::parse(&packed, crc32fast::hash).unwrap();
    assert_eq!(
        (stream.blocks[0].branch_filter, stream.rest),
        (Some(4), &b"next"[..])
    );
    assert!(Stream::parse(&xz("--delta --lzma2=preset=0", b"data"), crc32fast::hash).is_err());
}

#[test]
fn damage_to_an_xz_container_is_noticed() {
    let packed = xz("--check=none", b"data");
    let data = Stream::parse(&packed, crc32fast::hash).unwrap().blocks[0].data;
    for at in 0..packed.len() {
        assert!(
            Stream::parse(&packed[..at], crc32fast::hash).is_err(),
            "{at}"
        );
        let mut damaged = packed.clone();
        damaged[at] ^= 0x10;
        let is_data = data.as_ptr_range().contains(&(&raw const packed[at]));
        assert!(
            is_data || Stream::parse(&damaged, crc32fast::hash).is_err(),
            "{at}"
        );
    }
}

#[test]
fn crc64_can_be_continued_anywhere() {
    for at in 0..=9 {
        let (first, second) = b"123456789".split_at(at);
        assert_eq!(crc64(crc64(0, first), second), 0x995d_c9bb_df19_39fa);
    }
}

#[test]
fn gzip_headers_and_trailers_frame_the_data() {
    let [named, unnamed] =
        ["-N", "-n"].map(|o| make(&format!("gzip {o} -c in >out"), &[("in", b"data")]));
    assert_eq!(gzip::after_header(&named).unwrap(), &unnamed[10..]);
    assert!(gzip::after_header(&named[..12]).is_err());
    for reserved in [1 << 5, 1 << 6, 1 << 7] {
        let mut flagged = unnamed.clone();
        flagged[3] |= reserved;
        let fault = gzip::after_header(&flagged).unwrap_err().to_string();
        assert!(fault.contains("reserved flag"), "{fault}");
    }
    let (trailer, crc) = (&named[named.len() - 8..], crc32fast::hash(b"data"));
    assert_eq!(gzip::after_trailer(trailer, crc, 4).unwrap(), b"");
    assert!(gzip::after_trailer(trailer, crc, 5).is_err());
    assert!(gzip::after_trailer(trailer, !crc, 4).is_err());
}

#[test]
fn a_signature_names_its_signer() {
    let file = ko(&[]);
    let by_serial = signed(&file, "");
    assert_eq!(signature::split(&by_serial).unwrap().0, file);
    assert_eq!(
        Signer::of(&by_serial).unwrap().to_string(),
        "signer \"Tester\", key id 80:AB"
    );
    assert_eq!(
        Signer::of(&signed(&file, "-keyid")).unwrap().to_string(),
        "key id 01:02"
    );
    assert!(signature::split(&file).is_none());
}

#[test]
fn objects_in_a_stream_keep_their_signatures() {
    let (once, next) = (signed(&ko(&[]), ""), bare(&[]));
    for first in [ko(&[]), signed(&once, ""), once.clone()] {
        let stream = [&first[..], &next].concat();
        assert!(unpack::split_object(&stream) == (&first[..], &next[..]));
        let stream = [&first[..], b"junk"].concat();
        assert!(unpack::split_object(&stream) == (&stream[..], &[][..]));
    }
    // The kernel takes off only the last signature.
    accepted(&kernel(), &once);
}

#[test]
fn a_signature_after_compressed_data_is_explained() {
    let file = signed(&xz("", b"data"), "");
    let rest = Stream::parse(&file, crc32fast::hash).unwrap().rest;
    let fault = unpack::check_after_packed(rest, true).unwrap_err();
    assert_eq!(fault.code().name, "signed-after-compressing");
    assert!(unpack::check_after_packed(b"\x7fELF", true).is_ok());
    assert!(unpack::check_after_packed(b"\x7fELF", false).is_err());
}

#[test]
fn a_params_line_may_come_from_any_editor() {
    for line in ["params: a=1 b\n", "\u{feff}params:a=1 b \r\n\r\n"] {
        let stream = [line.as_bytes(), b"\x7fELF"].concat();
        assert_eq!(Format::of(&stream), Some(Format::Params));
        assert_eq!(
            unpack::split_params(&stream).unwrap(),
            (&b"a=1 b"[..], &b"\x7fELF"[..])
        );
    }
    for stream in [
        "params: a",
        "params: a\n",
        "params: a\0\n\x7fELF",
        "params: a\nparams: b\n",
    ] {
        assert!(
            unpack::split_params(stream.as_bytes()).is_err(),
            "{stream:?}"
        );
    }
}

#[test]
fn splitting_a_damaged_stream_ends() {
    let stream = [
        b"params: a\n".to_vec(),
        xz("", b"data"),
        signed(&ko(&[]), ""),
        bare(&[]),
    ]
    .concat();
    assert_eq!(properties::split(&stream, crc32fast::hash), 4);
    let (mutator, mut rng) = (
        Mutator::new(&stream, Scope::Anything),
        fastrand::Rng::with_seed(1),
    );
    for _ in 0..2000 {
        let mut copy = stream.clone();
        mutator.mutate(&mut copy, &mut rng);
        assert!(properties::split(&copy, crc32fast::hash) <= 4);
    }
}

#[test]
fn a_zstd_window_shrinks_to_what_the_blocks_can_fill() {
    // Frames of blocks that each repeat one byte, with windows of 2 to the 10 + (byte >> 3).
    let window_after = |flags: u8, window: u8, blocks: &[&[u8]]| {
        let frame = [
            &[0x28, 0xb5, 0x2f, 0xfd, flags, window],
            &blocks.concat()[..],
        ]
        .concat();
        zstd::Beginning::of(&frame).bytes()[5]
    };
    let (block, last): (&[u8], &[u8]) = (&[0x52, 0, 0, b'x'], &[0x53, 0, 0, b'x']);
    assert_eq!(window_after(0, 17 << 3, &[last]), 7 << 3);
    assert_eq!(window_after(0, 17 << 3, &[block, block, last]), 9 << 3);
    assert_eq!(window_after(0, 1 << 3, &[last]), 1 << 3);
    // A frame that is cut short, and one whose sixth byte is no window, stay as they are.
    assert_eq!(window_after(0, 17 << 3, &[block]), 17 << 3);
    assert_eq!(window_after(1 << 5, 17 << 3, &[last]), 17 << 3);
}
