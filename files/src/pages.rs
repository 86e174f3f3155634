//! Lets the program advise the system on the memory that a text's values are about to fill.

use std::sync::OnceLock;

static ADVICE: OnceLock<fn(*mut u8, usize)> = OnceLock::new();

/// Has `advise` told the start and the bytes of a table's memory each time that it grows, before the new
/// pages are touched. Only the first call counts.
pub fn set_page_advice(advise: fn(*mut u8, usize)) {
    ADVICE.get_or_init(|| advise);
}

/// As [`Vec::reserve`], with the program's advice.
pub(super) fn reserve<T>(values: &mut Vec<T>, more: usize) {
    if more > values.capacity() - values.len() {
        values.reserve(more);
        if let Some(advise) = ADVICE.get() {
            advise(
                values.as_mut_ptr().cast(),
                values.capacity() * size_of::<T>(),
            );
        }
    }
}
