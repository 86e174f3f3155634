//! Prints a full adder's truth table, and then checks a 12-bit adder that is built from it against all
//! 16.8 million rows of its own, which are never stored together.
//!
//! ```sh
//! cargo run --release --example truth_table
//! ```

use tuplewise::{Device, Error, ProductBlock};

const BITS: usize = 12;

/// The carry and the sum.
fn full_adder(a: bool, b: bool, carry: bool) -> (bool, bool) {
    (a & b | carry & (a ^ b), a ^ b ^ carry)
}

/// Both numbers have their highest bit first.
fn ripple_adder(a: &[bool], b: &[bool]) -> u32 {
    let (mut carry, mut total) = (false, 0);
    for (place, (&a, &b)) in a.iter().zip(b).rev().enumerate() {
        let sum;
        (carry, sum) = full_adder(a, b, carry);
        total |= u32::from(sum) << place;
    }
    total | u32::from(carry) << a.len()
}

fn main() -> Result<(), Error> {
    let device = Device::auto();
    let inputs = |count| device.product([&[false, true]]).repeat(count);

    println!("a b c | carry sum");
    for row in inputs(3).iter()? {
        let (carry, sum) = full_adder(row[0], row[1], row[2]);
        let [a, b, c, carry, sum] = [row[0], row[1], row[2], carry, sum].map(u8::from);
        println!("{a} {b} {c} | {carry}     {sum}");
    }

    // A row's bits spell its number, whose halves are the numbers to add.
    let mut right = 0;
    inputs(2 * BITS).stream::<Error>(
        |ProductBlock {
             first_row, rows, ..
         }| {
            let cells = rows.as_slice().expect("a block is in the host's memory");
            for (number, row) in (first_row as u32..).zip(cells.chunks(2 * BITS)) {
                let (a, b) = row.split_at(BITS);
                right += u64::from(ripple_adder(a, b) == (number >> BITS) + number % (1 << BITS));
            }
            Ok(())
        },
    )?;
    let rows = inputs(2 * BITS).row_count()?;
    println!("a {BITS}-bit adder is right in {right} of {rows} rows");
    Ok(())
}
