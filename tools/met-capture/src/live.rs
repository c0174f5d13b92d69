// SPDX-License-Identifier: GPL-2.0

//! Counting without a file.

use crate::{
    backend::{Backend, ModuleBackend, SamplingOptions},
    resolve::resolve_events,
    rounds::RoundReader,
    setup::configure_backend,
};
use anyhow::Result;
use met_metrics::Request;
use met_model::{CounterRegistry, Metadata, RecordSink};
use met_trace::binary::{Decoder, Frame};

/// Counters that run until this is dropped, and whose records the caller polls.
pub struct LiveSession {
    backend: Box<dyn Backend>,
    reader: RoundReader,
    decoder: Decoder,
    /// The metadata, until the first poll has passed it on.
    metadata_frame: Option<Frame>,
}

impl LiveSession {
    /// Starts to sample the events of `event_lists` and of the metrics in `request` at `rate_hz`.
    pub fn start(
        event_lists: &[String],
        request: &Request,
        rate_hz: u32,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let backend = Box::new(ModuleBackend::open()?);
        let selections = resolve_events(event_lists, request, None, warnings)?;
        let options = SamplingOptions {
            rate_hz,
            has_sched: false,
        };
        let metadata = configure_backend(&*backend, &selections, None, request, options, warnings)?;
        Self::start_backend(backend, &metadata, options)
    }

    pub(crate) fn start_backend(
        backend: Box<dyn Backend>,
        metadata: &Metadata,
        options: SamplingOptions,
    ) -> Result<Self> {
        let reader = RoundReader::new(&*backend)?;
        backend.start(options)?;
        Ok(Self {
            backend,
            reader,
            decoder: Decoder::default(),
            metadata_frame: Some(Frame::from_metadata(metadata)?),
        })
    }

    /// Passes all records since the last call to `sink`. The first call starts with the metadata.
    pub fn poll(&mut self, sink: &mut impl RecordSink) -> Result<()> {
        let round = self.reader.read_round(&*self.backend)?;
        for frame in self
            .metadata_frame
            .take()
            .into_iter()
            .chain(round.to_frames())
        {
            self.decoder.decode_frame(&frame, sink)?;
        }
        self.decoder.flush(sink)
    }

    /// Returns the counters that have had a reading so far.
    pub fn get_registry(&self) -> &CounterRegistry {
        self.decoder.get_registry()
    }
}
