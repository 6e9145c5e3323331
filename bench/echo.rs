//! The floor: a process that answers every read with fixed bytes, and does nothing else.

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;

use crate::contender::Contender;
use crate::process::Process;

/// The first argument that makes this program the echo server.
pub const ROLE: &str = "--echo";

pub struct Echo {
    pub contender: Contender,
    _process: Process,
}

impl Echo {
    /// An echo that moves the same bytes as `model`.
    pub fn like(model: &Contender) -> Self {
        let socket = model.socket.with_file_name("echo.sock");
        let mut command = Command::new(std::env::current_exe().expect("this program has a path"));
        command.arg(ROLE).arg(&socket).arg(str::from_utf8(&model.reply).expect("a reply is text"));
        let process = Process::listening(&mut command, &socket);
        Self { contender: Contender { name: "echo", socket, ..model.clone() }, _process: process }
    }
}

/// Serves one connection at a time with blocking calls: no event loop, no parsing, no peer check.
pub fn serve(socket: &Path, reply: &[u8]) -> ! {
    let listener = UnixListener::bind(socket).expect("the socket is free");
    let mut buffer = [0; 1024];
    loop {
        let (mut stream, _) = listener.accept().expect("a client connects");
        while matches!(stream.read(&mut buffer), Ok(1..)) && stream.write_all(reply).is_ok() {}
    }
}
