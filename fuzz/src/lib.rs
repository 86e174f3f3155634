//! What the targets share.

mod memory;
mod reading;

pub use reading::{Request, assert_one_line, first_line, own_file};

/// Runs every job on the fuzzer's own thread, so that an input's coverage repeats.
pub fn use_one_thread() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    pool.use_current_thread().build_global().unwrap();
}
