//! Each subscription goes out with the current token. Which that was is known from what the
//! daemon served just before it and just after.

use super::ledger::{Kind, Ledger};

/// While one of these lasts, or the pause after it, the daemon may have no token to give.
const TROUBLES: [Kind; 5] =
    [Kind::DaemonKill, Kind::HolderKill, Kind::BadDisk, Kind::Jump, Kind::SetBack];

pub fn judge(ledger: &mut Ledger) {
    let (mut found, mut figures) = (Vec::new(), Vec::new());
    for (book, socket) in ledger.sockets.iter().enumerate() {
        let served = &socket.served;
        for (number, frame) in socket.frames.iter().enumerate() {
            let Some((arrived, token)) = &frame.arrival else { continue };
            let before = served[..served.partition_point(|(at, _)| *at < frame.sent)].last();
            let after = served.get(served.partition_point(|(at, _)| at < arrived));
            let Some(((from, current), (to, _))) = before.zip(after).filter(|(a, b)| a.1 == b.1)
            else {
                continue;
            };
            let saw =
                |kinds: &[Kind]| ledger.events.iter().any(|it| it.overlaps(kinds, *from, *to));
            // A cache that has lost its WAL shows the next daemon an earlier token.
            let is_rolled_back = || {
                saw(&[Kind::HarmedCache])
                    && saw(&[Kind::DaemonKill])
                    && served.iter().any(|(at, earlier)| at < from && earlier == token)
            };
            if token == current {
                figures.extend((*token != socket.own_token).then_some("stale tokens replaced"));
            } else if frame.has_last_token && saw(&TROUBLES) {
                figures.push("frames with the last token, for want of a new one");
            } else if is_rolled_back() {
                figures.push("frames with an earlier token, from a damaged cache");
            } else {
                let [from, when, to] = [from, arrived, to].map(|at| *at - ledger.began);
                let (broker, is_last) =
                    (ledger.order_books[socket.broker].name, frame.has_last_token);
                found.push(format!(
                    "{when:.3?}: frame {number} of websocket {book} at {broker} had {token} (as the \
                     last: {is_last}), though {current} was served at {from:.3?} and {to:.3?}"
                ));
            }
        }
    }
    figures.into_iter().for_each(|figure| ledger.count(figure));
    ledger.violations.extend(found);
}
