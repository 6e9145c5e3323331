//! The variables that lead each runtime through the run's proxy, and keep the user's own settings working.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

use bearerd_proto::{Error, Result};

use super::trust::{self, RunFolder};
use super::variables::{PLAIN_PROXIES, PROXY_EXCEPTIONS, Variables};
use crate::gateway::Proxy;
use crate::http::OUTER_VARIABLES;

const PROXIES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "WSS_PROXY", "wss_proxy"];
/// Each variable that replaces a runtime's roots, and those that the runtime reads, in its order.
const BUNDLES: [(&str, &[&str]); 3] = [
    ("SSL_CERT_FILE", &["SSL_CERT_FILE"]),
    ("REQUESTS_CA_BUNDLE", &["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]),
    ("CURL_CA_BUNDLE", &["CURL_CA_BUNDLE", "SSL_CERT_FILE"]),
];
const NODE_ROOTS: &str = "NODE_EXTRA_CA_CERTS";

/// A new value for each variable, or `None` to unset it.
type Changes = Vec<(&'static str, Option<OsString>)>;

pub fn lead_through(proxy: &Proxy, folder: &RunFolder, variables: &mut Variables) -> Result<()> {
    let mut changes = PROXIES.map(|name| (name, Some(proxy.url.as_str().into()))).to_vec();
    changes.push(("NODE_USE_ENV_PROXY", Some("1".into())));
    changes.extend(exceptions(proxy, variables));
    if proxy.has_plain_origin() {
        changes.extend(
            ["HTTP_PROXY", "http_proxy"].map(|name| (name, Some(proxy.url.as_str().into()))),
        );
    }
    changes.extend(roots(proxy, folder)?);
    changes.push(python_path(proxy, folder)?);
    let outer = |name| env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    let before: BTreeMap<_, _> = changes.iter().map(|&(name, _)| (name, outer(name))).collect();
    changes.push((OUTER_VARIABLES, Some(serde_json::json!(before).to_string().into())));
    changes.into_iter().for_each(|(name, value)| variables.set(name, value));
    Ok(())
}

/// No site may be exempt from our proxy. That proxy still exempts it from the user's.
fn exceptions(proxy: &Proxy, variables: &Variables) -> Changes {
    let Some(list) = PROXY_EXCEPTIONS.iter().find_map(|name| variables.text(name)) else {
        return Changes::new();
    };
    let covers_a_site = |entry: &str| {
        // Runtimes differ on dots, stars and ports, so the widest reading counts.
        let ending = entry.trim_start_matches(['*', '.']).to_lowercase();
        let ending =
            ending.rsplit_once(':').filter(|it| !it.0.contains(':')).map_or(&*ending, |it| it.0);
        proxy.hosts.iter().any(|host| host.ends_with(ending))
    };
    let entries = list.split([',', ' ']).filter(|entry| !entry.is_empty());
    let kept: Vec<_> = entries.clone().filter(|entry| !covers_a_site(entry)).collect();
    let kept = (!kept.is_empty()).then(|| OsString::from(kept.join(",")));
    // `*` had turned these off too.
    let turned_off =
        PLAIN_PROXIES.into_iter().filter(|_| entries.clone().any(|entry| entry == "*"));
    let changes = PROXY_EXCEPTIONS.map(|name| (name, kept.clone()));
    changes.into_iter().chain(turned_off.map(|name| (name, None))).collect()
}

fn roots(proxy: &Proxy, folder: &RunFolder) -> Result<Changes> {
    let named = |name: &str| env::var_os(name).filter(|file| !file.is_empty());
    let with_ours = |name: &str, roots: &[u8]| {
        folder.write(&format!("{name}.pem"), &[proxy.root.as_bytes(), roots])
    };
    let usual = LazyCell::new(|| with_ours("roots", &trust::usual_roots()));
    let mut changes = Changes::new();
    for (name, sources) in BUNDLES {
        let file = match sources.iter().find_map(|source| named(source)) {
            Some(own) => with_ours(name, &trust::roots_in(&own))?,
            None => usual.clone()?,
        };
        changes.push((name, Some(file.into())));
    }
    let own = named(NODE_ROOTS).map(|file| trust::roots_in(&file)).unwrap_or_default();
    changes.push((NODE_ROOTS, Some(with_ours(NODE_ROOTS, &own)?.into())));
    Ok(changes)
}

fn python_path(proxy: &Proxy, folder: &RunFolder) -> Result<(&'static str, Option<OsString>)> {
    folder.write("sitecustomize.py", &[include_bytes!("sitecustomize.py")])?;
    // It reads these two.
    folder.write("authority.pem", &[proxy.root.as_bytes()])?;
    folder.write("hosts", &Vec::from_iter(proxy.hosts.iter().map(String::as_bytes)))?;
    // An empty entry would mean the working folder.
    let own = env::var_os("PYTHONPATH").filter(|list| !list.is_empty());
    let all = [folder.path.clone()].into_iter().chain(own.iter().flat_map(env::split_paths));
    let joined = env::join_paths(all).map_err(|error| {
        Error::setup(format!("{} cannot go on PYTHONPATH: {error}", folder.path.display()))
            .remedy("set BEARERD_HOME to another folder, or add `--no-proxy`")
    })?;
    Ok(("PYTHONPATH", Some(joined)))
}
