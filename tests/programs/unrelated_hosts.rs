//! What is no broker's works under `run` as it does without: launchers that download the program,
//! and calls to other hosts.

use std::fs;

use serde_json::json;

use super::internet::Internet;
use super::{PRICE, python, script, wrapped, write};
use crate::support::{FakeLs, Home, Process, assert_says, response};

const ORIGIN: &str = "https://unrelated.test";
const WHEEL: &str = "quote-1.0-py3-none-any.whl";
const PAGE: &str = "hello";

/// A Python package whose command runs curl's script, as a launched server runs its own helpers.
fn wheel(home: &Home) -> Vec<u8> {
    let source = format!(
        "import subprocess\ndef main() -> int:\n    return subprocess.call(['sh', {:?}])\n",
        script("use_curl.sh")
    );
    write(home, "quote.py", source);
    for (name, text) in [
        ("METADATA", "Metadata-Version: 2.1\nName: quote\nVersion: 1.0\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("entry_points.txt", "[console_scripts]\nquote = quote:main\n"),
        ("RECORD", "quote.py,,\n"),
    ] {
        write(home, &format!("quote-1.0.dist-info/{name}"), text);
    }
    let zip = ["-m", "zipfile", "-c", WHEEL, "quote.py", "quote-1.0.dist-info"];
    Process::spawn(home.program(&python("uv")).args(zip)).finish().success();
    fs::read(home.root().join(WHEEL)).unwrap()
}

/// Serves a page, a Python index and an npm registry, each with a package `quote`.
fn publish_unrelated_host(internet: &Internet, home: &mut Home) -> FakeLs {
    let mut manifest = json!({ "name": "quote", "version": "1.0.0", "bin": { "quote": "q.mjs" } });
    write(home, "package/package.json", manifest.to_string());
    write(home, "package/q.mjs", fs::read(script("use_fetch.mjs")).unwrap());
    Process::spawn(home.program("tar").args(["czf", "quote.tgz", "package"])).finish().success();
    let tarball = fs::read(home.root().join("quote.tgz")).unwrap();
    manifest["dist"] = json!({ "tarball": format!("{ORIGIN}/quote.tgz") });
    let versions = json!({ "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": manifest } });

    let (server, wheel) = (FakeLs::start(), wheel(home));
    server.script(move |request| match &request.uri().path()[1..] {
        "page" => response(200, &[], PAGE),
        "simple/quote/" => {
            response(200, &[("content-type", "text/html")], format!("<a href='/{WHEEL}'></a>"))
        }
        WHEEL => response(200, &[], wheel.clone()),
        "npm/quote" => response(200, &[], versions.to_string()),
        "quote.tgz" => response(200, &[], tarball.clone()),
        _ => response(404, &[], ""),
    });
    internet.publish(ORIGIN, &server);
    home.set("UV_DEFAULT_INDEX", format!("{ORIGIN}/simple")).set("UV_PYTHON", python("uv"));
    home.set("npm_config_registry", format!("{ORIGIN}/npm/"));
    // Node reads no OS's store.
    home.set("NODE_EXTRA_CA_CERTS", internet.authority.file());
    server
}

fn everything_works(internet: &Internet, home: &mut Home) {
    let _server = publish_unrelated_host(internet, home);
    assert_says(&wrapped(home, &["uvx", "quote"]), &[PRICE]);
    assert_says(&wrapped(home, &["npx", "--yes", "quote"]), &[PRICE]);
    assert_eq!(internet.token_requesters(), ["bearerd"]);

    // These call no broker, which `run` remarks on.
    let run = |command: &[&str]| home.run(&[&["run", "--"], command].concat()).success();
    let pages = run(&[&python("programgarden-finance"), &script("use_unrelated_host.py")]);
    assert_eq!(pages, [PAGE; 3].join(" "));
    // Only the host's own certificate leads to this root.
    let root = internet.authority.file().to_str().unwrap();
    assert_eq!(run(&["curl", "-sS", "--cacert", root, &format!("{ORIGIN}/page")]), PAGE);
}

#[test]
#[ignore = "run by .ci/programs"]
fn uvx_npx_and_another_host_work() {
    Internet::direct(|internet| {
        let (_ls, mut home) = internet.ls();
        everything_works(internet, &mut home);
    });
}

#[test]
#[ignore = "run by .ci/programs"]
fn uvx_npx_and_another_host_work_behind_an_outer_proxy() {
    Internet::proxied(|internet| {
        let (_ls, mut home) = internet.ls();
        internet.outer_proxy(&mut home);
        home.set("REQUESTS_CA_BUNDLE", internet.authority.file());
        everything_works(internet, &mut home);
    });
}

#[test]
#[ignore = "run by .ci/programs"]
fn a_root_added_to_certifi_is_kept_and_aiohttp_does_not_take_up_netrc() {
    Internet::direct(|internet| {
        let ((_ls, mut home), server) = (internet.ls(), FakeLs::start());
        server.script(|it| {
            response(200, &[], it.headers().contains_key("authorization").to_string())
        });
        internet.publish(ORIGIN, &server);
        let (python, root) = (python("programgarden-finance"), internet.authority.file());
        let copy = "import certifi, shutil, sys; shutil.copytree(certifi.__path__[0], 'certifi'); \
                    open('certifi/cacert.pem', 'a').write(open(sys.argv[1]).read())";
        Process::spawn(home.program(&python).args(["-c", copy]).arg(root)).finish().success();
        let folder = home.root().to_owned();
        home.unset("SSL_CERT_FILE").set("PYTHONPATH", folder);
        write(&home, ".netrc", "default login me password hush");
        let printed = home.run(&["run", "--", &python, &script("use_certifi.py")]).success();
        assert_eq!(printed, "200 false");
    });
}
