//! One call budget for each key. Load can delay a turn but never hasten it, so only the order of
//! turns and their least spacing are checked.

use std::time::{Duration, Instant};

use bearerd_client::AsyncClient;
use bearerd_proto::{CallFeedback, Calls, Done, ErrorCode, PaceRequest, Request, Result, Token};

use crate::support::{Broker, FakeBroker, FakeLs, Home, Wire, assert_says, wait_until};

const ORDER: &str = "CSPAT00601";
/// So low that a second turn does not come in any test.
const ONCE: f64 = 0.001;

/// A daemon that has a token, and `limits` under `[limits.ls]`.
fn with_limits(limits: &str) -> (FakeLs, Home) {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.configure(format!("[limits.ls]\n{limits}"));
    home.token();
    (ls, home)
}

/// A connection whose request is in the daemon's hands.
fn queue(home: &Home, account: &str, call: &str) -> Wire {
    let mut wire = home.wire();
    wire.status();
    wire.send(
        Request::Pace(PaceRequest {
            account: account.into(),
            call: call.into(),
            ..PaceRequest::default()
        })
        .encode(),
    );
    home.wire().status();
    wire
}

fn turn(home: &Home, account: &str, call: &str) -> Result<Token> {
    queue(home, account, call).reply()
}

fn calls(home: &Home) -> Calls {
    home.account().calls.unwrap()
}

#[test]
fn a_turn_comes_with_the_token_and_all_clients_share_the_budget() {
    let (ls, home) = with_limits("");
    let began = Instant::now();
    std::thread::scope(|scope| {
        for call in ["t1102", "T1102", " t1102\r"] {
            let (client, ls) = (home.client(), &ls);
            scope.spawn(move || {
                (0..7).for_each(|_| {
                    assert!(ls.accepts(&client.pace("ls", call).unwrap().access_token))
                });
            });
        }
    });
    assert!(began.elapsed() > Duration::from_secs(2), "21 calls at 10 a second");
    assert_eq!((calls(&home).granted, calls(&home).refused), (21, 0));
}

#[test]
fn an_order_that_cannot_go_in_time_is_refused_and_status_counts_it() {
    let (_ls, home) = with_limits(&format!("{ORDER} = {ONCE}"));
    turn(&home, "ls", ORDER).unwrap();
    let refusal = turn(&home, "ls", ORDER).unwrap_err();
    assert_eq!((refusal.code, refusal.retry_after), (ErrorCode::RateLimited, Some(1)));
    assert!(refusal.over_budget);
    assert_says(&home.run(&["status"]).success(), &["ls: 1 call, 0 after a wait; 1 refused"]);
    turn(&home, "ls", "t1102").unwrap();
    assert_eq!(calls(&home), Calls { granted: 2, refused: 1, ..Calls::default() });
    assert_says(&home.run(&["status"]).success(), &["ls: 2 calls, 0 after a wait; 1 refused"]);
}

#[test]
fn default_is_the_limit_of_every_call_without_a_figure_of_its_own() {
    let (_ls, home) = with_limits(&format!("default = {ONCE}\nCXXXT00002 = 100"));
    let twice = |call| [(); 2].map(|()| turn(&home, "ls", call).is_ok());
    assert_eq!(twice("CXXXT00001"), [true, false]);
    assert_eq!(twice("CXXXT00002"), [true, true]);
    assert_eq!(twice(ORDER), [true, true]);
}

#[test]
fn each_broker_knows_its_orders_and_takes_a_default() {
    let orders = [
        (Broker::KIS, "TTTC0012U"),
        (Broker::KIWOOM, "kt10000"),
        (Broker::KIWOOM, "ust20001"),
        (Broker::DBSEC, "POST /api/v1/trading/kr-stock/order"),
        (Broker::TOSS, "POST /api/v1/orders"),
        (Broker::NH, "POST /krstock/order/v1/cashBuy"),
    ];
    for (broker, order) in orders {
        let server = FakeLs::start();
        let fake = FakeBroker::on(&server, broker);
        let (home, name) = (fake.home(), fake.broker.name);
        // The next turn is too far off for an order, and not for any other call.
        home.configure(format!("[limits.{name}]\ndefault = 0.12"));
        home.token();
        turn(&home, name, order).unwrap();
        assert_eq!(turn(&home, name, order).unwrap_err().code, ErrorCode::RateLimited, "{order}");
    }
}

#[test]
fn an_order_goes_before_the_calls_that_were_waiting() {
    let server = FakeLs::start();
    let mut home = FakeBroker::on(&server, Broker::KIS).home();
    home.set("KIS_MARKET", "virtual").token();
    turn(&home, "kis", "FHKST01010100").unwrap();
    let _waiting = [(); 8].map(|()| queue(&home, "kis", "FHKST01010100"));
    turn(&home, "kis", "VTTC0012U").unwrap();
    assert!(calls(&home).granted < 10);
}

#[test]
fn callers_that_give_up_starve_nobody() {
    let (_ls, home) = with_limits("t1102 = 0.3");
    turn(&home, "ls", "t1102").unwrap();
    let leaving = [(); 8].map(|()| queue(&home, "ls", "t1102"));
    let mut patient = queue(&home, "ls", "t1102");
    drop(leaving);
    patient.reply::<Token>().unwrap();
    assert_eq!(calls(&home), Calls { granted: 2, waited: 1, ..Calls::default() });
}

#[test]
fn a_changed_limit_needs_no_restart() {
    let (_ls, home) = with_limits("");
    turn(&home, "ls", ORDER).unwrap();
    home.configure(format!("[limits.ls]\n{ORDER} = {ONCE}"));
    wait_until("the new limit", || {
        std::thread::sleep(Duration::from_millis(200));
        turn(&home, "ls", ORDER).is_err()
    });
}

#[test]
fn an_order_does_not_wait_for_a_slow_issuer() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    ls.stall();
    assert_says(&turn(&home, "ls", ORDER).unwrap_err().message, &["no token in time", "not sent"]);
}

#[cfg(target_os = "linux")]
#[test]
fn no_turn_is_given_after_a_sleep() {
    let time = crate::support::Timeline::start(FakeLs::start());
    time.home.configure("[limits.ls]\nt1102 = 0.3");
    turn(&time.home, "ls", "t1102").unwrap();
    let mut waiting = queue(&time.home, "ls", "t1102");
    time.pass(bearerd::clock::MINUTE);
    assert_says(&waiting.reply::<Token>().unwrap_err().message, &["too late"]);
}

#[cfg(unix)]
#[test]
fn an_order_that_waited_for_a_frozen_daemon_gets_no_turn_and_spends_none() {
    use crate::support::{Signal, signal};

    let (_ls, home) = with_limits(&format!("{ORDER} = {ONCE}"));
    let (client, pid, id) = (home.client(), home.status().pid, home.account().id);
    signal(pid, Signal::STOP);
    let refusal = std::thread::scope(|scope| {
        let order = scope.spawn(|| client.pace(&id, ORDER));
        std::thread::sleep(Duration::from_secs(6));
        signal(pid, Signal::CONT);
        order.join().unwrap().unwrap_err()
    });
    assert_eq!((refusal.code, refusal.over_budget), (ErrorCode::RateLimited, false));
    turn(&home, "ls", ORDER).unwrap();
}

#[test]
fn the_wait_for_a_first_token_counts_towards_an_orders_time() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let client = home.client();
    ls.stall();
    let refusal = std::thread::scope(|scope| {
        let order = scope.spawn(|| client.pace("ls", ORDER));
        ls.wait_for_arrivals(1);
        std::thread::sleep(Duration::from_secs(6));
        ls.release();
        order.join().unwrap().unwrap_err()
    });
    assert_says(&refusal.message, &["too late", "not sent"]);
}

#[test]
fn a_time_of_asking_that_lies_ahead_buys_no_longer_wait() {
    let (_ls, home) = with_limits(&format!("{ORDER} = {ONCE}"));
    let ask = |at| {
        let mut wire = home.wire();
        let asked_at_ms = Some(at);
        wire.send(
            Request::Pace(PaceRequest {
                account: "ls".into(),
                call: ORDER.into(),
                asked_at_ms,
                ..PaceRequest::default()
            })
            .encode(),
        );
        wire.reply::<Token>().map(drop).map_err(|error| error.code)
    };
    let refused = Err(ErrorCode::RateLimited);
    assert_eq!([0, u64::MAX, u64::MAX].map(ask), [refused, Ok(()), refused]);
}

#[test]
fn time_that_the_caller_has_waited_counts_towards_an_orders_time() {
    let (_ls, home) = with_limits("");
    let ask = |waited| {
        let (account, call, waited_ms) = ("ls".into(), ORDER.into(), Some(waited));
        let request = PaceRequest { account, call, waited_ms, ..PaceRequest::default() };
        home.client()
            .call::<Token>(&Request::Pace(request))
            .map(drop)
            .map_err(|error| error.over_budget)
    };
    assert_eq!([2000, 5001, u64::MAX].map(ask), [Ok(()), Err(false), Err(false)]);
}

#[test]
fn orders_inside_the_published_limit_are_not_held() {
    let (_ls, home) = with_limits("");
    let client = home.client();
    for _ in 0..7 {
        client.pace("ls", "CSPAT00801").unwrap();
        std::thread::sleep(Duration::from_millis(335));
    }
    assert_eq!(calls(&home), Calls { granted: 7, ..Calls::default() });
}

#[test]
fn an_order_whose_turn_is_over_two_seconds_off_is_refused_before_those_ahead_have_theirs() {
    let (_ls, home) = with_limits(&format!("{ORDER} = 0.57"));
    turn(&home, "ls", ORDER).unwrap();
    let [mut second, mut third] = [(); 2].map(|()| {
        let mut wire = home.wire();
        let (account, call) = ("ls".into(), ORDER.into());
        wire.send(Request::Pace(PaceRequest { account, call, ..PaceRequest::default() }).encode());
        wire
    });
    wait_until("a refusal", || calls(&home).refused == 1);
    assert_eq!(calls(&home).granted, 1);
    let refusals = [second.reply::<Token>(), third.reply()].map(|turn| turn.err());
    assert!(matches!(&refusals, [None, Some(error)] | [Some(error), None] if error.over_budget));
}

#[test]
fn the_next_daemon_counts_the_last_ones_turns_and_holds_up_no_other_lane() {
    let (_ls, home) = with_limits(&format!("{ORDER} = {ONCE}"));
    turn(&home, "ls", ORDER).unwrap();
    home.kill_daemon();
    home.token();
    assert!(turn(&home, "ls", ORDER).unwrap_err().over_budget);
    turn(&home, "ls", "t1305").unwrap();
    home.run(&["restart"]).success();
    assert!(turn(&home, "ls", ORDER).unwrap_err().over_budget);
    turn(&home, "ls", "CSPAT00801").unwrap();
    assert_eq!(calls(&home).waited, 0);
}

#[test]
fn a_file_of_turns_that_is_damaged_or_unusable_refuses_no_call() {
    let (_ls, home) = with_limits("");
    let file = home.paths().folder().join("turns");
    std::fs::write(&file, [0x7f, 0xff, 0x80].repeat(999)).unwrap();
    turn(&home, "ls", ORDER).unwrap();
    home.kill_daemon();
    std::fs::remove_file(&file).unwrap();
    std::fs::create_dir(&file).unwrap();
    home.token();
    let began = Instant::now();
    turn(&home, "ls", ORDER).unwrap();
    assert_eq!(calls(&home).waited, 0);
    turn(&home, "ls", "t1102").unwrap();
    assert!(began.elapsed() > Duration::from_secs(1), "the last daemon may have used the budget");
}

/// A daemon that has a token of `broker`, and `config`.
fn at(broker: Broker, config: &str) -> (FakeLs, Home) {
    let server = FakeLs::start();
    let home = FakeBroker::on(&server, broker).home();
    home.configure(config);
    home.token();
    (server, home)
}

#[test]
fn calls_to_different_endpoints_share_the_limit_of_their_key() {
    let (_server, home) = at(Broker::DBSEC, "");
    let (client, began) = (home.client(), Instant::now());
    (0..21).for_each(|number| drop(client.pace("dbsec", &format!("POST /{number}")).unwrap()));
    assert!(began.elapsed() > Duration::from_secs(1), "21 calls at 20 a second");
}

#[test]
fn a_full_lane_holds_up_no_other_lane_of_its_key() {
    const PATH: &str = "/api/v1/quote/kr-stock/inquiry/price";
    let (_server, home) = at(Broker::DBSEC, &format!("[limits.dbsec]\n\"{PATH}\" = {ONCE}"));
    turn(&home, "dbsec", &format!("POST {PATH}")).unwrap();
    let _waiting = queue(&home, "dbsec", &format!("POST {PATH}"));
    turn(&home, "dbsec", "POST /another").unwrap();
    assert_eq!(calls(&home), Calls { granted: 2, ..Calls::default() });
}

#[test]
fn a_stated_limit_binds_unless_the_config_sets_the_lane() {
    const CALL: &str = "POST /api/v1/orders";
    for (config, binds) in [("", true), ("[limits.toss]\norder = 10", false)] {
        let (_server, home) = at(Broker::TOSS, config);
        let state = |limit| {
            let (account, call, stated_limit) = ("toss".into(), CALL.into(), Some(limit));
            let feedback = CallFeedback { account, call, stated_limit, too_fast: false };
            home.client().call::<Done>(&Request::Feedback(feedback))
        };
        assert_eq!(state(0.0).unwrap_err().code, ErrorCode::BadRequest);
        state(0.1).unwrap();
        assert_eq!([(); 2].map(|()| turn(&home, "toss", CALL).is_ok()), [true, !binds]);
    }
}

#[test]
fn a_bad_request_is_refused_and_counts_for_nothing() {
    let (_ls, home) = with_limits("");
    assert_eq!(turn(&home, "ls", &"t".repeat(257)).unwrap_err().code, ErrorCode::BadRequest);
    assert_eq!(turn(&home, "kis", "").unwrap_err().code, ErrorCode::UnknownAccount);
    assert_eq!(home.account().calls, None);
}

#[tokio::test]
async fn the_async_client_starts_the_daemon_and_outlives_it() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let client = AsyncClient::with(home.paths(), home.launcher()).unwrap();
    let first = client.pace("ls", "t1102").await.unwrap();
    home.kill_daemon();
    assert_eq!(client.pace("ls", "t1102").await.unwrap().access_token, first.access_token);
    assert_eq!(calls(&home).granted, 1);
}
