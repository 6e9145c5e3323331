//! A second name for a program.

use std::io;
use std::path::Path;

/// Makes `link` start `program`, even from a folder whose own files may not be run.
pub fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(program, link)
}
