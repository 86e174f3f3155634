//! The driver's error numbers as `CUresult`, an enum that lacks those added after CUDA 11.4.

use std::ffi::c_int;
use std::mem::transmute;

use cust::sys::CUresult;

/// By number. The compiler checks a static's value, so a number that the enum lacks fails the build.
static CODES: [CUresult; 1000] = {
    let mut codes = [CUresult::CUDA_ERROR_UNKNOWN; _];
    let mut number = 0;
    while number < codes.len() {
        if let 0..=8
        | 34
        | 100..=102
        | 200..=202
        | 205..=224
        | 300..=304
        | 400..=401
        | 500
        | 600
        | 700..=705
        | 708..=720
        | 800..=809
        | 900..=911 = number
        {
            // SAFETY: the enum has a variant for each of these numbers.
            codes[number] = unsafe { transmute::<c_int, CUresult>(number as c_int) };
        }
        number += 1;
    }
    codes
};

pub fn listed_or_unknown(number: c_int) -> CUresult {
    let code = usize::try_from(number).ok().and_then(|at| CODES.get(at));
    code.copied().unwrap_or(CUresult::CUDA_ERROR_UNKNOWN)
}
