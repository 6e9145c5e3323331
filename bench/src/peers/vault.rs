//! Vault's caching proxy, in front of a development server that leases the token as a secret.

use std::fs;
use std::io::{BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::Peer;
use crate::caller::read_head;
use crate::contender::{Contender, Server};
use crate::daemon::folder;
use crate::issuer::{self, USUAL};
use crate::process::{self, Process, output, wait_for};

pub const VAULT: &str = "Vault";
const REQUEST: &str = "GET /v1/secret/token HTTP/1.1\r\nHost: vault\r\n\r\n";
const POLICY: &str = r#"path "secret/*" { capabilities = ["read"] }"#;

pub struct Vault {
    _server: Process,
    home: TempDir,
}

impl Vault {
    /// `None` if it is not installed.
    pub fn set_up() -> Option<Self> {
        process::find("vault")?;
        let home = folder();
        let address = process::free_address();
        let serve = format!("server -dev -dev-leased-kv -dev-listen-address={address}");
        let server = Process::silent(&mut vault(home.path(), &serve));
        let origin = format!("http://{address}");
        let admin = |line: &str| {
            let mut command = vault(home.path(), line);
            command.env("VAULT_ADDR", &origin);
            command
        };
        let write = |name, text: &str| fs::write(home.path().join(name), text).expect("it is ours");

        let store = format!("write secret/token ttl=10h value={}", issuer::token(USUAL));
        wait_for("Vault", || admin(&store).output().is_ok_and(|done| done.status.success()));
        write("policy.hcl", POLICY);
        output(&mut admin("policy write reader policy.hcl"));
        output(&mut admin("auth enable approle"));
        output(&mut admin("write auth/approle/role/a token_policies=reader token_ttl=10h"));
        write("role", &output(&mut admin("read -field=role_id auth/approle/role/a/role-id")));
        write("id", &output(&mut admin("write -f -field=secret_id auth/approle/role/a/secret-id")));
        write("proxy.json", &proxy_settings(&origin, &socket(home.path())));
        // The server left its root token here, and the command is to use the proxy's.
        fs::remove_file(home.path().join(".vault-token")).expect("the server wrote it");
        Some(Self { _server: server, home })
    }
}

impl Peer for Vault {
    fn name(&self) -> &'static str {
        VAULT
    }

    fn server(&self) -> Server {
        let (home, socket) = (self.home.path(), socket(self.home.path()));
        let logged_in = home.join("sink");
        let _ = fs::remove_file(&logged_in);
        let process = Process::listening(&mut vault(home, "proxy -config=proxy.json"), &socket);
        // It writes the file a moment before it uses the login itself.
        wait_for("the proxy's login", || logged_in.exists() && grants_request(&socket));
        // Each answer of the server has a new id, so only the cache can repeat this reply.
        let contender = Contender::learn(VAULT, socket, REQUEST.into(), &issuer::token(USUAL));
        Server { contender, process }
    }

    fn token_command(&self) -> Command {
        let mut command = vault(self.home.path(), "read -field=value secret/token");
        command.env("VAULT_ADDR", format!("unix://{}", socket(self.home.path()).display()));
        command
    }
}

fn grants_request(socket: &Path) -> bool {
    let mut stream = UnixStream::connect(socket).expect("the proxy listens");
    stream.write_all(REQUEST.as_ref()).expect("the proxy reads");
    read_head(&mut BufReader::new(stream)).starts_with("http/1.1 200")
}

fn socket(home: &Path) -> PathBuf {
    home.join("proxy.sock")
}

fn proxy_settings(origin: &str, socket: &Path) -> String {
    let login = json!({
        "role_id_file_path": "role",
        "secret_id_file_path": "id",
        "remove_secret_id_file_after_reading": false,
    });
    let settings = json!({
        "vault": {"address": origin},
        "auto_auth": {
            "method": [{"type": "approle", "config": login}],
            "sinks": [{"sink": {"type": "file", "config": {"path": "sink"}}}],
        },
        "api_proxy": {"use_auto_auth_token": true},
        "cache": {},
        "listener": [{"unix": {"address": socket, "tls_disable": true}}],
        // By default it logs every request.
        "log_level": "error",
    });
    settings.to_string()
}

fn vault(home: &Path, line: &str) -> Command {
    let mut command = process::command("vault", home);
    command.args(line.split(' ')).current_dir(home);
    // Without these, libraries inside it look for cloud metadata services and for updates.
    command.env("AWS_EC2_METADATA_DISABLED", "true").env("CHECKPOINT_DISABLE", "1");
    command.env("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true");
    command
}
