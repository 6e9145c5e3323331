//! A request in parts, which a test can alter before it is sent.

use super::catalogue::{Call, Catalogue};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: Vec<String>,
    /// Those beside the host, the token and the keys.
    pub headers: Vec<(String, String)>,
}

impl Request {
    pub fn new(method: &str, path: &str) -> Self {
        Self { method: method.into(), path: path.into(), ..Self::default() }
    }

    /// `call` as the broker's documentation has it.
    pub fn of(catalogue: &Catalogue, call: Call) -> Self {
        let fill =
            |segment: &'static str| if segment.starts_with('{') { "005930" } else { segment };
        let path = call.path.split('/').map(fill).collect::<Vec<_>>().join("/");
        let header = catalogue.name_header.filter(|_| !call.name.is_empty());
        let headers = Vec::from_iter(header.map(|header| (header.into(), call.name.into())));
        Self { headers, ..Self::new(call.method, &path) }
    }

    pub fn target(&self) -> String {
        match &self.query[..] {
            [] => self.path.clone(),
            query => format!("{}?{}", self.path, query.join("&")),
        }
    }
}
