//! Errors for files that the decoders reject, or panic on.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Error, Result};

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn corrupt(cause: impl Display) -> Error {
    // The cause can quote the file.
    let cause = cause.to_string();
    let printable = |sign: char| if sign.is_control() { ' ' } else { sign };
    let cause = String::from_iter(cause.chars().take(200).map(printable));
    Error(format!(
        "the file is truncated, corrupt or of an unsupported kind: {cause}"
    ))
}

/// Calls a decoder. Those of `parquet` and `arrow` assert some things that only a sound file makes true.
pub(super) fn decoded<T, E: Display>(
    decode: impl FnOnce() -> std::result::Result<T, E>,
) -> Result<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_DECODING.get() {
                report(panic);
            }
        }));
    });
    let was_decoding = IS_DECODING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(was_decoding);
    (outcome.map_err(|_| corrupt("its parts contradict each other"))?).map_err(corrupt)
}
