//! Where the files are, who can get at them, and whether the database is intact.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use bearerd_client::transport;
use bearerd_proto::Paths;

use super::finding::Finding;
use super::observed::Observed;
use crate::lifecycle::locks;
use crate::{log, os};

pub fn check(Observed { paths, .. }: &Observed) -> Vec<Finding> {
    let mut folders = vec![paths.folder()];
    folders.extend(paths.token_cache().parent().filter(|&folder| folder != paths.folder()));
    let mut findings: Vec<_> = folders.iter().filter_map(|folder| flaw(folder, true)).collect();
    findings.extend(flaw(&locks::holders_folder(paths), true).filter(|_| paths.folder().is_dir()));
    findings.extend(files(paths).iter().filter_map(|file| flaw(file, false)));
    findings.extend(transport::endpoint(paths).err().as_ref().map(Finding::failed));
    if findings.is_empty() {
        let state =
            |folder: &Path| if folder.exists() { "is in order" } else { "is made at first use" };
        let fine =
            |folder: &&Path| Finding::fine(format!("{} {}", folder.display(), state(folder)));
        findings.extend(folders.iter().map(fine));
    }
    findings
}

pub fn check_database(Observed { paths, stored, .. }: &Observed) -> Vec<Finding> {
    let path = paths.credentials();
    let intact = path.exists().then(|| Finding::fine(format!("{} is intact", path.display())));
    stored.trouble.as_ref().map(Finding::failed).or(intact).into_iter().collect()
}

fn files(paths: &Paths) -> Vec<PathBuf> {
    let with_journal =
        |file: PathBuf| ["db", "db-wal", "db-shm"].map(|end| file.with_extension(end));
    let databases =
        [paths.token_cache().into(), paths.credentials()].into_iter().flat_map(with_journal);
    let entries = paths.folder().read_dir().into_iter().flatten().flatten().map(|it| it.path());
    databases
        .chain(entries.filter(|path| path.extension().is_some_and(|end| end == "lock")))
        .chain([paths.socket(), paths.log(), log::predecessor(&paths.log())])
        .collect()
}

fn flaw(path: &Path, is_folder: bool) -> Option<Finding> {
    let (fact, fix) = match path.metadata() {
        // What lies under a folder that is not one has been reported with that.
        Err(error) if !is_folder && error.kind() == ErrorKind::NotADirectory => return None,
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        Err(error) => (
            format!("cannot be reached: {error}"),
            "check the folders above it, or set BEARERD_HOME".into(),
        ),
        Ok(found) if found.is_dir() != is_folder => {
            let kind = if is_folder { "folder" } else { "file" };
            (format!("is not a {kind}"), "move it away".into())
        }
        Ok(found) => os::access_flaw(&found)?,
    };
    Some(Finding::wrong(format!("{} {fact}", path.display()), fix))
}
