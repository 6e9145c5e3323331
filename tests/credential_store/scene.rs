//! A user, a server, and the steps of a login between them.

use std::fs;
use std::path::{Path, PathBuf};

use bearerd_proto::{Done, LoginRequest, LoginStep, Request, Result, Stored};
use serde_json::{Value, json};
use url::Url;

use crate::support::{Finished, Home, ProtectedServer, Wire};

pub struct Scene {
    pub home: Home,
    pub server: ProtectedServer,
    pub url: String,
    /// Where the tests' file and command stores keep the document.
    pub file: PathBuf,
}

impl Scene {
    pub fn new() -> Self {
        let (home, server) = (Home::empty().capped(), ProtectedServer::start());
        let (url, file) = (server.url(), home.root().join("login.json"));
        Self { home, server, url, file }
    }

    pub fn with_file() -> Self {
        let scene = Self::new();
        scene.configure(&file_store(&scene.file));
        scene
    }

    pub fn configure(&self, settings: &str) {
        self.home.configure(format!("[server.\"{}\"]\n{settings}\n", self.url));
    }

    /// Returns the `state` of a login that waits for consent.
    pub fn begin_login(&self) -> String {
        self.home.run(&["start"]).success();
        let request =
            LoginRequest { account: self.url.clone(), by_user: true, ..LoginRequest::default() };
        let LoginStep::Browser { url, .. } =
            self.home.client().call(&Request::Login(request)).unwrap()
        else {
            panic!("no consent was asked for");
        };
        Url::parse(&url).unwrap().query_pairs().find(|(name, _)| name == "state").unwrap().1.into()
    }

    pub fn consent(&self, state: &str) -> Result<Done> {
        let url = format!("http://127.0.0.1/?code=the-code&state={state}");
        self.home.client().call(&Request::Redirect { account: self.url.clone(), url })
    }

    /// Returns the login's `state`.
    pub fn log_in(&self) -> String {
        let state = self.begin_login();
        self.consent(&state).unwrap();
        state
    }

    /// With `bearerd login`, which says whose environment it has.
    pub fn log_in_by_command(&self) {
        let mut login = self.home.spawn(&["login", &self.url]);
        login.wait_for_message("state=");
        let said = login.stderr();
        self.consent(said.split("state=").nth(1).unwrap().split('&').next().unwrap()).unwrap();
        login.finish().success();
    }

    pub fn token(&self) -> Finished {
        self.home.run(&["token", &self.url])
    }

    pub fn refuse(&self, token: &str) -> String {
        self.home.run_with_input(&["token", &self.url, "--refused"], token).success()
    }

    pub fn text(&self) -> String {
        fs::read_to_string(&self.file).unwrap()
    }

    pub fn document(&self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// Changes the document while no daemon runs.
    pub fn edit(&self, change: impl FnOnce(&mut Value)) {
        self.home.stop();
        let mut document = self.document();
        change(&mut document);
        fs::write(&self.file, document.to_string()).unwrap();
    }
}

pub fn file_store(path: &Path) -> String {
    format!("store = {{ file = {} }}", json!(path))
}

pub fn save(wire: &mut Wire, name: &str, text: &str) -> Result<Done> {
    wire.send(Request::StoreSave { name: name.into(), text: text.into() }.encode());
    wire.reply()
}

pub fn load(wire: &mut Wire, name: &str) -> Result<Option<String>> {
    wire.send(Request::StoreLoad { name: name.into() }.encode());
    wire.reply().map(|Stored { text }| text)
}

/// A home that has `bytes` as its `credentials.db`, and no other file.
pub fn home_with(bytes: &[u8]) -> Home {
    let home = Home::empty();
    fs::create_dir(home.paths().folder()).unwrap();
    fs::write(home.paths().credentials(), bytes).unwrap();
    home
}
