//! Brokers' Python libraries, each used as its README shows, with the keys wherever that has them.

use std::fs;

use bearerd::clock::{HOUR, MINUTE};
use bearerd::sandbox::{Habits, Keys};

use super::brokers::Published;
use super::internet::Internet;
use super::{Conversation, PRICE, installed, python, script, wrapped, write};
use crate::secrecy::assert_in_no_file;
use crate::support::{Broker, FakeBroker, Home, Process, Timeline, assert_says};

const NH_ORIGIN: &str = "https://api.nhplug.com:8443";

/// Starts ebest with the real keys in its source, and none in the environment.
pub fn start_ebest(home: &mut Home, flags: &[&str]) -> Conversation {
    let Keys { app_key, secret } = Keys::default();
    write(home, "app_keys.py", format!("appkey = {app_key:?}\nappsecretkey = {secret:?}\n"));
    write(home, "bot.py", fs::read(script("use_ebest.py")).unwrap());
    Conversation::with_flags(home.drop_keys(), flags, &[&python("ebest"), "bot.py"])
}

#[test]
#[ignore = "run by .ci/programs"]
fn ebest_with_keys_in_its_source() {
    Internet::direct(|internet| {
        let (_ls, mut home) = internet.ls();
        home.run(&["start"]).success();
        assert_eq!(start_ebest(&mut home, &[]).finish(), PRICE);
        assert_eq!(internet.token_requesters(), ["bearerd"]);
    });
}

#[test]
#[ignore = "run by .ci/programs"]
fn ebest_subscribes_before_and_after_a_renewal() {
    Internet::direct(|internet| {
        let (ls, home) = internet.ls();
        ls.set_habits(Habits { lifetime: Some(HOUR), ..Habits::default() });
        let mut time = Timeline::in_home(home, ls);
        let mut ebest = start_ebest(&mut time.home, &[]);
        ebest.say("005930");
        ebest.wait_for("tick of 005930");

        let first = time.token().unwrap().access_token;
        time.pass(56 * MINUTE);
        assert!(!time.ls.accepts(&first));
        ebest.say("000660");
        ebest.wait_for("tick of 000660");

        ebest.finish();
        let accepted: Vec<_> = time.ls.subscriptions().iter().map(|it| it.is_accepted).collect();
        assert_eq!(accepted, [true; 2]);
        assert_eq!(internet.token_requesters(), ["bearerd"; 2]);
    });
}

#[test]
#[ignore = "run by .ci/programs"]
fn programgarden_finance_beside_the_users_own_sitecustomize() {
    Internet::direct(|internet| {
        let (ls, mut home) = internet.ls();
        write(&home, "mine/sitecustomize.py", "print('customized')\n");
        home.set("PYTHONPATH", "mine");
        let (python, script) = (python("programgarden-finance"), script("use_programgarden.py"));
        let expected = format!("customized\nblocking {PRICE}\nasync {PRICE}");
        for _ in 0..2 {
            assert_eq!(wrapped(&home, &[&python, &script]), expected);
        }
        assert_eq!(internet.token_requesters(), ["bearerd"]);

        ls.issue_to_rival(&Keys::default());
        assert_eq!(wrapped(&home, &[&python, &script]), expected);
        assert_eq!(internet.token_requesters(), ["bearerd"; 2]);
        assert_in_no_file(&home, &[&Keys::default().secret]);
    });
}

/// Runs `command`, which has the real keys in a file, first alone and then under `run`. The token
/// that it keeps in the folder `cache` dies in between.
fn wrap_after_it_cached_a_token(
    internet: &Internet,
    broker: &mut Published,
    command: [&str; 2],
    cache: &str,
) {
    let Published { fake, home, .. } = broker;
    home.run(&["start"]).success();
    for name in fake.broker.variables {
        home.unset(name);
    }

    let mut alone = home.program(command[0]);
    alone.arg(command[1]).env("REQUESTS_CA_BUNDLE", internet.authority.file());
    assert_says(&Process::spawn(&mut alone).finish().success(), &[PRICE]);
    let cache = home.root().join(cache);
    let cached = || {
        let file = fs::read_dir(&cache).unwrap().next().unwrap();
        fs::read_to_string(file.unwrap().path()).unwrap()
    };
    let before = cached();
    assert_says(&before, &[&fake.ledger().token.take().unwrap().0]);
    fake.ledger().last_grant = None;

    assert_says(&wrapped(home, &command), &[PRICE]);
    // The daemon knows the market too.
    assert_says(&wrapped(home.unset(&fake.broker.variable("MARKET")), &command), &[PRICE]);
    assert_eq!(cached(), before, "the old token was let in, so the program asked for no other");
    assert_eq!(internet.token_requesters()[1..], ["bearerd"]);
}

#[test]
#[ignore = "run by .ci/programs"]
fn python_kis_with_keys_in_yaml_and_a_cached_token() {
    Internet::direct(|internet| {
        let mut kis = internet.kis("real");
        let keys = format!("appkey: {}\nsecretkey: {}\n", FakeBroker::KEY, FakeBroker::secret());
        write(&kis.home, "keys.yaml", keys);
        let command = [&*python("python-kis"), &script("use_python_kis.py")];
        wrap_after_it_cached_a_token(internet, &mut kis, command, ".pykis/cache");
    });
}

fn write_nhplug_dotenv(home: &Home) {
    let (key, secret) = (FakeBroker::KEY, FakeBroker::secret());
    write(home, ".env", format!("NHPLUG_APP_KEY={key}\nNHPLUG_APP_SECRET={secret}\n"));
}

#[test]
#[ignore = "run by .ci/programs"]
fn nhplug_with_keys_in_a_dotenv_and_a_cached_token() {
    Internet::direct(|internet| {
        let mut nh = internet.broker(Broker::NH, NH_ORIGIN);
        write_nhplug_dotenv(&nh.home);
        let command = [&*python("nhplug"), &script("use_nhplug.py")];
        wrap_after_it_cached_a_token(internet, &mut nh, command, ".nhplug");
    });
}

#[test]
#[ignore = "run by .ci/programs"]
fn nhplug_with_its_dotenv_also_in_the_environment() {
    Internet::direct(|internet| {
        let nh = internet.broker(Broker::NH, NH_ORIGIN);
        write_nhplug_dotenv(&nh.home);
        assert_says(&wrapped(&nh.home, &[&python("nhplug"), &script("use_nhplug.py")]), &[PRICE]);
        assert_eq!(internet.token_requesters(), ["bearerd"]);
    });
}

#[test]
#[ignore = "run by .ci/programs"]
fn kis_agent_by_its_base_url() {
    Internet::direct(|internet| {
        for market in ["real", "virtual"] {
            let mut kis = internet.kis(market);
            let cache = kis.home.root().join("KIS_Token.json");
            // It tries to download a list of stocks from there, and can do without.
            kis.home.set("KIS_TOKEN_PATH", cache).set("NO_PROXY", "download.dws.co.kr");
            for _ in 0..2 {
                let printed =
                    wrapped(&kis.home, &[&python("kis-agent"), &script("use_kis_agent.py")]);
                assert_says(&printed, &[PRICE, "approval-of-the-fake"]);
            }
            let ledger = kis.fake.ledger();
            assert_eq!((ledger.quotes, ledger.too_fast), (2, 0));
            assert_in_no_file(&kis.home, &[&FakeBroker::secret(), FakeBroker::KEY]);
        }
        assert_eq!(internet.token_requesters(), ["bearerd"; 2]);
    });
}

#[test]
#[ignore = "run by .ci/programs"]
fn kwcli_by_its_base_url_and_without() {
    Internet::direct(|internet| {
        let mut kiwoom = internet.broker(Broker::KIWOOM, "https://api.kiwoom.com");
        kiwoom.home.set("KIWOOM_MODE", "real");
        let program = installed("kwcli/bin/kiwoomcli");
        for flags in ["--url-var PRD --", "--"] {
            let run = format!("run --key-var APP_KEY --secret-var APP_SECRET {flags}");
            let quote = "domestic stocks info --code 005930 --format json".split(' ');
            let arguments: Vec<_> = run.split(' ').chain([&*program]).chain(quote).collect();
            assert_says(&kiwoom.home.run(&arguments).success(), &[PRICE]);
            kiwoom.fake.ledger().token = None;
        }
        assert_eq!(internet.token_requesters(), ["bearerd"; 2]);
        assert_in_no_file(&kiwoom.home, &[&FakeBroker::secret(), FakeBroker::KEY]);
    });
}
