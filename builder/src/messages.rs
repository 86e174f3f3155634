//! What Cargo's JSON messages say about a build.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Deserializer, Value};

#[derive(Default)]
pub(crate) struct Artifacts {
    /// The kernel crate's name, as in a `use`.
    pub library_name: String,
    /// The manifests and source folders of the libraries that the user can edit.
    pub local_sources: BTreeSet<PathBuf>,
}

impl Artifacts {
    pub fn from_messages(messages: &[u8]) -> Self {
        let mut artifacts = Self::default();
        for message in Deserializer::from_slice(messages)
            .into_iter::<Value>()
            .map_while(Result::ok)
        {
            let text = |pointer| {
                message
                    .pointer(pointer)
                    .and_then(Value::as_str)
                    .unwrap_or_default()
            };
            let is_local_library = text("/reason") == "compiler-artifact"
                && text("/package_id").starts_with("path+")
                && text("/target/kind/0") != "custom-build";
            if is_local_library {
                // The kernel crate needs all the others, so it comes last.
                artifacts.library_name = text("/target/name").into();
                artifacts
                    .local_sources
                    .insert(text("/manifest_path").into());
                artifacts.local_sources.extend(
                    Path::new(text("/target/src_path"))
                        .parent()
                        .map(PathBuf::from),
                );
            }
        }
        artifacts
    }
}
