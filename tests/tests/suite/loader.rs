//! Machines whose NVIDIA driver is missing, failing or old. Each test runs in a process of its own,
//! where a mock hides any real driver.

use std::ops::ControlFlow;
use std::process::Command;
use std::ptr::{null_mut, without_provenance_mut};
use std::{env, fs, thread};

use tuplewise::cust::sys::{self, CUresult};
use tuplewise::cust::{self, CudaFlags};
use tuplewise::reductions::Sum;
use tuplewise::terms::Distance;
use tuplewise::{Backend, Device, Error, Table};

/// Knows words for one code that `CUresult` lacks.
const WORDS: &str = r#"
    int cuGetErrorString(int code, const char **text) {
        *text = code == 46 ? "all devices are busy" : 0;
        return code != 46;
    }"#;

/// Enough to list one usable GPU. Every attribute is 8.
const ONE_GPU: &str = r#"
    int cuInit(unsigned flags) { return 0; }
    int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
    int cuDeviceGetCount(int *count) { *count = 1; return 0; }
    int cuDeviceGet(int *device, int index) { *device = index; return 0; }
    int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = 8; return 0; }
    int cuDeviceGetName(char *name, int length, int device) { name[0] = 'M'; name[1] = 0; return 0; }
    int cuDeviceTotalMem_v2(unsigned long *bytes, int device) { *bytes = 1ul << 40; return 0; }
    int cuCtxGetCurrent(void **context) { *context = 0; return 0; }
    int cuCtxSetCurrent(void *context) { return 0; }"#;

/// Runs `body` with a driver compiled from these pieces of C. With none, the driver is an empty
/// file, at which the search for one stops.
fn with_driver(pieces: &[&str], body: impl FnOnce()) {
    const MARK: &str = "TUPLEWISE_TEST_HAS_MOCK";
    if env::var_os(MARK).is_some() {
        return body();
    }
    let folder = tempfile::tempdir().unwrap();
    let [source, driver] = ["mock.c", "libcuda.so.1"].map(|name| folder.path().join(name));
    if pieces.is_empty() {
        fs::write(driver, "").unwrap();
    } else {
        fs::write(&source, pieces.concat()).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-o"]);
        let status = compiler.args([driver, source]).status();
        assert!(status.expect("a C compiler named `cc`").success());
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(MARK, "1")
        .env("LD_LIBRARY_PATH", folder.path())
        .output()
        .unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success() && out.contains("1 passed"),
        "{out}{err}"
    );
}

/// Checks that asking for the GPU fails for this reason, and that `auto` gives the CPU a large job.
#[track_caller]
fn assert_cpu_only(reason: &str) {
    let error = Device::cuda(0).unwrap_err();
    assert!(
        matches!(error, Error::NoGpu { .. }) && error.to_string().contains(reason),
        "{error}"
    );
    let (device, mut backend) = (Device::auto(), None);
    let points = Table::from_strides(&[1.0_f32], (1_000_000, 1), (0, 0)).unwrap();
    let pairs = device.pairs(points).progress(|progress| {
        backend = Some(progress.backend);
        ControlFlow::Break(())
    });
    assert!(matches!(pairs.reduce(Distance, Sum), Err(Error::Cancelled)));
    assert_eq!(backend, Some(Backend::Cpu));
}

#[test]
fn no_driver_is_an_error_also_through_cust() {
    with_driver(&[], || {
        const REASON: &str = "no NVIDIA driver was found";
        assert_cpu_only(REASON);
        let ours = Device::gpus().unwrap_err().to_string();
        let custs = cust::init(CudaFlags::empty()).unwrap_err().to_string();
        assert!(
            ours.contains(REASON) && custs.contains(REASON),
            "{ours}; {custs}"
        );
    });
}

#[test]
fn a_driver_that_finds_no_card_is_not_called_missing() {
    with_driver(&["int cuInit(unsigned flags) { return 100; }"], || {
        assert_cpu_only("the NVIDIA driver finds no GPU");
    });
}

#[test]
fn an_unlisted_code_keeps_the_drivers_words() {
    let init = "int cuInit(unsigned flags) { return 46; }";
    with_driver(&[WORDS, init], || {
        assert_cpu_only("did not start (all devices are busy, error 46)");
    });
}

#[test]
fn an_unlisted_code_without_words_keeps_its_number() {
    let init = "int cuInit(unsigned flags) { return 4242; }";
    with_driver(&[WORDS, init], || {
        assert_cpu_only("did not start (error 4242)");
    });
}

#[test]
fn later_calls_keep_their_unlisted_codes_too() {
    let failures = "
        int cuDevicePrimaryCtxRetain(void **context, int device) { return 46; }
        int cuStreamGetCtx(void *stream, void **context) { return 914; }";
    with_driver(&[WORDS, ONE_GPU, failures], || {
        assert_eq!(Device::gpus().unwrap()[0].name, "M");
        assert_cpu_only("cuda:0 did not start (all devices are busy, error 46)");
        // SAFETY: null is the default stream, which always lives.
        let error = unsafe { Device::cuda_on_raw_stream(null_mut()) }.unwrap_err();
        assert!(error.to_string().contains("GPU: error 914"), "{error}");
    });
}

#[test]
fn a_function_that_the_driver_lacks_is_named() {
    with_driver(&["int cuInit(unsigned flags) { return 0; }"], || {
        assert_cpu_only("the driver is too old to have cuDriverGetVersion");
    });
}

#[test]
fn listed_codes_pass_and_the_rest_become_unknown() {
    with_driver(&["int cuInit(unsigned flags) { return flags; }"], || {
        // SAFETY: the mock only returns its argument.
        let code = |number: i32| unsafe { sys::cuInit(number as u32) };
        for number in [0, 2, 34, 222, 700, 803, 911] {
            assert_eq!(code(number) as i32, number);
        }
        for number in [i32::MIN, -1, 9, 46, 225, 912, 1000, i32::MAX] {
            assert_eq!(code(number), CUresult::CUDA_ERROR_UNKNOWN, "{number}");
        }
    });
}

#[test]
fn arguments_arrive_in_order() {
    let launch = "
        int cuLaunchKernel(void *a, unsigned b, unsigned c, unsigned d, unsigned e, unsigned f,
                           unsigned g, unsigned h, void *i, void **j, void **seen) {
            long all[] = {(long)a, b, c, d, e, f, g, h, (long)i, (long)j};
            for (int at = 0; at < 10; at++) seen[at] = (void *)all[at];
            return 0;
        }";
    with_driver(&[launch], || {
        let mut seen = [null_mut(); 10];
        let (function, stream) = (without_provenance_mut(1), without_provenance_mut(9));
        let (parameters, extra) = (without_provenance_mut(10), seen.as_mut_ptr());
        // SAFETY: the mock only copies its first ten arguments to `seen`.
        let code = unsafe {
            sys::cuLaunchKernel(function, 2, 3, 4, 5, 6, 7, 8, stream, parameters, extra)
        };
        assert_eq!(code, CUresult::CUDA_SUCCESS);
        assert_eq!(seen.map(<*mut _>::addr), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    });
}
