//! A small disk that can really be full or read-only. Mounting one takes root.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::thread::{UnshareFlags, unshare_unsafe};

/// A tmpfs that only the calling thread sees, with the threads and processes that it then starts.
/// So a test that is killed leaves no mount behind.
pub struct Disk(PathBuf);

impl Disk {
    /// Fails the test if this user may not mount one. Mark that test `#[ignore]`.
    #[track_caller]
    pub fn require(folder: &Path) -> Self {
        Self::mount(folder).expect("this test needs root, to mount a tmpfs")
    }

    /// `None` if this user may not mount one.
    pub fn mount(folder: &Path) -> Option<Self> {
        fs::create_dir_all(folder).unwrap();
        #[expect(unsafe_code)]
        // SAFETY: the table of descriptors stays shared.
        let alone = unsafe { unshare_unsafe(UnshareFlags::NEWNS) }.is_ok();
        let mounted = alone
            && mount(&["--make-rprivate"], Path::new("/"))
            && mount(&["-t", "tmpfs", "-o", "size=16m,mode=700", "tmpfs"], folder);
        if !mounted {
            eprintln!("no disk faults: this user cannot mount a tmpfs");
        }
        mounted.then(|| Self(folder.into()))
    }

    /// Where it is mounted.
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Gives it another size than its first 16 MiB.
    pub fn resize(&self, mebibytes: u64) {
        assert!(mount(&["-o", &format!("remount,size={mebibytes}m")], &self.0));
    }

    /// Takes all the space that is free now.
    pub fn fill(&self) {
        let ballast = self.0.join("ballast");
        let mut file = File::options().append(true).create(true).mode(0o600).open(ballast).unwrap();
        let error = io::copy(&mut io::repeat(1), &mut file).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    /// Undoes [`fill`](Self::fill).
    pub fn make_room(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }

    /// Makes it read-only during `work`. Files that are open stay writable: Linux allows no more.
    pub fn read_only(&self, work: impl FnOnce()) {
        assert!(mount(&["-o", "bind,ro", self.0.to_str().unwrap()], &self.0));
        let _cover = Self(self.0.clone());
        work();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).output();
    }
}

fn mount(options: &[&str], folder: &Path) -> bool {
    let mount = Command::new("mount").args(options).arg(folder).output();
    mount.is_ok_and(|mount| mount.status.success())
}
