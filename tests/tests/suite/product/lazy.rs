//! Single rows, their numbers, and iteration.

use tuplewise::Device;

use super::reference::Lists;

#[test]
fn iteration_follows_nested_loops_from_either_end() {
    let (device, a, b) = (Device::cpu(), vec![7, 8], vec![1, 2, 3]);
    let mut expected = Vec::new();
    for &x in &a {
        for &y in &b {
            expected.push(vec![x, y]);
        }
    }
    let product = device.product([&a, &b]);
    assert!(product.iter().unwrap().eq(expected.clone()));
    let window = product.rows(1..5).iter().unwrap();
    assert_eq!(window.size_hint(), (4, Some(4)));
    assert!(window.rev().eq(expected[1..5].iter().rev().cloned()));
}

#[test]
fn rows_and_their_numbers_match_anywhere() {
    let (device, lists) = (Device::auto(), Lists::<u64>::new(&[31; 12]));
    let product = lists.product(&device, false);
    for number in [0, 30, 31, 1 << 32, lists.count() / 3, lists.count() - 1] {
        let row = lists.row(number);
        assert_eq!(product.row(number).unwrap(), row);
        assert_eq!(product.row_number(&row).unwrap(), Some(number));
        assert_eq!(product.iter().unwrap().nth(number as usize), Some(row));
    }
    assert_eq!(product.row_number(&[0; 12]).unwrap(), None);
}

#[test]
fn a_row_is_found_first_and_by_its_bits() {
    let device = Device::cpu();
    let product = device.product([&[0.0, f64::NAN, 0.0]]).repeat(2).rows(8..);
    assert_eq!(product.row_number(&[f64::NAN, 0.0]).unwrap(), Some(3));
    assert_eq!(product.row_number(&[-0.0, 0.0]).unwrap(), None);

    let indices = device.product_of_indices::<i8>([128, 128]);
    assert_eq!(indices.row_number(&[1, 127]).unwrap(), Some(255));
    assert_eq!(indices.row_number(&[0, -128]).unwrap(), None);
    assert_eq!(indices.iter().unwrap().last(), Some(vec![127, 127]));
}
