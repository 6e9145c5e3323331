//! A broker's list of its calls, with what each one does.

use std::collections::BTreeMap;

use bearerd_proto::CallKind;

/// A kind, a method, a path, and names parted by single spaces.
pub type Row = (CallKind, &'static str, &'static str, &'static str);

/// Whether a broker's way of naming marks a call as an order. It gets the name in lower case.
type NamingRule = fn(&str) -> bool;

/// The parts of a request that say which call it is.
#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub method: &'a str,
    /// In a list of calls, a segment `*` stands for any one segment.
    pub path: &'a str,
    /// The value of the header that names the call. Empty if there is none.
    pub code: &'a str,
}

impl<'a> Signature<'a> {
    /// From `METHOD /path` or `METHOD /path CODE`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut words = text.split_whitespace();
        let (method, path, code) = (words.next()?, words.next()?, words.next().unwrap_or_default());
        words.next().is_none().then_some(Self { method, path, code })
    }

    pub fn covers(self, call: Signature<'_>) -> bool {
        self.method == call.method && self.code == call.code && fits(self.path, call.path)
    }

    /// What the issuer calls it.
    pub fn name(self) -> String {
        match self.code {
            "" => format!("{} {}", self.method, self.path),
            code => code.into(),
        }
    }
}

struct Listed {
    kind: CallKind,
    method: &'static str,
    path: String,
    code: &'static str,
}

impl Listed {
    fn signature(&self) -> Signature<'_> {
        Signature { method: self.method, path: &self.path, code: self.code }
    }
}

pub struct Catalogue {
    /// By each call's name, in lower case.
    calls: BTreeMap<String, Vec<Listed>>,
    /// The names that have a `*`.
    patterns: Vec<String>,
    /// By each path that takes no reads, in lower case: the gravest kind that it takes.
    changes: BTreeMap<String, CallKind>,
    has_codes: bool,
    is_named_as_order: NamingRule,
}

impl Catalogue {
    /// For a broker whose calls a header names. A row's names are that header's values, and
    /// `""` lists a call that has no such header.
    pub fn by_header(rows: &[Row], is_named_as_order: NamingRule) -> Self {
        Self::new(rows, true, is_named_as_order)
    }

    /// For a broker whose calls the method and the path name. A row's names continue its path.
    pub fn by_path(rows: &[Row], is_named_as_order: NamingRule) -> Self {
        Self::new(rows, false, is_named_as_order)
    }

    fn new(rows: &[Row], has_codes: bool, is_named_as_order: NamingRule) -> Self {
        let mut calls = BTreeMap::<_, Vec<_>>::new();
        for &(kind, method, path, names) in rows {
            for name in names.split(' ') {
                let (path, code) =
                    if has_codes { (path.into(), name) } else { (format!("{path}/{name}"), "") };
                let listed = Listed { kind, method, path, code };
                let name = listed.signature().name().to_ascii_lowercase();
                calls.entry(name).or_default().push(listed);
            }
        }
        let patterns = calls.keys().filter(|name| name.contains('*')).cloned().collect();
        Self {
            changes: changes_by_path(calls.values().flatten()),
            calls,
            patterns,
            has_codes,
            is_named_as_order,
        }
    }

    fn tidy(&self, call: &str) -> String {
        if self.has_codes {
            return call.trim().to_ascii_lowercase();
        }
        let (method, path) = method_and_path(call);
        format!("{method} {path}")
    }

    fn named(&self, tidy_name: &str) -> &[Listed] {
        let by_pattern = || self.calls.get(self.patterns.iter().find(|it| fits(it, tidy_name))?);
        self.calls.get(tidy_name).or_else(by_pattern).map_or(&[], Vec::as_slice)
    }

    /// What the call with this name does, if it is listed.
    pub fn kind(&self, call: &str) -> Option<CallKind> {
        self.named(&self.tidy(call)).first().map(|listed| listed.kind)
    }

    /// Whether a call is to be sent with the care that an order needs. One that is newer than the
    /// list is judged by its name.
    pub fn is_order(&self, call: &str) -> bool {
        let name = self.tidy(call);
        match self.named(&name).first().map(|listed| listed.kind) {
            Some(CallKind::Read) => false,
            Some(CallKind::Order) => true,
            _ => (self.is_named_as_order)(&name),
        }
    }

    pub fn has_read(&self, call: Signature<'_>) -> bool {
        let mut listed = self.named(&call.name().to_ascii_lowercase()).iter();
        listed.any(|listed| listed.kind == CallKind::Read && listed.signature().covers(call))
    }

    /// What a request may do whatever its method and header say, since a server may go by the path
    /// alone. `None` if the path is unknown, or takes reads too.
    pub fn change_at(&self, path: &str) -> Option<CallKind> {
        self.changes.get(&path.to_ascii_lowercase()).copied()
    }
}

fn changes_by_path<'a>(calls: impl Iterator<Item = &'a Listed>) -> BTreeMap<String, CallKind> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for listed in calls {
        kinds.entry(listed.path.to_ascii_lowercase()).or_default().push(listed.kind);
    }
    kinds.retain(|_, kinds| !kinds.contains(&CallKind::Read));
    let gravest = |kinds: Vec<_>| {
        if kinds.contains(&CallKind::Order) { CallKind::Order } else { CallKind::Other }
    };
    kinds.into_iter().map(|(path, kinds)| (path, gravest(kinds))).collect()
}

fn fits(pattern: &str, path: &str) -> bool {
    let mut segments = path.split('/');
    let fits_next =
        |one| segments.next().is_some_and(|it| one == it || (one == "*" && !it.is_empty()));
    pattern.split('/').all(fits_next) && segments.next().is_none()
}

/// The two parts of a call that is named `METHOD /path`, in lower case. A server may be lax about
/// slashes, so the path has one before each segment and no other, and it has no query.
pub(super) fn method_and_path(call: &str) -> (String, String) {
    let call = call.to_ascii_lowercase();
    let (method, target) = call.split_once(' ').unwrap_or(("", &call));
    let path = target.trim().split(['?', '#']).next().unwrap_or_default();
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    (method.into(), segments.flat_map(|segment| ["/", segment]).collect())
}
