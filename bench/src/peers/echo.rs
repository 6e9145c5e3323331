//! The floor, which is `bench/echo.c`.

use crate::contender::{Contender, Server};
use crate::process::{self, Process};

pub const FLOOR: &str = "echo";

/// An echo that moves the same bytes as `model`.
pub fn echo(model: &Contender) -> Server {
    let socket = model.socket.with_file_name("echo.sock");
    let mut command = process::command(process::provided("ECHO"), "/".as_ref());
    command.arg(&socket).arg(str::from_utf8(&model.reply).expect("a reply is text"));
    let process = Process::listening(&mut command, &socket);
    Server { contender: Contender { name: FLOOR, socket, ..model.clone() }, process }
}
