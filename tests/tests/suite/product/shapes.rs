//! Every shape, size of cell, layout and window, against the reference.

use bytemuck::Pod;
use equipment::on_every_device;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tuplewise::{Device, Element, Table};

use super::reference::{Lists, digits, in_every_size};

on_every_device!(
    tour,
    known_products,
    empty_products,
    awkward_shapes,
    random_windows,
    values_keep_their_bits,
    indices_stand_for_values,
    lists_can_lie_anywhere,
);

/// Every path through each kernel, on jobs short enough for `racecheck`: sheets with slow columns and
/// without, ragged at both ends, of several bands, with long runs, and of indices.
fn tour(device: &Device) {
    fn check<T: Element + Pod>(device: &Device) {
        let rows = 40_000 / size_of::<T>() as u64;
        Lists::<T>::new(&[1001, 1, 7, 13]).check(device, 5..rows);
        Lists::<T>::new(&[5, 2501]).check(device, 1..12_505);
        let indices = device.product_of_indices::<T>([101, 103]).rows(3..5000);
        let cells = indices.run_resident().unwrap().into_vec().unwrap();
        let expected = (3..5000).flat_map(|row| digits(&[101, 103], row));
        assert!(
            cells
                .iter()
                .map(T::to_string)
                .eq(expected.map(|digit| digit.to_string()))
        );
    }
    in_every_size!(check(device));
}

fn known_products(device: &Device) {
    let tenths = device.product([&[0.0, 0.1, 0.2]]).repeat(2).run().unwrap();
    let firsts = [0.0, 0.0, 0.0, 0.1, 0.1, 0.1, 0.2, 0.2, 0.2];
    let seconds = [0.0, 0.1, 0.2, 0.0, 0.1, 0.2, 0.0, 0.1, 0.2];
    let pairs: Vec<[f64; 2]> = firsts.into_iter().zip(seconds).map(Into::into).collect();
    assert_eq!(tenths.as_slice().unwrap(), pairs.as_flattened());

    let unequal = || device.product([&[7, 8][..], &[1, 2, 3]]);
    let rows = unequal().run().unwrap().into_vec().unwrap();
    assert_eq!(rows, [7, 1, 7, 2, 7, 3, 8, 1, 8, 2, 8, 3]);
    let columns = unequal().column_major().run().unwrap();
    assert_eq!(columns.as_slice(), None);
    assert_eq!(
        columns.transposed().as_slice().unwrap(),
        [7, 7, 7, 8, 8, 8, 1, 2, 3, 1, 2, 3]
    );
    let twice = unequal().repeat(2).rows(11..=11).run().unwrap();
    assert_eq!(twice.into_vec().unwrap(), [7, 2, 8, 3]);

    let mut seventy = [1; 70];
    (seventy[0], seventy[33], seventy[69]) = (2, 3, 2);
    let lists = Lists::<f32>::new(&seventy);
    assert_eq!(lists.product(device, false).row_count().unwrap(), 12);
    lists.check(device, 0..12);
}

fn empty_products(device: &Device) {
    let none: [&[u8]; 0] = [];
    for (lists, repeat, shape) in [
        (&none[..], 1, (1, 0)),
        (&none[..], usize::MAX, (1, 0)),
        (&[&[1, 2][..]], 0, (1, 0)),
        (&[&[1, 2], &[], &[3]], 1, (0, 3)),
        (&[&[1, 2], &[]], 100, (0, 200)),
    ] {
        let product = || device.product(lists.iter().copied()).repeat(repeat);
        for table in [product().run(), product().column_major().run_resident()] {
            let table = table.unwrap();
            assert_eq!((table.rows(), table.width()), shape);
            assert_eq!(table.into_vec().unwrap(), []);
        }
        assert_eq!(product().iter().unwrap().count(), shape.0);
        let mut rows = 0;
        let streamed = product().stream(|tuplewise::ProductBlock { rows: block, .. }| {
            rows += block.rows();
            Ok::<(), tuplewise::Error>(())
        });
        assert_eq!((streamed.is_ok(), rows), (true, shape.0));
    }
    Lists::<u8>::new(&[3, 4]).check(device, 12..12);
}

fn awkward_shapes(device: &Device) {
    fn check<T: Element + Pod>(device: &Device, lengths: &[u64]) {
        let lists = Lists::<T>::new(lengths);
        let (count, most) = (lists.count(), 150_000 / lengths.len() as u64);
        lists.check(device, 0..count.min(most));
        lists.check(device, count - count.min(most / 7 + 1)..count);
    }
    let wide: Vec<u64> = (0..2100)
        .map(|list| if list % 300 == 7 { 3 } else { 1 })
        .collect();
    for lengths in [
        &[1][..],
        &[1; 17],
        &[100_003],
        &[2, 70_001],
        &[70_001, 2],
        &[30_011, 3, 1],
        &[257, 255],
        &[64, 64, 64],
        &[3, 5000, 3],
        &[7, 6, 5, 131],
        &[9, 8191],
        &[31; 6],
        &[2; 30],
        &[2; 63],
        &[3; 40],
        &wide,
    ] {
        in_every_size!(check(device, lengths));
    }
}

fn random_windows(device: &Device) {
    fn check<T: Element + Pod>(device: &Device, lengths: &[u64], start: u64, cells: u64) {
        let lists = Lists::<T>::new(lengths);
        let rows = (cells / lengths.len() as u64).min(lists.count());
        let start = start % (lists.count() - rows + 1);
        lists.check(device, start..start + rows);
    }
    let length = prop_oneof![Just(1_u64), 1..5_u64, 1..40_u64, 1..1400_u64];
    let cells = prop_oneof![0..70_u64, 0..50_000_u64];
    let case = (prop::collection::vec(length, 1..7), any::<u64>(), cells);
    let outcome =
        TestRunner::new(crate::property_config(60)).run(&case, |(lengths, start, cells)| {
            in_every_size!(check(device, &lengths, start, cells));
            Ok(())
        });
    outcome.unwrap();
}

fn values_keep_their_bits(device: &Device) {
    let odd = [0x7f80_0001, 0xffc1_2345, 0x8000_0000, 1, 0x7f80_0000];
    let lists = Lists {
        lengths: vec![5; 5],
        values: vec![odd.map(f32::from_bits).to_vec(); 5],
    };
    lists.check(device, 0..3125);
    Lists::<f64>::new(&[5000, 3]).check(device, 0..15_000);

    let truth = device.product([&[false, true]]).repeat(2).run().unwrap();
    let expected = [false, false, false, true, true, false, true, true];
    assert_eq!(truth.into_vec().unwrap(), expected);
    let mut cells = [true; 8];
    let indices = device.product_of_indices([2, 2]);
    indices.fill(&mut cells).unwrap();
    assert_eq!(cells, expected);
}

fn indices_stand_for_values(device: &Device) {
    let lists = Lists::<f64>::new(&[256, 1, 3, 41]);
    let expected: Vec<u64> = (9..31_488)
        .flat_map(|row| digits(&lists.lengths, row))
        .collect();
    for is_column_major in [false, true] {
        let product = || lists.product(device, is_column_major).rows(9..);
        let bytes = product().indices::<u8>().run().unwrap().into_vec().unwrap();
        assert!(
            bytes
                .into_iter()
                .map(u64::from)
                .eq(expected.iter().copied())
        );
        let words = product().indices::<u64>().run().unwrap();
        assert!(words.into_vec().unwrap() == expected);
    }
}

fn lists_can_lie_anywhere(device: &Device) {
    let lists = Lists::<u16>::new(&[3, 40_000, 5]);
    let spread: Vec<u16> = lists.values[2]
        .iter()
        .flat_map(|&value| [value, 0])
        .collect();
    let tables = [
        device.upload(&lists.values[0]).unwrap(),
        Table::from_columns([&lists.values[1]]).unwrap(),
        Table::from_strides(&spread, (5, 1), (2, 1)).unwrap(),
    ];
    let product = device.product(&tables).rows(190_000..210_000);
    assert_eq!(product.row(599_999).unwrap(), lists.row(599_999));
    assert_eq!(product.iter().unwrap().last(), Some(lists.row(209_999)));
    lists.check_block(&product.run().unwrap(), 190_000, false);
}
