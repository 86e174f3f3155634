//! The single passes over points have no variants.

use tuplewise::internal::LoadOptions;

use crate::ptx::path_of;

pub fn variants() -> Vec<(String, LoadOptions)> {
    vec![(path_of("points"), LoadOptions::default())]
}
