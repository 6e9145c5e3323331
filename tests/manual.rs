//! The manual's links lead somewhere, and it leaves out no page and no command.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Home;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn read(page: &Path) -> String {
    fs::read_to_string(page).unwrap()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

fn pages_under(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() {
        entries(&path).flat_map(pages_under).collect()
    } else {
        Vec::from_iter(is_page(&path).then_some(path))
    }
}

/// The text outside code blocks.
fn prose(page: &Path) -> String {
    read(page).split("```").step_by(2).collect()
}

/// The file and the anchor of each link within the repository.
fn links(page: &Path) -> Vec<(PathBuf, String)> {
    let text = prose(page);
    let targets = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
    let resolve = |target: &str| {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        (
            if file.is_empty() { page.into() } else { page.with_file_name("").join(file) },
            anchor.into(),
        )
    };
    targets.filter(|target| !target.contains("://")).map(resolve).collect()
}

/// As GitHub makes them from the headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_and_anchor_exists() {
    let pages = entries(root()).filter(|path| is_page(path));
    let mut broken = Vec::new();
    for page in pages.chain(pages_under(root().join("docs"))) {
        for (file, anchor) in links(&page) {
            if !file.exists() || !(anchor.is_empty() || anchors(&file).contains(&anchor)) {
                broken.push(format!("{} -> {}#{anchor}", page.display(), file.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let linked = links(&root().join("README.md"));
    let pages = pages_under(root().join("docs"));
    assert!(!pages.is_empty());
    for page in pages {
        assert!(linked.iter().any(|(file, _)| *file == page), "{} is left out", page.display());
    }
}

#[test]
fn every_command_is_in_the_table() {
    let (help, page) = (Home::empty().run(&["--help"]).success(), root().join("docs/commands.md"));
    let list = help.split_once("Commands:\n").unwrap().1.split_once("\n  help ").unwrap().0;
    for command in list.lines().map(|line| line.split_whitespace().next().unwrap()) {
        assert!(read(&page).contains(&format!("\n| `{command}")), "{command} is left out");
    }
}
