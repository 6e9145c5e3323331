//! The Rust client's iterator, blocking and async.

use std::time::Duration;

use bearerd_client::{AsyncClient, ErrorCode};
use tokio::time::timeout;

use crate::support::{FakeLs, Home, PATIENCE, wait_until};

#[test]
fn the_iterator_outlives_daemons_and_repeats_no_token() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let client = home.client();
    let (news, heard) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        client.watch("ls").take(3).for_each(|item| news.send(item).unwrap())
    });
    let next = || heard.recv_timeout(PATIENCE).unwrap().unwrap();

    let first = next();
    let pid = home.status().pid;
    home.run(&["restart"]).success();
    assert_ne!(home.status().pid, pid);
    let second = home.client().refused(&first).unwrap();
    assert_eq!(next(), second);

    home.kill_daemon();
    wait_until("the watcher to start a daemon", || home.has_daemon());
    assert_eq!(home.client().refused(&second).unwrap(), next());
    assert_eq!(ls.counts().issuances, 3);
}

#[tokio::test]
async fn the_async_watch_gets_on_though_each_wait_is_cancelled() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let client = AsyncClient::with(home.paths(), home.launcher()).unwrap();
    let first = client.token("ls").await.unwrap();
    ls.reply_with(503, &[("retry-after", "2")], "");
    client.refused(&first).await.unwrap_err();
    let mut watch = client.watch("ls");
    assert_eq!(watch.next().await.unwrap_err().code, ErrorCode::IssuerUnavailable);
    ls.heal();
    let impatient = async {
        loop {
            if let Ok(Ok(token)) = timeout(Duration::from_millis(200), watch.next()).await {
                return token;
            }
        }
    };
    let second = timeout(PATIENCE, impatient).await.unwrap();
    assert_eq!(client.refused(&second).await.unwrap(), watch.next().await.unwrap());
}
