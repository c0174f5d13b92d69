// SPDX-License-Identifier: GPL-2.0

//! Random changes to a recording, most of which leave it parsable.

use fastrand::Rng;
use met_trace::binary::MAGIC;
use std::io::Write;

/// The bytes before a frame's contents: its checksum, length, kind and time.
const FRAME_HEADER_SIZE: usize = 17;

const BOUNDARY_NUMBERS: [&str; 12] = [
    "0",
    "1",
    "2",
    "8191",
    "8192",
    "600000000",
    "4294967295",
    "18446744073",
    "9223372036854775807",
    "9999999999999999999",
    "18446744073709551615",
    "ffffffffffffffff",
];

/// Deletes, duplicates or swaps some of `items`.
fn reorder_items<T: Clone>(items: &mut Vec<T>, random: &mut Rng) {
    let (index, other_index) = (random.usize(..items.len()), random.usize(..items.len()));
    match random.u8(..4) {
        0 if items.len() > 1 => _ = items.remove(index),
        1 => items.swap(index, other_index),
        2 => items.extend_from_within(index..),
        _ => items.insert(other_index, items[index].clone()),
    }
}

/// Replaces one run of digits in `bytes` with a boundary value.
fn replace_number(bytes: &mut Vec<u8>, random: &mut Rng) {
    let is_start = |&index: &usize| {
        bytes[index].is_ascii_digit() && (index == 0 || !bytes[index - 1].is_ascii_digit())
    };
    if let Some(start) = random.choice(Vec::from_iter((0..bytes.len()).filter(is_start))) {
        let length = bytes[start..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let number = BOUNDARY_NUMBERS[random.usize(..BOUNDARY_NUMBERS.len())];
        bytes.splice(start..start + length, number.bytes());
    }
}

fn mutate_bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    if bytes.is_empty() {
        return;
    }
    let index = random.usize(..bytes.len());
    let end = bytes.len().min(index + random.usize(1..10));
    match random.u8(..8) {
        0 => bytes[index] = random.u8(..),
        1 => bytes[index] ^= 1 << random.u8(..8),
        2 => bytes[index..end].fill([0, 0xff][random.usize(..2)]),
        3 => _ = bytes.drain(index..end),
        4 => bytes.insert(index, *random.choice(b" :,=|-[]()/#\n").unwrap()),
        _ => replace_number(bytes, random),
    }
}

fn mutate_text(input: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut lines: Vec<_> = input
        .split_inclusive(|&byte| byte == b'\n')
        .map(Vec::from)
        .collect();
    for _ in 0..random.usize(1..8) {
        let index = random.usize(..lines.len());
        match random.u8(..3) {
            0 => reorder_items(&mut lines, random),
            _ => mutate_bytes(&mut lines[index], random),
        }
    }
    lines.concat()
}

/// Mutates the frames in `input`, and gives each a correct length and checksum.
fn mutate_frames(mut input: &[u8], random: &mut Rng) -> Vec<u8> {
    // Each frame's kind and time, and its contents.
    let mut frames = Vec::new();
    while let Some((header, rest)) = input.split_first_chunk::<FRAME_HEADER_SIZE>() {
        let length = u32::from_le_bytes(header[4..8].try_into().unwrap());
        let (contents, rest) = rest.split_at(length as usize);
        frames.push((header[8..].to_vec(), contents.to_vec()));
        input = rest;
    }
    for _ in 0..random.usize(1..4) {
        let index = random.usize(..frames.len());
        let (header, contents) = &mut frames[index];
        match random.u8(..8) {
            0 => reorder_items(&mut frames, random),
            1 => header[random.usize(..9)] = random.u8(..),
            2 | 3 => mutate_bytes(contents, random),
            // A change that keeps the length leaves the later records of a block readable.
            _ if !contents.is_empty() => {
                let index = random.usize(..contents.len());
                contents[index] = [0, 1, 0x7f, 0xff, random.u8(..)][random.usize(..5)];
            }
            _ => {}
        }
    }
    let mut output = MAGIC.to_vec();
    for (header, contents) in frames {
        let frame = [
            &(contents.len() as u32).to_le_bytes()[..],
            &header,
            &contents,
        ]
        .concat();
        output.extend(crc32fast::hash(&frame).to_le_bytes());
        output.extend(frame);
    }
    output
}

/// Returns a mutation of the valid recording `input`. Some are also compressed or truncated.
pub fn mutate_recording(input: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut output = match input.strip_prefix(MAGIC) {
        Some(frames) => mutate_frames(frames, random),
        None => mutate_text(input, random),
    };
    match random.u8(..32) {
        0 => {
            let mut encoder =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(&output).unwrap();
            output = encoder.finish().unwrap();
        }
        1 => {
            output = ruzstd::encoding::compress_to_vec(
                &output[..],
                ruzstd::encoding::CompressionLevel::Fastest,
            )
        }
        2..6 => {}
        _ => return output,
    }
    match random.bool() {
        true => output.truncate(random.usize(..=output.len())),
        false => mutate_bytes(&mut output, random),
    }
    output
}
