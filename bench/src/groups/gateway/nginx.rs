//! nginx in front of the origin.

use std::fs;
use std::net::TcpStream;

use crate::caller::Way;
use crate::daemon::User;
use crate::peers::NGINX;
use crate::process::{self, Process, wait_for};

pub fn start(user: &User, origin: &str) -> (Process, Way) {
    let (address, folder) = (process::free_address().to_string(), user.paths.folder());
    let settings =
        include_str!("nginx.conf").replace("@ORIGIN@", origin).replace("@ADDRESS@", &address);
    fs::write(folder.join("nginx.conf"), settings).expect("the folder is writable");
    let mut command = process::command(NGINX, folder);
    let process =
        Process::silent(command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder));
    wait_for(NGINX, || TcpStream::connect(&address).is_ok());
    (process, Way::plain(&address))
}
