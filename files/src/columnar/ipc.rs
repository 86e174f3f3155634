//! The record batches of Arrow's IPC format, as a file (Feather 2) or as a stream. Arrow's own readers
//! unpack a batch unasked, so the messages are listed here, and weighed first.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_buffer::Buffer;
use arrow_ipc::reader::{read_dictionary, read_footer_length, read_record_batch};
use arrow_ipc::{Block, Endianness, Message, RecordBatch, root_as_footer, root_as_message};
use arrow_schema::{DataType, SchemaRef};

use super::faults::{corrupt, decoded};
use super::{Group, Groups};
use crate::memory::Expansion;
use crate::{Result, refuse};

/// It comes before the length of a message's header.
const CONTINUATION: [u8; 4] = [0xff; 4];

struct Batches {
    schema: SchemaRef,
    /// The number of each field's dictionary.
    dictionaries: Vec<Option<i64>>,
    /// Each dictionary comes before the batches that use it.
    messages: Vec<Framed>,
}

/// A message that has been verified.
struct Framed {
    header: Buffer,
    body: Buffer,
}

impl Framed {
    /// The message at a place in the file, and the place after it. `None` at the mark that ends a stream.
    fn at(file: &Buffer, start: usize) -> Result<Option<(Self, usize)>> {
        let prefix = part(file, start, 8)?;
        let (mark, length) = prefix.split_at(4);
        if mark != CONTINUATION {
            return Err(corrupt("a message lacks its mark"));
        }
        let length = bytemuck::pod_read_unaligned::<u32>(length) as usize;
        if length == 0 {
            return Ok(None);
        }
        let header = part(file, start + 8, length)?;
        let body_length = decoded(|| root_as_message(&header))?.bodyLength() as usize;
        let body = part(file, start + 8 + length, body_length)?;
        let end = start + 8 + length + body_length;
        Ok(Some((Self { header, body }, end)))
    }

    fn message(&self) -> Message<'_> {
        root_as_message(&self.header).expect("it has been verified")
    }

    /// The bytes that each buffer of its batch unpacks to. One that is not compressed stays in the file.
    fn unpacked_sizes(&self, batch: RecordBatch) -> Vec<u64> {
        let size = |buffer: &arrow_ipc::Buffer| {
            let bytes = self.body.get(usize::try_from(buffer.offset()).ok()?..)?;
            let size = i64::from_le_bytes(*bytes.first_chunk()?);
            (batch.compression().is_some() && buffer.length() > 0).then_some(size.try_into().ok()?)
        };
        let buffers = batch.buffers().into_iter().flatten();
        buffers.map(|buffer| size(buffer).unwrap_or(0)).collect()
    }
}

fn part(file: &Buffer, start: usize, length: usize) -> Result<Buffer> {
    if start.saturating_add(length) > file.len() {
        refuse!("the file is truncated or corrupt: a message of Arrow's passes its end");
    }
    Ok(file.slice_with_length(start, length))
}

pub(super) fn open_file(file: &Buffer) -> Result<(SchemaRef, Box<dyn Groups>)> {
    let Some((rest, &tail)) = file
        .split_last_chunk()
        .filter(|_| file.ends_with(b"ARROW1"))
    else {
        refuse!("the file is truncated: it starts as an Arrow file does, but lacks the footer");
    };
    let start = (rest
        .len()
        .checked_sub(decoded(|| read_footer_length(tail))?))
    .ok_or_else(|| corrupt("the footer is longer than the file"))?;
    let footer = decoded(|| root_as_footer(&rest[start..]))?;
    let message = |block: &Block| match Framed::at(file, block.offset() as usize)? {
        Some((message, _)) => Ok(message),
        None => Err(corrupt("a batch is empty")),
    };
    let blocks = footer
        .dictionaries()
        .into_iter()
        .chain(footer.recordBatches());
    let messages = blocks.flatten().map(message).collect::<Result<_>>()?;
    open(footer.schema(), messages)
}

pub(super) fn open_stream(
    file: &Buffer,
    notes: &mut Vec<String>,
) -> Result<(SchemaRef, Box<dyn Groups>)> {
    let (mut messages, mut place) = (Vec::new(), 0);
    loop {
        if place == file.len() {
            // The format allows that.
            notes.push("the stream has no end mark, so it may have been cut short".into());
            break;
        } else if let Some((message, end)) = Framed::at(file, place)? {
            messages.push(message);
            place = end;
        } else if place + 8 < file.len() {
            refuse!("more follows the end of the Arrow stream; save all the rows as one table");
        } else {
            break;
        }
    }
    let first = (!messages.is_empty()).then(|| messages.remove(0));
    let schema = (first.as_ref()).and_then(|first| first.message().header_as_schema());
    open(schema, messages)
}

fn open(
    schema: Option<arrow_ipc::Schema>,
    messages: Vec<Framed>,
) -> Result<(SchemaRef, Box<dyn Groups>)> {
    let schema = schema.ok_or_else(|| corrupt("it has no schema"))?;
    if schema.endianness() != Endianness::Little {
        refuse!("big-endian Arrow files are not supported");
    }
    let is_data = |it: Message| {
        it.header_as_record_batch().is_some() || it.header_as_dictionary_batch().is_some()
    };
    if !messages.iter().map(Framed::message).all(is_data) {
        return Err(corrupt("a message is neither rows nor a dictionary"));
    }
    let fields = schema.fields().into_iter().flatten();
    let batches = Batches {
        dictionaries: fields.map(|it| Some(it.dictionary()?.id())).collect(),
        schema: decoded(|| arrow_ipc::convert::try_fb_to_schema(schema))?.into(),
        messages,
    };
    Ok((batches.schema.clone(), Box::new(batches)))
}

impl Groups for Batches {
    fn sizes(&self) -> Vec<i64> {
        let messages = self.messages.iter().map(Framed::message);
        let batches = messages.filter_map(|message| message.header_as_record_batch());
        batches.map(|batch| batch.length()).collect()
    }

    fn decoders(&self, fields: &[usize], expansion: &Expansion) -> Result<Vec<Group<'_>>> {
        let wanted = Vec::from_iter(fields.iter().filter_map(|&it| self.dictionaries[it]));
        let (mut decoders, mut unpacked) = (Vec::<Group>::new(), 0_u64);
        let mut weigh = |sizes: Vec<u64>| {
            unpacked = sizes.into_iter().fold(unpacked, u64::saturating_add);
            expansion.check(unpacked)
        };
        let (fields, mut known) = (Arc::<[usize]>::from(fields), HashMap::new());
        for framed in &self.messages {
            let (message, body) = (framed.message(), &framed.body);
            let version = message.version();
            if let Some(batch) = message.header_as_record_batch() {
                weigh(decoded(|| self.sizes_of(&fields, framed, batch))?)?;
                // A stream can replace a dictionary, so each batch keeps those of its time.
                let (fields, known) = (fields.clone(), known.clone());
                decoders.push(Box::new(move |visit| {
                    let schema = self.schema.clone();
                    let read =
                        || read_record_batch(body, batch, schema, &known, Some(&fields), &version);
                    visit(decoded(read)?.columns()).map(drop)
                }));
            } else if let Some(dictionary) = message.header_as_dictionary_batch()
                && wanted.contains(&dictionary.id())
            {
                let sizes = dictionary.data().map(|it| framed.unpacked_sizes(it));
                weigh(sizes.unwrap_or_default())?;
                decoded(|| read_dictionary(body, dictionary, &self.schema, &mut known, &version))?;
            }
        }
        Ok(decoders)
    }
}

impl Batches {
    /// What the buffers of these fields unpack to.
    fn sizes_of(&self, fields: &[usize], framed: &Framed, batch: RecordBatch) -> Result<Vec<u64>> {
        let mut all = framed.unpacked_sizes(batch).into_iter();
        let mut extra = batch.variadicBufferCounts().into_iter().flatten();
        let mut chosen = Vec::new();
        for (number, field) in self.schema.fields().iter().enumerate() {
            let count = buffers_of(field.data_type(), &mut extra);
            let sizes = Vec::from_iter(all.by_ref().take(count));
            if sizes.len() < count {
                refuse!("a batch has too few buffers");
            } else if fields.binary_search(&number).is_ok() {
                chosen.extend(sizes);
            }
        }
        Ok(chosen)
    }
}

/// The buffers that a field of this type has in a batch. Each array of views takes the next of the `extra` counts.
fn buffers_of(data_type: &DataType, extra: &mut dyn Iterator<Item = i64>) -> usize {
    use DataType::*;

    let layout = arrow_data::layout(data_type);
    let mut count = layout.buffers.len() + usize::from(layout.can_contain_null_mask);
    if layout.variadic {
        count = count.saturating_add(extra.next().unwrap_or(0) as usize);
    }
    let children = match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item],
        FixedSizeList(item, _) | Map(item, _) => vec![item],
        Struct(fields) => fields.iter().collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
        RunEndEncoded(ends, values) => vec![ends, values],
        _ => Vec::new(),
    };
    (children.into_iter()).fold(count, |count, child| {
        count.saturating_add(buffers_of(child.data_type(), extra))
    })
}
