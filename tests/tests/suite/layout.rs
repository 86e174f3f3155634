//! A folder imports only from those before it in its crate.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

const GPU: &[&str] = &[
    "arch",
    "math",
    "block",
    "ops",
    "schedule",
    "jobs/pairs",
    "jobs/distances",
    "jobs/histogram",
    "jobs/neighbors",
    "jobs/product",
    "jobs/unique",
    "jobs/columns",
    "jobs",
    "manifest",
];

const HOST: &[&str] = &[
    "base",
    "runtime",
    "data",
    "formula",
    "primitives",
    "jobs/pairs",
    "jobs/distances",
    "jobs/unique",
    "jobs/histogram",
    "jobs/neighbors",
    "jobs/product",
    "jobs/columns",
    "jobs",
    "reductions",
    "internal",
];

#[test]
fn no_folder_imports_against_the_order() {
    let mut all = Vec::new();
    for (folder, order) in [("../gpu/src", GPU), ("../host/src", HOST)] {
        let sources = sources(Path::new(folder), "");
        assert!(sources.len() > order.len());
        let faults = faults(&sources, order);
        all.extend(faults.iter().map(|fault| format!("{folder}: {fault}")));
    }
    assert!(all.is_empty(), "\n{}", all.join("\n"));
}

#[test]
fn every_way_to_import_a_later_folder_is_found() {
    let faults_of = |code: &str| {
        let root = "pub use late::{Thing, other::Renamed as Alias};\npub use early::Fine;";
        let sources = [
            ("lib".into(), root.into()),
            ("early/inner".into(), code.into()),
        ];
        faults(&sources, &["early", "late"]).len()
    };
    for code in [
        "use crate::late::Thing;",
        "use crate::{Fine, Thing};",
        "use crate::{early::{a, b}, late::{self, c}};",
        "use crate::Alias;",
        "use super::super::late;",
        "fn f() { crate::late::run::<u8>() }",
        "macro_rules! m { () => { $crate::late::run() } }",
    ] {
        assert!(faults_of(code) > 0, "{code}");
    }
    assert_eq!(
        faults_of("/// [crate::Thing]\nuse crate::Fine;\nuse super::x;"),
        0
    );
    assert_eq!(
        faults(&[("lib".into(), "".into()), ("new".into(), "".into())], &[]).len(),
        1
    );
}

/// Each file's module, with slashes, and its text.
fn sources(folder: &Path, module: &str) -> Vec<(String, String)> {
    let paths = fs::read_dir(folder).unwrap();
    let of_path = |path: PathBuf| {
        let inner = match path.file_stem().unwrap().to_str().unwrap() {
            "mod" => module.to_owned(),
            name => format!("{module}/{name}")
                .trim_start_matches('/')
                .to_owned(),
        };
        match path.is_dir() {
            true => sources(&path, &inner),
            false => vec![(inner, fs::read_to_string(path).unwrap())],
        }
    };
    paths
        .flat_map(|entry| of_path(entry.unwrap().path()))
        .collect()
}

fn faults(sources: &[(String, String)], order: &[&str]) -> Vec<String> {
    let rank = |path: &str| {
        let holds = |folder: &&str| format!("{path}/").starts_with(&format!("{folder}/"));
        order.iter().position(holds)
    };
    let (_, root) = sources.iter().find(|(module, _)| module == "lib").unwrap();
    let exports: BTreeMap<String, String> = (paths(root, "pub use ").into_iter())
        .map(|path| (path.rsplit('/').next().unwrap().to_owned(), path))
        .collect();
    let mut faults = Vec::new();
    for (module, code) in sources.iter().filter(|(module, _)| module != "lib") {
        let Some(own) = rank(module) else {
            faults.push(format!("{module} has no place in the order"));
            continue;
        };
        let absolute = paths(code, "crate::").into_iter().map(|path| {
            let first = path.split('/').next().unwrap();
            exports.get(first).cloned().unwrap_or(path)
        });
        let relative = paths(code, "super::").into_iter().map(|path| {
            let mut whole: Vec<&str> = module.split('/').collect();
            whole.pop();
            for name in path.split('/') {
                match name {
                    "super" => _ = whole.pop(),
                    name => whole.push(name),
                }
            }
            whole.join("/")
        });
        let later = (absolute.chain(relative)).filter(|path| rank(path) > Some(own));
        faults.extend(later.map(|path| format!("{module} imports {path}")));
    }
    faults
}

/// The paths that follow `start` outside comments, with slashes. Braces are expanded, and an alias is a last part.
fn paths(code: &str, start: &str) -> Vec<String> {
    let code = Regex::new("//.*").unwrap().replace_all(code, "");
    let token = Regex::new(r"\w+|::|\S").unwrap();
    let mut paths = Vec::new();
    for (at, _) in code.match_indices(start) {
        let (mut path, mut groups) = (Vec::new(), Vec::new());
        let mut expects_name = true;
        for token in token
            .find_iter(&code[at + start.len()..])
            .map(|found| found.as_str())
        {
            match token {
                "::" | "as" => expects_name = true,
                "{" if expects_name => groups.push(path.len()),
                name if expects_name && name != "}" => {
                    path.push(name);
                    expects_name = false;
                }
                end => {
                    paths.push(path.join("/"));
                    if end == "}" {
                        groups.pop();
                    }
                    let Some(&length) = groups.last() else { break };
                    path.truncate(length);
                    expects_name = end == ",";
                }
            }
        }
    }
    paths
}
