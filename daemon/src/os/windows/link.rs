//! A second name for a program.

use std::path::Path;
use std::{fs, io};

/// Makes `link` start `program`. It is a copy: a symbolic link takes a privilege, and a hard link
/// to a running program cannot be removed.
pub fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    fs::copy(program, link).map(drop)
}
