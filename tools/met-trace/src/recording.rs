// SPDX-License-Identifier: GPL-2.0

//! A recording's bytes, in a form that can be read more than once.

use anyhow::{bail, ensure, Context, Result};
use flate2::bufread::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    os::{fd::AsFd, unix::fs::FileExt},
    path::Path,
};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// An empty zstd block that ends its frame, followed by a placeholder for the frame's checksum.
const ZSTD_LAST_BLOCK: &[u8] = &[1, 0, 0, 0, 0, 0, 0];

/// Reading a file of at least this size shows a progress bar.
const MIN_PROGRESS_BYTES: u64 = 20 << 20;

/// An open recording. Input that is compressed or comes from a pipe is kept in a temporary file.
pub struct Recording {
    /// Its path, or `standard input`, for messages.
    pub name: String,
    pub(crate) file: File,
    /// Whether it was compressed, and the compressed data ends early.
    pub(crate) is_truncated: bool,
}

/// Reads a file from its start, independently of other readers of that file.
struct PositionalReader<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for PositionalReader<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(bytes, self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}

impl Recording {
    /// Opens `path`, or standard input if it is `-`. The data can be compressed with gzip or zstd.
    pub fn open(path: &Path) -> Result<Self> {
        let (name, file) = match path.to_str() {
            Some("-") => (
                "standard input".into(),
                io::stdin().as_fd().try_clone_to_owned().map(File::from),
            ),
            _ => (path.display().to_string(), File::open(path)),
        };
        let result = file.map_err(Into::into).and_then(make_seekable);
        let (file, is_truncated) = result.with_context(|| name.clone())?;
        Ok(Self {
            name,
            file,
            is_truncated,
        })
    }

    pub(crate) fn starts_with(&self, magic: &[u8]) -> bool {
        let mut start = vec![0; magic.len()];
        self.file.read_exact_at(&mut start, 0).is_ok() && start == magic
    }

    /// Returns a reader of the whole recording, which shows a progress bar if that is large.
    pub(crate) fn open_with_progress(&self) -> Result<impl Read + '_> {
        let progress = match self.file.metadata()?.len() {
            size @ MIN_PROGRESS_BYTES.. => ProgressBar::new(size).with_style(
                ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")?,
            ),
            _ => ProgressBar::hidden(),
        };
        let reader = PositionalReader {
            file: &self.file,
            offset: 0,
        };
        Ok(progress
            .with_finish(ProgressFinish::AndClear)
            .wrap_read(reader))
    }
}

/// Returns a regular file with the uncompressed contents of `file`, and whether the compressed
/// data ends early.
fn make_seekable(mut file: File) -> Result<(File, bool)> {
    // The files of tracefs and procfs are regular and have size 0, and can change between passes.
    let metadata = file.metadata()?;
    let is_regular = metadata.is_file() && metadata.len() > 0;
    let mut magic = Vec::new();
    (&mut file).take(4).read_to_end(&mut magic)?;
    if is_regular && !magic.starts_with(GZIP_MAGIC) && magic != ZSTD_MAGIC {
        return Ok((file, false));
    }

    let mut copy = tempfile::tempfile().context("cannot create a temporary file")?;
    let mut input = BufReader::new(magic.as_slice().chain(file));
    let is_truncated = if magic.starts_with(GZIP_MAGIC) {
        decompress_gzip(input, &mut copy).context("cannot decompress it as gzip")?
    } else if magic == ZSTD_MAGIC {
        decompress_zstd(input, &mut copy).context("cannot decompress it as zstd")?
    } else {
        io::copy(&mut input, &mut copy)?;
        false
    };
    Ok((copy, is_truncated))
}

/// Fails if a truncated input has left `output` empty. Otherwise returns true, for truncated.
fn accept_truncation(output: &File) -> Result<bool> {
    ensure!(
        output.metadata()?.len() > 0,
        "the file is cut off inside its first compressed block"
    );
    Ok(true)
}

/// Decompresses `input` to `output`, and returns whether it is truncated.
fn decompress_gzip(input: impl BufRead, output: &mut File) -> Result<bool> {
    match io::copy(&mut MultiGzDecoder::new(input), output) {
        Ok(_) => Ok(false),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => accept_truncation(output),
        Err(error) => Err(error.into()),
    }
}

/// Returns whether a read past the end of the input caused `error`.
fn is_unexpected_eof(error: &anyhow::Error) -> bool {
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == ErrorKind::UnexpectedEof)
}

/// Decompresses `input` to `output`, and returns whether it is truncated. Concatenated files have
/// one frame each.
fn decompress_zstd(mut input: impl BufRead, output: &mut File) -> Result<bool> {
    const ONE_BLOCK: BlockDecodingStrategy = BlockDecodingStrategy::UptoBlocks(1);
    while !input.fill_buf()?.is_empty() {
        let mut decoder = FrameDecoder::new();
        match decoder.init(&mut input).map_err(anyhow::Error::from) {
            Err(error) if is_unexpected_eof(&error) => return accept_truncation(output),
            result => result?,
        }
        while !decoder.is_finished() {
            if let Err(error) = decoder.decode_blocks(&mut input, ONE_BLOCK) {
                let error = anyhow::Error::from(error);
                if !is_unexpected_eof(&error) {
                    bail!(error);
                }
                // The decoder retains its window of output until the frame ends.
                decoder.decode_blocks(ZSTD_LAST_BLOCK, ONE_BLOCK)?;
                decoder.collect_to_writer(&mut *output)?;
                return accept_truncation(output);
            }
            decoder.collect_to_writer(&mut *output)?;
        }
        let checksum = decoder.get_checksum_from_data();
        ensure!(
            checksum.is_none() || checksum == decoder.get_calculated_checksum(),
            "its checksum is wrong"
        );
    }
    Ok(false)
}
