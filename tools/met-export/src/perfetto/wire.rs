// SPDX-License-Identifier: GPL-2.0

//! Appends protobuf fields to a buffer in one pass, without building messages first.

use micropb::{PbEncoder, Tag, WIRE_TYPE_I64, WIRE_TYPE_LEN, WIRE_TYPE_VARINT};

/// The encoded fields of a message. Each method takes the field's number first.
#[derive(Default)]
pub(super) struct Message {
    pub bytes: Vec<u8>,
}

impl Message {
    #[inline(always)]
    fn add_tag(&mut self, field: u32, wire_type: u8) -> PbEncoder<&mut Vec<u8>> {
        let mut encoder = PbEncoder::new(&mut self.bytes);
        let Ok(()) = encoder.encode_tag(Tag::from_parts(field, wire_type));
        encoder
    }

    #[inline(always)]
    pub fn add_uint(&mut self, field: u32, value: impl Into<u64>) {
        let Ok(()) = self
            .add_tag(field, WIRE_TYPE_VARINT)
            .encode_varint64(value.into());
    }

    #[inline]
    pub fn add_int(&mut self, field: u32, value: i32) {
        let Ok(()) = self.add_tag(field, WIRE_TYPE_VARINT).encode_int32(value);
    }

    #[inline(always)]
    pub fn add_double(&mut self, field: u32, value: f64) {
        let Ok(()) = self.add_tag(field, WIRE_TYPE_I64).encode_double(value);
    }

    /// Adds nothing if `text` is empty.
    #[inline]
    pub fn add_string(&mut self, field: u32, text: &str) {
        if !text.is_empty() {
            let Ok(()) = self.add_tag(field, WIRE_TYPE_LEN).encode_string(text);
        }
    }

    /// Adds a nested message with the fields that `add_fields` adds.
    #[inline]
    pub fn add_message(&mut self, field: u32, add_fields: impl FnOnce(&mut Self)) {
        // Most lengths fit in the one byte that is reserved here.
        let Ok(()) = self.add_tag(field, WIRE_TYPE_LEN).encode_varint32(0);
        let start = self.bytes.len();
        add_fields(self);
        match self.bytes.len() - start {
            length @ ..0x80 => self.bytes[start - 1] = length as u8,
            length => self.insert_length(start, length),
        }
    }

    /// Replaces the byte before `start` with a `length` of several bytes.
    fn insert_length(&mut self, start: usize, length: usize) {
        let Ok(()) = PbEncoder::new(&mut self.bytes).encode_varint64(length as u64);
        let varint_size = self.bytes.len() - start - length;
        let mut varint = [0; 10];
        varint[..varint_size].copy_from_slice(&self.bytes[start + length..]);
        let new_start = start - 1 + varint_size;
        self.bytes.copy_within(start..start + length, new_start);
        self.bytes[start - 1..new_start].copy_from_slice(&varint[..varint_size]);
        self.bytes.pop();
    }
}
