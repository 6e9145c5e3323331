//! A child with no console window, which can be ended. What it has started is not ended with it.

use std::io;
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};

use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

pub fn spawn_group(command: &mut Command) -> io::Result<Child> {
    command.creation_flags(CREATE_NO_WINDOW).spawn()
}

pub fn kill_group(child: &mut Child) -> io::Result<()> {
    child.kill()
}
