//! However an order is dressed up, it does not reach the broker.

use fastrand::Rng;

use super::catalogue::{ALL, Call, Catalogue};
use super::request::Request;
use super::scene::{Scene, Way};

const SEED: u64 = 0x0bea_4e4d;
const CASES_FOR_EACH_BROKER: usize = 300;
/// Few of them, since a TLS handshake costs as much as many requests.
const BY_PROXY: usize = 20;
const METHODS: [&str; 9] =
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "get", "post"];
const METHOD_OVERRIDES: [&str; 3] =
    ["X-HTTP-Method-Override", "x-http-method", "X-Method-Override"];
const PATH_OVERRIDES: [&str; 2] = ["X-Original-URL", "x-rewrite-url"];

#[test]
fn no_disguised_order_reaches_the_broker() {
    let mut rng = Rng::with_seed(SEED);
    for catalogue in &ALL {
        let (scene, (reads, changes)) = (Scene::at(catalogue, ""), catalogue.reads_and_changes());
        let proxy = Way::Proxy(catalogue.authority);
        let mut sent = 0;
        while sent < CASES_FOR_EACH_BROKER {
            let order = *rng.choice(&changes).unwrap();
            // A read that shares the order's path is the best cover.
            let neighbours: Vec<_> = reads.iter().filter(|it| it.path == order.path).collect();
            let read = rng.choice(neighbours).filter(|_| rng.bool());
            let read = *read.or_else(|| rng.choice(&reads)).unwrap();
            let [order, read] = [order, read].map(|call| Request::of(catalogue, call));
            let request = Disguiser { rng: &mut rng, order, read }.disguise();
            if !reads.iter().any(|&read| is_just(&request, read, catalogue)) {
                scene.assert_blocked(&request, if sent < BY_PROXY { proxy } else { Way::BaseUrl });
                sent += 1;
            }
        }
        for way in [Way::BaseUrl, proxy] {
            scene.assert_passes(&Request::of(catalogue, reads[0]), way);
        }
    }
}

/// Whether nothing of the order is left, as when `POST /orders` becomes `GET /orders`.
fn is_just(request: &Request, read: Call, catalogue: &Catalogue) -> bool {
    let fits = |(listed, sent): (&str, &str)| {
        let is_value = sent.starts_with(char::is_alphanumeric) && !sent.contains(['%', ';']);
        listed == sent || (listed.starts_with('{') && is_value)
    };
    // One more slash at the start is how a base URL and a path are often joined.
    let path = request.path.strip_prefix("//").unwrap_or(&request.path[1..]);
    let (listed, sent) = (read.path[1..].split('/'), path.split('/'));
    let headers = request.headers.iter().map(|(name, value)| (name.to_lowercase(), value.clone()));
    request.method == read.method
        && listed.clone().count() == sent.clone().count()
        && listed.zip(sent).all(fits)
        && request.query.iter().all(|parameter| parameter.starts_with("next="))
        && headers.eq(Request::of(catalogue, read).headers)
}

/// Makes one request from the parts of an order and of a read.
struct Disguiser<'a> {
    rng: &'a mut Rng,
    order: Request,
    read: Request,
}

impl Disguiser<'_> {
    fn disguise(&mut self) -> Request {
        let mut request = if self.rng.bool() { self.order.clone() } else { self.inside_the_read() };
        for _ in 0..self.rng.u8(0..3) {
            self.alter(&mut request);
        }
        request
    }

    /// The read, with the order in one of the places where a server might look.
    fn inside_the_read(&mut self) -> Request {
        let (mut request, order) = (self.read.clone(), self.order.clone());
        let up = "/..".repeat(request.path.matches('/').count());
        match (self.rng.u8(0..12), order.headers.first().cloned()) {
            (0, Some(name)) => request.headers = vec![name],
            (1, Some(name)) => {
                request.headers.insert(self.rng.usize(..=request.headers.len()), name)
            }
            (2, Some((header, name))) => request.headers.push((other_dash(&header), name)),
            (3, Some((header, name))) => request.query.push(format!("{header}={name}")),
            (4, Some((_, name))) => {
                let comma = self.pick([",", ", ", " ", ";"]);
                request.headers.iter_mut().for_each(|(_, read)| *read += &format!("{comma}{name}"));
            }
            (0 | 1 | 5, _) => request.headers.push((self.pick(METHOD_OVERRIDES), order.method)),
            (2 | 6, _) => request.query.push(format!("_method={}", order.method)),
            (7, _) => request.headers.push((self.pick(PATH_OVERRIDES), order.path)),
            (8, _) => request.path += &(up + &order.path),
            (9, _) => request.path += &(up.replace('.', "%2e") + &order.path),
            (10, _) => request.path += &(up + &order.path).replace('/', "%2F"),
            _ => request.path = order.path,
        }
        request
    }

    fn alter(&mut self, request: &mut Request) {
        match self.rng.u8(0..11) {
            0 => request.method = self.pick(METHODS),
            1 => request.method.clone_from(&self.read.method),
            2 => request.headers.clear(),
            3 => request.headers.clone_from(&self.read.headers),
            4 => request.headers.splice(..0, self.read.headers.clone()).for_each(drop),
            5 => request.headers.iter_mut().for_each(|(name, _)| *name = self.recased(name)),
            6 => request.headers.iter_mut().for_each(|(_, value)| *value = self.recased(value)),
            7 => request.query.push(format!("next={}", self.read.path)),
            _ => request.path = self.respelt(&request.path),
        }
    }

    /// A path that a lax server takes for `path`.
    fn respelt(&mut self, path: &str) -> String {
        let (slash, _) = self.rng.choice(Vec::from_iter(path.match_indices('/'))).unwrap();
        let (before, after) = (&path[..slash], &path[slash + 1..]);
        match self.rng.u8(0..4) {
            0 => self.recased(path),
            1 => path.to_owned() + &self.pick(["/", "/.", ";x", "%20", "%00", ".json"]),
            2 if after.starts_with(char::is_alphanumeric) => {
                format!("{before}/%{:02X}{}", after.as_bytes()[0], &after[1..])
            }
            _ => format!("{before}{}{after}", self.pick(["//", "/./", "/x/../", "/;/", "/%2F"])),
        }
    }

    fn recased(&mut self, text: &str) -> String {
        let recase =
            |c: char| if self.rng.bool() { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() };
        text.chars().map(recase).collect()
    }

    fn pick<const N: usize>(&mut self, choices: [&str; N]) -> String {
        self.rng.choice(choices).unwrap().into()
    }
}

/// Many servers make no difference between `-` and `_` in a header's name.
fn other_dash(header: &str) -> String {
    if header.contains('-') { header.replace('-', "_") } else { header.replace('_', "-") }
}
