//! Counts the pairs of lattice points that can see each other, whose share tends to 6 / pi^2.
//!
//! tuplewise makes the lattice, our own kernel flags the pairs, and tuplewise adds up the flags. All three
//! are on one stream, and nothing but the count leaves the GPU.

use std::error::Error;
use std::sync::Arc;

use tuplewise::Device;
use tuplewise::cust::{self, launch, prelude::*};
use tuplewise::index::Triangle;
use tuplewise::reductions::Sum;

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernel.tuplewise.ptx"));
const SIDE: u64 = 200;
const THREADS: u32 = 256;

fn main() -> Result<(), Box<dyn Error>> {
    let _context = cust::quick_init()?;
    let stream = Arc::new(Stream::new(StreamFlags::NON_BLOCKING, None)?);
    let module = Module::from_ptx(PTX, &[])?;
    let device = Device::cuda_on_stream(Arc::clone(&stream))?;

    let lattice = device
        .product_of_indices::<u32>([SIDE, SIDE])
        .run_resident()?;
    let count = lattice.rows() as u64;
    let points = lattice.into_buffer()?;

    let pairs = Triangle::new(count).ok_or("too many pairs")?.len();
    let blocks = u32::try_from(pairs.div_ceil(THREADS.into()))?;
    // SAFETY: the kernel gets what it asks for, and writes every flag.
    let flags = unsafe {
        let flags = DeviceBuffer::<bool>::uninitialized(pairs as usize)?;
        launch!(module.flag_visible<<<blocks, THREADS, 0, stream>>>(
            points.as_device_ptr(), count, flags.as_device_ptr()
        ))?;
        flags
    };

    let visible = device
        .columns(device.borrow_buffer(&flags, 1)?)
        .reduce(Sum)?[0];
    assert_eq!(visible, by_offsets());
    println!(
        "{visible} of {pairs} pairs: {:.4}",
        visible as f64 / pairs as f64
    );
    Ok(())
}

/// The same count, from how often each offset without a common divisor fits the lattice.
fn by_offsets() -> i128 {
    let offsets = (1..SIDE).flat_map(|x| (1..SIDE).map(move |y| (x, y)));
    let visible = offsets.filter(|&(x, y)| (2..=x.min(y)).all(|k| x % k != 0 || y % k != 0));
    let diagonal: u64 = visible.map(|(x, y)| 2 * (SIDE - x) * (SIDE - y)).sum();
    (diagonal + 2 * SIDE * (SIDE - 1)).into()
}
