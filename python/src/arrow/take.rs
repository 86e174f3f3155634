//! Some rows of a column, in its own type.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowDictionaryKeyType, Int64Type};
use arrow_array::{
    Array, ArrayRef, DictionaryArray, Int64Array, PrimitiveArray, downcast_dictionary_array,
    new_null_array,
};
use arrow_buffer::ArrowNativeType;
use arrow_schema::ArrowError;
use arrow_select::interleave::interleave;
use arrow_select::take::TakeOptions;

use super::cells::words;
use super::codes::Numbering;

type Result<T> = std::result::Result<T, ArrowError>;

/// A null among the `rows` gives a null. If `is_ranked`, a dictionary keeps the order of its entries.
pub fn take(chunks: &[&ArrayRef], rows: &Int64Array, is_ranked: bool) -> Result<ArrayRef> {
    let first = chunks[0];
    if rows.null_count() == rows.len() && first.is_empty() {
        return Ok(new_null_array(first.data_type(), rows.len()));
    } else if chunks.len() == 1 {
        return arrow_select::take::take(first, rows, Some(TakeOptions { check_bounds: true }));
    }
    let mut ends = Vec::new();
    for chunk in chunks {
        ends.push(ends.last().unwrap_or(&0) + chunk.len());
    }
    let place = |row: i64| {
        let chunk = ends.partition_point(|&end| end <= row as usize);
        (chunk, row as usize + chunks[chunk].len() - ends[chunk])
    };
    let places = Vec::from_iter(rows.iter().map(|row| row.map(place)));
    downcast_dictionary_array!(
        first => take_from_dictionaries(first, chunks, &places, is_ranked),
        _ => gather(chunks, &places)
    )
}

/// The cells at these places, each a chunk and a row in it.
fn gather(chunks: &[&ArrayRef], places: &[Option<(usize, usize)>]) -> Result<ArrayRef> {
    let null = new_null_array(chunks[0].data_type(), 1);
    let mut arrays = Vec::from_iter(chunks.iter().map(|chunk| chunk.as_ref()));
    arrays.extend(places.contains(&None).then_some(null.as_ref()));
    let places = places
        .iter()
        .map(|place| place.unwrap_or((chunks.len(), 0)));
    interleave(&arrays, &Vec::from_iter(places))
}

/// Keeps a dictionary that all the chunks have, and otherwise makes one with each word once. `interleave` does
/// neither, and pandas needs both for its categories.
fn take_from_dictionaries<K: ArrowDictionaryKeyType>(
    first: &DictionaryArray<K>,
    chunks: &[&ArrayRef],
    places: &[Option<(usize, usize)>],
    is_ranked: bool,
) -> Result<ArrayRef> {
    let dictionaries = Vec::from_iter(chunks.iter().map(|chunk| chunk.as_dictionary::<K>()));
    let entry = |place: &Option<(usize, usize)>| {
        let (chunk, row) = (*place)?;
        Some((chunk, dictionaries[chunk].key(row)?))
    };
    let values = Vec::from_iter(dictionaries.iter().map(|chunk| chunk.values()));
    let entries = Vec::from_iter(places.iter().map(entry));
    let mut keys = Vec::from_iter(entries.iter().map(|entry| entry.map(|(_, key)| key)));
    let mut dictionary = first.values().clone();
    if values
        .iter()
        .any(|other| other.as_ref() != dictionary.as_ref())
    {
        // The longest has the order, so its words are numbered first.
        let longest = (0..values.len()).max_by_key(|&chunk| values[chunk].len());
        let own = |chunk: usize| (0..values[chunk].len()).map(move |key| Some((chunk, key)));
        let leading = Vec::from_iter(longest.filter(|_| is_ranked).into_iter().flat_map(own));
        let cells = gather(&values, &[&leading[..], &entries].concat())?;
        keys = vec![None; cells.len()];
        let Some(words) = words(&cells, 0..cells.len()) else {
            return gather(chunks, places);
        };
        let (mut numbering, mut firsts) = (Numbering::new(), Vec::new());
        for (row, (key, word)) in keys.iter_mut().zip(words).enumerate() {
            *key = cells.is_valid(row).then(|| numbering.number(word) as usize);
            firsts.extend((*key == Some(firsts.len())).then_some(row as i64));
        }
        keys.drain(..leading.len());
        dictionary = take(&[&cells], &firsts.into(), false)?;
    }
    // The words of several chunks can outnumber their type of key.
    match K::Native::from_usize(dictionary.len().saturating_sub(1)) {
        Some(_) => with_keys::<K>(keys, dictionary),
        None => with_keys::<Int64Type>(keys, dictionary),
    }
}

fn with_keys<K: ArrowDictionaryKeyType>(
    keys: Vec<Option<usize>>,
    dictionary: ArrayRef,
) -> Result<ArrayRef> {
    let keys = keys.into_iter().map(|key| key.map(K::Native::usize_as));
    let keys = PrimitiveArray::<K>::from_iter(keys);
    Ok(Arc::new(DictionaryArray::try_new(keys, dictionary)?))
}
