//! No file imports, directly or through others, a file that imports it.
//!
//! A name counts as an import of the file that defines it, whatever re-exports lie between.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenTree};

use super::source::{Source, inside, is, list, sources, starts_with};

/// The parts of `a::b::C`.
type NamePath = Vec<String>;

/// What one file says about names.
#[derive(Default)]
struct Module {
    file: String,
    /// The names that its `use` items bring in, and what each stands for. A glob's name is `*`.
    aliases: Vec<(String, NamePath)>,
    /// What its own code refers to, which a `pub use` alone does not.
    references: Vec<NamePath>,
    definitions: BTreeSet<String>,
}

impl Module {
    fn scan(&mut self, tokens: &[TokenTree]) {
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let before = &tokens[..at];
            let follows = |texts: &[&str]| {
                before.last().is_some_and(|last| texts.iter().any(|text| is(last, text)))
            };
            match token {
                TokenTree::Group(group) => self.scan(&list(group.stream())),
                TokenTree::Ident(word) if word == "use" => {
                    let is_reexport = before.iter().rev().take(2).any(|token| is(token, "pub"));
                    let (aliases, length) = paths(&[], &tokens[at + 1..]);
                    if !is_reexport {
                        self.references.extend(aliases.iter().map(|(_, path)| path.clone()));
                    }
                    self.aliases.extend(aliases);
                    at += length;
                }
                TokenTree::Ident(_) if follows(&["mod", "."]) => {}
                TokenTree::Ident(word)
                    if follows(&["fn", "struct", "enum", "trait", "type", "const", "static"]) =>
                {
                    self.definitions.insert(word.to_string());
                }
                TokenTree::Ident(word) => {
                    let (found, length) = paths(&[], &tokens[at..]);
                    let next = &tokens[at + 1..];
                    let is_call = next.first().and_then(|t| inside(t, Delimiter::Parenthesis));
                    // A lone lower-case word is a variable, even if a module has its name.
                    if length > 1
                        || is_call.is_some()
                        || word.to_string().starts_with(char::is_uppercase)
                    {
                        self.references.extend(found.into_iter().map(|(_, path)| path));
                    }
                    at += length - 1;
                }
                _ => {}
            }
            at += 1;
        }
    }
}

/// The paths that `tokens` begin with, such as `a::{b, c as d}`, each with the name that it brings
/// in, and how many tokens they take.
fn paths(prefix: &[String], tokens: &[TokenTree]) -> (Vec<(String, NamePath)>, usize) {
    let (mut path, mut at) = (prefix.to_vec(), 0);
    while let Some(token) = tokens.get(at) {
        if let Some(branches) = inside(token, Delimiter::Brace) {
            let branches = branches.split(|token| is(token, ",")).filter(|list| !list.is_empty());
            return (branches.flat_map(|branch| paths(&path, branch).0).collect(), at + 1);
        }
        if !matches!(token, TokenTree::Ident(_)) && !is(token, "*") {
            break;
        }
        if !is(token, "self") || path.is_empty() {
            path.push(token.to_string());
        }
        at += 1;
        if !starts_with(&tokens[at..], &[":", ":"]) {
            break;
        }
        at += 2;
    }
    let renamed = tokens.get(at + 1).filter(|_| is(&tokens[at], "as")).map(TokenTree::to_string);
    (vec![(renamed.or(path.last().cloned()).unwrap_or_default(), path)], at)
}

/// Every module, by its crate's folder and its path in the crate.
struct Modules(BTreeMap<NamePath, Module>);

impl Modules {
    fn of(sources: &[Source]) -> Self {
        let modules = sources.iter().map(|source| {
            let parts = source.path.trim_end_matches(".rs").split('/');
            let place = parts.filter(|part| !["src", "mod", "lib"].contains(part)).map(Into::into);
            let mut module = Module { file: source.path.clone(), ..Module::default() };
            module.scan(&source.tokens());
            (place.collect(), module)
        });
        Self(modules.collect())
    }

    /// The files that define `path`, as it is written in the module at `place`. There is one for
    /// each platform that defines it, and none for another crate's name.
    fn definers(&self, place: &[String], path: &[String], depth: usize) -> Vec<&str> {
        let Some(module) = self.0.get(place).filter(|_| depth < 16) else { return Vec::new() };
        let Some((name, rest)) = path.split_first().filter(|(name, _)| *name != "*") else {
            // A folder's name stands for its re-exports, which count where they are used.
            let is_folder = module.file.ends_with("/mod.rs") || place.len() == 1;
            return if is_folder { Vec::new() } else { vec![&module.file] };
        };
        let child = [place, std::slice::from_ref(name)].concat();
        let next = match name.as_str() {
            "crate" => Some(&place[..1]),
            "super" => Some(&place[..place.len() - 1]),
            "self" => Some(place),
            _ => Some(&child[..]).filter(|child| self.0.contains_key(*child)),
        };
        if let Some(next) = next {
            return self.definers(next, rest, depth + 1);
        }
        if module.definitions.contains(name) && rest.first().is_none_or(|_| is_type(name)) {
            return vec![&module.file];
        }
        let targets = module.aliases.iter().filter_map(|(alias, target)| match alias.as_str() {
            "*" if target[0] != *name => Some([&target[..target.len() - 1], path].concat()),
            _ if alias == name && target[0] != *name => Some([target, rest].concat()),
            _ => None,
        });
        targets.flat_map(|target| self.definers(place, &target, depth + 1)).collect()
    }

    /// For each file, the other files that it imports, with one name that it takes from each.
    fn imports(&self) -> BTreeMap<&str, BTreeMap<&str, String>> {
        let mut imports = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (place, module) in &self.0 {
            let own = imports.entry(module.file.as_str()).or_default();
            for path in &module.references {
                for file in self.definers(place, path, 0) {
                    own.entry(file).or_insert_with(|| path.join("::"));
                }
            }
            own.remove(module.file.as_str());
        }
        imports
    }
}

fn is_type(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// Every import that lies on a circle.
fn circular_imports(sources: &[Source]) -> Vec<String> {
    let modules = Modules::of(sources);
    let imports = modules.imports();
    let leads_to = |from, to| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![from]);
        while let Some(file) = pending.pop() {
            pending.extend(imports[file].keys().filter(|next| seen.insert(**next)));
        }
        seen.contains(to)
    };
    let mut circular = Vec::new();
    for (&file, imported) in &imports {
        for (other, name) in imported.iter().filter(|(other, _)| leads_to(**other, file)) {
            circular.push(format!("{file} imports {other} ({name})"));
        }
    }
    circular
}

#[test]
fn no_files_import_each_other() {
    let circular = circular_imports(&sources());
    assert!(circular.is_empty(), "these imports lie on circles:\n{}", circular.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    let reexports = "mod a; mod b; pub use a::A; pub(crate) use self::b::{B as Renamed};";
    let with_code = format!("{reexports} pub struct Own(A);");
    for (folder, a, b, count) in [
        (reexports, "use super::b::B;", "", 0),
        (reexports, "use super::Renamed;", "fn f(a: u8) { a; \"super::A\"; }", 0),
        (reexports, "use super::Renamed;", "mod tests { use crate::x::A; }", 0),
        (reexports, "use super::b::B;", "use super::a::A;", 2),
        (reexports, "use super::{Renamed};", "use crate::{x::{A}};", 2),
        (reexports, "use super::b::{self};", "fn f() { vec![crate::x::A::new()] }", 2),
        (reexports, "use crate::x; fn f() -> x::Renamed {}", "use super::a::*;", 2),
        ("pub use a::*; pub use b::*;", "use super::B;", "use super::A;", 2),
        (&with_code, "", "use super::Own;", 0),
        (&with_code, "use super::b::B;", "use super::Own;", 3),
    ] {
        let sources = [
            Source::new("daemon/src/lib.rs", "mod x;"),
            Source::new("daemon/src/x/mod.rs", folder),
            Source::new("daemon/src/x/a.rs", &format!("pub struct A; {a}")),
            Source::new("daemon/src/x/b.rs", &format!("pub struct B; {b}")),
        ];
        assert_eq!(circular_imports(&sources).len(), count, "{folder} | {a} | {b}");
    }
}
