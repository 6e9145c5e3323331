//! Which top-level module may import which, and who may name an issuer or a platform.

use std::fs;

use super::source::{Source, root, sources};

const ISSUERS: [&str; 6] = ["ls", "kis", "kiwoom", "dbsec", "toss", "nh"];
const PLATFORMS: [&str; 5] = ["unix", "windows", "target_os", "target_family", "target_env"];

impl Source {
    fn is_in(&self, places: &[&str]) -> bool {
        places.iter().any(|place| self.path.starts_with(place))
    }

    /// The top-level module of the daemon that it is part of.
    fn module(&self) -> Option<&str> {
        let name = self.path.strip_prefix("daemon/src/")?.split(['/', '.']).next()?;
        Some(name).filter(|name| !["lib", "main"].contains(name))
    }

    /// The first name of each path that begins at the crate's root.
    fn imports(&self) -> Vec<&str> {
        let depth = self.path.trim_end_matches("/mod.rs").matches('/').count() - 1;
        let climb = "super::".repeat(depth);
        let paths = ["crate::", &climb].map(|root| self.code.split(root).skip(1).collect());
        paths.into_iter().flat_map(|paths: Vec<_>| paths).flat_map(first_names).collect()
    }
}

/// `a` of `a::b`, and `a` and `c` of `{a::{b}, c}`.
fn first_names(path: &str) -> Vec<&str> {
    if !path.starts_with('{') {
        return vec![first_name(path)];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (at, mark) in path.match_indices(['{', '}', ',']) {
        depth += i32::from(mark == "{") - i32::from(mark == "}");
        match depth {
            0 => break,
            1 if mark != "}" => names.push(first_name(path[at + 1..].trim_start())),
            _ => {}
        }
    }
    names
}

fn first_name(path: &str) -> &str {
    path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// The daemon's modules, from the top of the page's table to its bottom.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `daemon/src/"));
    let mut layers: Vec<_> = rows.map(|row| first_name(row).to_owned()).collect();
    layers.dedup();
    layers
}

/// The files of which `is_faulty` holds.
fn faulty(is_faulty: impl Fn(&Source) -> bool) -> Vec<String> {
    sources().into_iter().filter(is_faulty).map(|source| source.path).collect()
}

#[test]
fn the_table_lists_each_module_once() {
    let (sources, mut listed) = (sources(), layers());
    let mut modules: Vec<_> = sources.iter().filter_map(Source::module).collect();
    modules.sort_unstable();
    modules.dedup();
    listed.sort_unstable();
    assert_eq!(listed, modules);
}

#[test]
fn imports_run_down_the_table() {
    let layers = layers();
    let rank = |name: &str| layers.iter().position(|layer| layer == name);
    let mut upwards = Vec::new();
    for source in &sources() {
        let Some(own) = source.module().and_then(rank) else { continue };
        let above = |name: &&str| rank(name).is_some_and(|other| other < own);
        let imports = source.imports().into_iter().filter(above);
        upwards.extend(imports.map(|name| format!("{} imports {name}", source.path)));
    }
    assert_eq!(upwards, [""; 0]);
}

#[test]
fn the_daemons_own_clients_use_none_of_its_insides() {
    let reaches_in = |source: &Source| {
        matches!(source.module(), Some("gateway" | "bridge" | "holder" | "hosts"))
            && source
                .imports()
                .iter()
                .any(|name| ["ipc", "calls", "credential", "store"].contains(name))
    };
    assert_eq!(faulty(reaches_in), [""; 0]);
}

#[test]
fn only_the_issuers_the_sandbox_and_the_demo_name_an_issuer() {
    let may = ["issuer/", "sandbox/", "cli/sandbox.rs", "cli/demo/"];
    let names_one = |source: &Source| {
        let product = source.code.split("#[cfg(test)]\nmod tests").next().unwrap().to_lowercase();
        !may.iter().any(|place| source.is_in(&[&format!("daemon/src/{place}")]))
            && product.split(|c: char| !c.is_ascii_alphabetic()).any(|word| ISSUERS.contains(&word))
    };
    assert_eq!(faulty(names_one), [""; 0]);
}

#[test]
fn only_os_the_transports_and_the_paths_ask_for_the_platform() {
    let asks = |line: &str| {
        line.contains("cfg")
            && !line.contains("(test,")
            && PLATFORMS.iter().any(|platform| line.contains(platform))
    };
    let is_out_of_place = |source: &Source| {
        !source.is_in(&["daemon/src/os/", "client/src/transport/", "proto/src/paths.rs"])
            && source.code.lines().any(asks)
    };
    assert_eq!(faulty(is_out_of_place), [""; 0]);
}

#[test]
fn an_import_is_found_however_it_is_written() {
    let code = "use crate::{a, b::{x, y}, c::z};\nuse super::x;\nsuper::super::d::f(crate::e::F)";
    let source = Source::new("daemon/src/cli/token.rs", code);
    assert_eq!(source.imports(), ["a", "b", "c", "e", "d"]);
}
