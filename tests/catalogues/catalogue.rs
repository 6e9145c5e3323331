//! The lists of calls, and the little else that these tests know of each broker.

use bearerd_proto::CallKind;

use crate::support::Broker;

pub struct Catalogue {
    pub issuer: &'static str,
    /// How the manual names the broker.
    pub title: &'static str,
    /// `None` for LS, whose fake is the sandbox.
    pub fake: Option<Broker>,
    /// The host and port that a program with a hard-coded origin asks the proxy for.
    pub authority: &'static str,
    /// The header that names a call, if the path does not.
    pub name_header: Option<&'static str>,
    /// JSON pointers to the code and the message of an error.
    pub error_fields: [&'static str; 2],
    pub blocked_status: u16,
    /// The numbers of reads, orders and other calls.
    pub counts: [usize; 3],
    table: &'static str,
}

pub const LS: Catalogue = Catalogue {
    issuer: "ls",
    title: "LS",
    fake: None,
    authority: "openapi.ls-sec.co.kr:8080",
    name_header: Some("tr_cd"),
    error_fields: ["/rsp_cd", "/rsp_msg"],
    blocked_status: 400,
    counts: [245, 16, 0],
    table: include_str!("ls.tsv"),
};
pub const KIS: Catalogue = Catalogue {
    issuer: "kis",
    title: "KIS",
    fake: Some(Broker::KIS),
    authority: "openapi.koreainvestment.com:9443",
    name_header: Some("tr_id"),
    error_fields: ["/rt_cd", "/msg1"],
    blocked_status: 200,
    counts: [283, 83, 0],
    table: include_str!("kis.tsv"),
};
pub const KIWOOM: Catalogue = Catalogue {
    issuer: "kiwoom",
    title: "Kiwoom",
    fake: Some(Broker::KIWOOM),
    authority: "api.kiwoom.com:443",
    name_header: Some("api-id"),
    error_fields: ["/return_code", "/return_msg"],
    blocked_status: 200,
    counts: [287, 16, 1],
    table: include_str!("kiwoom.tsv"),
};
pub const DBSEC: Catalogue = Catalogue {
    issuer: "dbsec",
    title: "DB",
    fake: Some(Broker::DBSEC),
    authority: "openapi.dbsec.co.kr:8443",
    name_header: None,
    error_fields: ["/rsp_cd", "/rsp_msg"],
    blocked_status: 200,
    counts: [92, 18, 1],
    table: include_str!("dbsec.tsv"),
};
pub const NH: Catalogue = Catalogue {
    issuer: "nh",
    title: "NH",
    fake: Some(Broker::NH),
    authority: "api.nhplug.com:8443",
    name_header: None,
    error_fields: ["/error_code", "/error_description"],
    blocked_status: 400,
    counts: [98, 32, 1],
    table: include_str!("nh.tsv"),
};
pub const TOSS: Catalogue = Catalogue {
    issuer: "toss",
    title: "Toss",
    fake: Some(Broker::TOSS),
    authority: "openapi.tossinvest.com:443",
    name_header: None,
    error_fields: ["/error/code", "/error/message"],
    blocked_status: 422,
    counts: [35, 6, 0],
    table: include_str!("toss.tsv"),
};
pub const ALL: [Catalogue; 6] = [LS, KIS, KIWOOM, DBSEC, NH, TOSS];

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub method: &'static str,
    /// A segment in braces is a parameter.
    pub path: &'static str,
    pub name: &'static str,
    pub kind: CallKind,
}

impl Catalogue {
    pub fn calls(&self) -> impl Iterator<Item = Call> + use<> {
        self.table.lines().filter(|line| !line.starts_with('#')).map(|line| {
            let [method, path, name, kind, _title] = line.split('\t').collect::<Vec<_>>()[..]
            else {
                panic!("not five columns: {line}");
            };
            Call { method, path, name, kind: serde_json::from_value(kind.into()).unwrap() }
        })
    }

    /// The reads, and all the rest.
    pub fn reads_and_changes(&self) -> (Vec<Call>, Vec<Call>) {
        self.calls().partition(|call| call.kind == CallKind::Read)
    }
}
