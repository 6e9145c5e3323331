//! Brokers' clients from PyPI, unmodified, behind `run`. They default to the real hosts, so
//! `.ci/pypi` installs them and runs these tests in a network that has only loopback.

use std::path::Path;

use bearerd::sandbox::Keys;

use crate::secrecy::assert_in_no_file;
use crate::support::{Broker, FakeBroker, FakeLs, Home, assert_says};

const PRICE: &str = "71000";

/// A program in the virtual environment of `package`.
fn program(package: &str, name: &str) -> String {
    let folder = std::env::var("PYPI_CLIENTS").expect(".ci/pypi sets PYPI_CLIENTS");
    format!("{folder}/{package}/bin/{name}")
}

fn script(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/pypi").join(name).display().to_string()
}

#[test]
#[ignore = "run by .ci/pypi"]
fn programgarden_finance() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let (python, script) =
        (program("programgarden-finance", "python"), script("use_programgarden.py"));
    let quote = || assert_says(&home.run(&["run", "--", &python, &script]).success(), &[PRICE]);
    quote();
    quote();
    assert_eq!(ls.counts().attempts, 1);
    ls.issue_to_rival(&Keys::default());
    quote();
    assert_eq!(ls.counts().attempts, 2);
    assert_in_no_file(&home, &[&Keys::default().secret]);
}

#[test]
#[ignore = "run by .ci/pypi"]
fn kis_agent() {
    for market in ["real", "virtual"] {
        let server = FakeLs::start();
        let kis = FakeBroker::on(&server, Broker::KIS);
        kis.ledger().is_virtual = market == "virtual";
        let mut home = kis.home();
        let cache = home.root().join("KIS_Token.json");
        home.set("KIS_MARKET", market).set("KIS_TOKEN_PATH", cache);
        let (python, script) = (program("kis-agent", "python"), script("use_kis_agent.py"));
        for _ in 0..2 {
            let printed = home.run(&["run", "--", &python, &script]).success();
            assert_says(&printed, &[PRICE, "approval-of-the-fake"]);
        }
        let ledger = kis.ledger();
        assert_eq!((ledger.attempts, ledger.quotes, ledger.too_fast), (1, 2, 0));
        assert_in_no_file(&home, &[&FakeBroker::secret(), FakeBroker::KEY]);
    }
}

#[test]
#[ignore = "run by .ci/pypi"]
fn kwcli() {
    let server = FakeLs::start();
    let kiwoom = FakeBroker::on(&server, Broker::KIWOOM);
    let mut home = kiwoom.home();
    home.set("KIWOOM_MODE", "real");
    let program = program("kwcli", "kiwoomcli");
    let wrapper = "run --key-var APP_KEY --secret-var APP_SECRET --url-var PRD --".split(' ');
    let quote = "domestic stocks info --code 005930 --format json".split(' ');
    let arguments: Vec<_> = wrapper.chain([&*program]).chain(quote).collect();
    for issuances in [1, 2] {
        assert_says(&home.run(&arguments).success(), &[PRICE]);
        assert_eq!(kiwoom.ledger().attempts, issuances);
        kiwoom.ledger().token = None;
    }
    assert_in_no_file(&home, &[&FakeBroker::secret(), FakeBroker::KEY]);
}
