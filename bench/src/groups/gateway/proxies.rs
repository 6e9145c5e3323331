//! The two contenders, each in front of the same origin.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use crate::daemon::User;
use crate::issuer::USUAL;
use crate::process::{self, Process, wait_for};

pub struct Proxy {
    pub address: String,
    pub process: Process,
}

impl Proxy {
    /// Each call takes its turn from the daemon, within a limit that is too high to be met.
    pub fn gateway(user: &User) -> Self {
        fs::write(user.paths.config(), "[limits.ls]\nt1102 = 1000000")
            .expect("the folder is writable");
        let script = format!("echo $LS_BASEURL_{}; read line", USUAL.to_uppercase());
        let mut run = user.bearerd(&["run", "--", "/bin/sh", "-c", &script]);
        let mut process =
            Process(run.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("it starts"));
        let (stdout, mut url) = (process.0.stdout.take().expect("it is piped"), String::new());
        BufReader::new(stdout).read_line(&mut url).expect("the child prints");
        Self { address: url.trim().replace("http://", ""), process }
    }

    pub fn nginx(user: &User, origin: &str) -> Self {
        let free = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
        let (address, folder) = (free.expect("a port is free").to_string(), user.paths.folder());
        let settings =
            include_str!("nginx.conf").replace("@ORIGIN@", origin).replace("@ADDRESS@", &address);
        fs::write(folder.join("nginx.conf"), settings).expect("the folder is writable");
        let mut command = process::command(super::NGINX, folder);
        let process =
            Process::silent(command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder));
        wait_for("nginx", || TcpStream::connect(&address).is_ok());
        Self { address, process }
    }
}
