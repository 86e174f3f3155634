//! Tables, buffers and streams of other libraries.

use tuplewise::ndarray::{Array2, ArrayView2, s};
use tuplewise::{Device, Metric, Table};

#[test]
fn any_view_of_an_array_is_a_table() {
    let array = Array2::from_shape_fn((7, 5), |(row, column)| (10 * row + column) as i32);
    let first_row = array.row(0);
    let views: [ArrayView2<i32>; _] = [
        array.view(),
        array.t(),
        array.slice(s![1..;2, 2..4]),
        array.slice(s![..;-1, ..]),
        array.slice(s![..;3, ..;-2]),
        array.slice(s![3..3, ..]),
        first_row.broadcast((4, 5)).unwrap(),
    ];
    for view in views {
        assert_eq!(Table::from(view).into_array().unwrap(), view);
        assert_eq!(Table::from(&*view).into_array().unwrap(), view);
    }
    assert_eq!(
        Table::from(&array).as_slice().unwrap().as_ptr(),
        array.as_ptr()
    );
    assert_eq!(
        Table::from(&array.column(2)).into_vec().unwrap(),
        array.column(2).to_vec()
    );
}

#[test]
fn resident_distances_are_a_table() {
    for device in [Device::cpu(), equipment::devices::emulator()] {
        let job = || device.distances(&[0.0, 1.0, 3.0], Metric::Euclidean);
        let array = |job: tuplewise::Distances<f64>| {
            job.run_resident()
                .unwrap()
                .into_table()
                .into_array()
                .unwrap()
        };
        assert_eq!(
            array(job()),
            tuplewise::ndarray::array![[1.0], [3.0], [2.0]]
        );
        assert_eq!(
            array(job().square().rows(2..)),
            tuplewise::ndarray::array![[3.0, 2.0, 0.0]]
        );
    }
}

mod gpu {
    use std::sync::Arc;

    use equipment::gpu_test;
    use tuplewise::cust::memory::{
        AsyncCopyDestination, CopyDestination, DeviceBuffer, LockedBuffer,
    };
    use tuplewise::cust::stream::{Stream, StreamFlags};
    use tuplewise::cust::{self, context::legacy};
    use tuplewise::reductions::Sum;
    use tuplewise::{Device, Table};

    use crate::jobs::{self, Call, bits, points};

    gpu_test! {
        fn every_job_takes_a_borrowed_buffer_at_any_offset() {
            let (_context, device) = (cust::quick_init().unwrap(), equipment::devices::gpu());
            let points = points::<f32>(603);
            let buffer = DeviceBuffer::from_slice(points.as_flattened()).unwrap();
            for first in [0, 1, 4] {
                let slice = buffer.index(3 * first..);
                // SAFETY: the buffer outlives it, and is not written.
                let table =
                    unsafe { device.borrow_raw::<f32>(slice.as_device_ptr().as_raw(), slice.len(), 3) }
                        .unwrap();
                let is_in_place = table.device_address() == Some(slice.as_device_ptr().as_raw());
                assert_eq!(is_in_place, first != 1);
                for (name, job) in jobs::all() {
                    let expected = bits(job(&Call::new(&device, &points[first..])).unwrap());
                    assert!(
                        bits(job(&Call::new(&device, &table)).unwrap()) == expected,
                        "{name}"
                    );
                }
            }
            assert_eq!(buffer.as_host_vec().unwrap(), points.as_flattened());
        }

        fn a_job_follows_the_work_on_the_callers_stream() {
            let _context = cust::quick_init().unwrap();
            let stream = Arc::new(Stream::new(StreamFlags::NON_BLOCKING, None).unwrap());
            // SAFETY: the stream outlives it.
            let raw = unsafe { Device::cuda_on_raw_stream(stream.as_inner().cast()) };
            for device in [
                Device::cuda_on_stream(Arc::clone(&stream)).unwrap(),
                raw.unwrap(),
            ] {
                let mut buffer = DeviceBuffer::<u8>::zeroed(1 << 27).unwrap();
                for value in 1..4 {
                    let values = LockedBuffer::new(&value, buffer.len()).unwrap();
                    // SAFETY: the job waits for the stream.
                    unsafe { buffer.async_copy_from(&values, &stream).unwrap() };
                    let sums = device
                        .columns(device.borrow_buffer(&buffer, 1).unwrap())
                        .reduce(Sum);
                    assert_eq!(sums.unwrap(), [i128::from(value) << 27]);
                }
            }
        }

        fn a_result_becomes_a_buffer_that_outlives_the_device() {
            let (_context, device) = (cust::quick_init().unwrap(), Device::cuda(0).unwrap());
            let table = device
                .product([&[1_u16, 2]])
                .repeat(2)
                .run_resident()
                .unwrap();
            let (address, copy) = (
                table.device_address().unwrap(),
                table.clone().into_buffer().unwrap(),
            );
            let mut buffer = table.into_buffer().unwrap();
            assert_eq!(buffer.as_device_ptr().as_raw(), address);
            let kept = device
                .upload(device.borrow_buffer(&buffer, 2).unwrap())
                .unwrap();
            let empty = device.upload(&[0_u8; 0]).unwrap().into_buffer().unwrap();
            drop(device);
            buffer.copy_from(&[0; 8]).unwrap();
            DeviceBuffer::drop(buffer).unwrap();
            assert_eq!(kept.into_vec().unwrap(), [1, 1, 1, 2, 2, 1, 2, 2]);
            assert_eq!(copy.as_host_vec().unwrap(), [1, 1, 1, 2, 2, 1, 2, 2]);
            assert!(empty.is_empty());
        }

        fn what_is_not_on_the_gpu_is_refused() {
            let (_context, device) = (cust::quick_init().unwrap(), equipment::devices::gpu());
            let (on_host, buffer) = ([0_u8; 64], DeviceBuffer::from_slice(&[0_u8; 5]).unwrap());
            let flags = legacy::ContextFlags::SCHED_AUTO;
            let errors = [
                (
                    device.borrow_buffer(&buffer, 2).unwrap_err(),
                    "rows of width 2",
                ),
                (
                    Device::cpu().borrow_buffer(&buffer, 1).unwrap_err(),
                    "uses none",
                ),
                (
                    // SAFETY: it is refused before it is read.
                    unsafe { device.borrow_raw::<u8>(on_host.as_ptr() as u64, 64, 1) }.unwrap_err(),
                    "not in a GPU's memory",
                ),
                (
                    Table::from(&on_host).into_buffer().unwrap_err(),
                    "host's memory",
                ),
                {
                    let gpu = cust::device::Device::get_device(0).unwrap();
                    let _other = legacy::Context::create_and_push(flags, gpu).unwrap();
                    let stream = Stream::new(StreamFlags::DEFAULT, None).unwrap();
                    (
                        Device::cuda_on_stream(stream.into()).unwrap_err(),
                        "primary context",
                    )
                },
            ];
            for (error, part) in errors {
                assert!(error.to_string().contains(part), "{error}");
            }
        }
    }
}
