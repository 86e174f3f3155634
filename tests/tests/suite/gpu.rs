//! Finding and choosing a GPU.

use std::ops::ControlFlow;

use equipment::{devices, gpu_test};
use probe::Probe;
use tuplewise::reductions::Sum;
use tuplewise::terms::Distance;
use tuplewise::{Backend, Device, Error, Table, Term};

fn backend_of(device: &Device, points: &Table<f32>) -> Backend {
    backend_for(Distance, device, points)
}

fn backend_for(term: impl Term, device: &Device, points: &Table<f32>) -> Backend {
    let mut backend = None;
    let pairs = device.pairs(points).progress(|progress| {
        backend = Some(progress.backend);
        ControlFlow::Break(())
    });
    assert!(matches!(pairs.reduce(term, Sum), Err(Error::Cancelled)));
    backend.unwrap()
}

fn copies(count: usize) -> Table<'static, f32> {
    Table::from_strides(&[1.0], (count, 1), (0, 0)).unwrap()
}

gpu_test! {
    fn lists_the_gpu_and_refuses_one_past_the_last() {
        let gpus = Device::gpus().unwrap();
        assert!(gpus[0].problem.is_none() && gpus[0].memory > 0 && gpus[0].capability >= (7, 0));
        let message = Device::cuda(gpus.len()).unwrap_err().to_string();
        assert!(message.contains(&format!("there is no cuda:{}", gpus.len())), "{message}");
    }

    fn auto_chooses_by_size_alone_and_follows_uploads() {
        let device = Device::auto();
        assert_eq!(backend_of(&device, &copies(100)), Backend::Cpu);
        assert_eq!(backend_of(&device, &copies(1_000_000)), Backend::Cuda(0));
        assert_eq!(backend_of(&device, &copies(100)), Backend::Cpu);
        assert_eq!(backend_of(&device, &device.upload(copies(100)).unwrap()), Backend::Cuda(0));
    }

    fn auto_never_takes_the_cpu_for_lack_of_memory() {
        let device = Device::auto().with_memory_limit(1 << 20);
        let outcome = device.pairs(copies(1_000_000)).reduce(Distance, Sum);
        assert!(matches!(outcome, Err(Error::MemoryLimit { .. })));
    }

    fn auto_takes_the_gpu_for_an_own_term_only_with_its_kernels() {
        let term = Probe { function: Probe::SQRT, factor: 1.0 };
        let equipped = Device::auto().with_kernels(devices::PROBE_KERNELS).unwrap();
        assert_eq!(backend_for(term, &Device::auto(), &copies(1_000_000)), Backend::Cpu);
        assert_eq!(backend_for(term, &equipped, &copies(1_000_000)), Backend::Cuda(0));
    }

    fn running_out_of_memory_leaves_the_device_usable() {
        let device = devices::gpu();
        // A petabyte, which is refused before any of it is taken.
        let error = device.upload(copies(1 << 48)).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { backend: Backend::Cuda(0), .. }), "{error}");
        device.trim().unwrap();
        assert_eq!(device.pairs(&[0.0_f32, 2.0]).reduce(Distance, Sum).unwrap(), 2.0);
    }

    fn a_table_outlives_the_device_on_another_thread() {
        let device = Device::cuda(0).unwrap();
        let resident = device.upload(&[0.0_f32, 2.0]).unwrap();
        assert_eq!(device.pairs(&resident).reduce(Distance, Sum).unwrap(), 2.0);
        drop(device);
        std::thread::spawn(move || drop(resident)).join().unwrap();
        assert_eq!(devices::gpu().pairs(&[0.0_f32, 3.0]).reduce(Distance, Sum).unwrap(), 3.0);
    }
}
