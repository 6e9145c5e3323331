//! The six steps. Every count is read from the sandbox or the programs, and checked.

use std::collections::HashSet;
use std::time::Duration;

use bearerd_proto::{Request, Result, Revoked, Token, key_hash, mask};

use super::caller::{Report, token_request};
use super::hard_coded::ORIGIN;
use super::harness::{Harness, Process, Program, own_fault};
use crate::cli::output;
use crate::clock::{MINUTE, Millis, SECOND};
use crate::sandbox::{Counts, Habits};

const SHARERS: u64 = 50;
/// Reaches the daemon's renewal point, five minutes before its end, while the reader watches.
const SHORT_LIFE: Millis = 5 * MINUTE + 3 * SECOND;
const LINE_PAUSE: Duration = Duration::from_millis(250);
const STEP_PAUSE: Duration = Duration::from_millis(900);

pub fn run(harness: &Harness) -> Result<()> {
    output::line(
        "LS증권 allows one live token for each app key: a new one kills the one before.\n\
         Here is what that does to real processes, against a fake LS on this machine.",
    )?;
    without_daemon(harness)?;
    let (daemon, mut programs) = sharing(harness)?;
    renewal(harness, &mut programs)?;
    let _daemon = crash(harness, daemon, &mut programs)?;
    let _trading_bot = wrapping(harness)?;
    let _mcp_server = read_only(harness)?;
    output::line(&format!("\n$ bearerd calls\n{}", calls_table(harness)?))?;
    output::line(
        "Every count was measured and checked. For your own account, set LS_APPKEY and\n\
         LS_APPSECRETKEY, and run `bearerd token`.",
    )
}

fn without_daemon(harness: &Harness) -> Result<()> {
    let step = Step::open(harness, "1. Without bearerd: two programs, one key")?;
    let mut programs = [harness.program_alone()?, harness.program_alone()?];
    for call in 0..6 {
        let (name, program) = (["trading bot", "MCP server"][call % 2], &mut programs[call % 2]);
        let issued_before = harness.ls.counts().issuances;
        let refusal = program.quote()?.refusal;
        let issued = harness.ls.counts().issuances > issued_before;
        let deed = if issued { "issues a token, asks for a quote" } else { "asks again" };
        let outcome = refusal.map_or("ok".into(), |code| format!("REFUSED ({code})"));
        step.say(&format!("{name:<12} {deed:<33} {outcome}"))?;
    }
    step.say("Each one's new token kills the other's.")?;
    step.close(Counts { issuances: 3, data_calls: 6, refusals: 2, ..Counts::default() })
}

fn sharing(harness: &Harness) -> Result<(Process, Vec<Program>)> {
    let step = Step::open(harness, &format!("2. With bearerd: {SHARERS} programs, the same key"))?;
    let daemon = harness.daemon()?;
    step.say(&format!("The daemon (pid {}) has the keys. The programs have none.", daemon.pid()))?;
    let mut programs =
        (0..SHARERS).map(|_| harness.program_sharing()).collect::<Result<Vec<_>>>()?;
    step.all_call(&mut programs)?;
    step.close(all_served(1))?;
    Ok((daemon, programs))
}

fn renewal(harness: &Harness, programs: &mut [Program]) -> Result<()> {
    let step = Step::open(harness, "3. Renewal in the background, with 5 minutes left")?;
    let _: Revoked = harness.client.call(&Request::Revoke { account: "ls".into() })?;
    let before = daemon_issuances(harness)?;
    harness.ls.set_habits(Habits { lifetime: Some(SHORT_LIFE), ..Habits::default() });
    let short = current_token(harness)?;
    harness.ls.set_habits(Habits::default());
    step.say(&format!(
        "To spare you a day's wait, we swap the token for {}, which lives 5 min 3 s.",
        mask(&short)
    ))?;
    step.say("Nobody asks for anything...")?;
    harness.wait_until("the renewal", || Ok(daemon_issuances(harness)? >= before + 2))?;
    step.say(&format!("The daemon has renewed it unasked: {}.", mask(&current_token(harness)?)))?;
    step.all_call(programs)?;
    step.close(all_served(2))
}

fn crash(harness: &Harness, daemon: Process, programs: &mut [Program]) -> Result<Process> {
    let step = Step::open(harness, "4. A crash costs no issuance")?;
    let before = current_token(harness)?;
    step.say(&format!("kill -9 {}", daemon.pid()))?;
    drop(daemon);
    let daemon = harness.daemon()?;
    if current_token(harness)? != before {
        return Err(own_fault("the token did not survive the crash"));
    }
    let (pid, token) = (daemon.pid(), mask(&before));
    step.say(&format!("A new daemon (pid {pid}) finds {token} in the encrypted cache."))?;
    step.all_call(programs)?;
    step.close(all_served(0))?;
    Ok(daemon)
}

fn wrapping(harness: &Harness) -> Result<Program> {
    let step = Step::open(harness, "5. A program that knows nothing of bearerd")?;
    step.say(&format!("Its source has the keys and {ORIGIN}."))?;
    step.say("$ bearerd run -- trading-bot")?;
    let mut program = harness.program_wrapped("trading-bot", &[])?;
    let Report { token_hash, refusal, .. } = program.quote()?;
    let shared = current_token(harness)?;
    if token_hash != key_hash(&shared) || refusal.is_some() {
        return Err(own_fault("the wrapped program got no quote on the shared token"));
    }
    step.say(&format!("It asks for a token. `run`, as its proxy, hands it {}.", mask(&shared)))?;
    program.order()?;
    step.say("It gets a quote and places an order, at the fake. Nothing goes to LS.")?;
    step.close(Counts { data_calls: 2, orders: 1, ..Counts::default() })?;
    Ok(program)
}

fn read_only(harness: &Harness) -> Result<Program> {
    let step = Step::open(harness, "6. An agent that can read and cannot trade")?;
    step.say("$ bearerd run --read-only -- mcp-server")?;
    let mut program = harness.program_wrapped("mcp-server", &["--read-only"])?;
    let (quote, order) = (program.quote()?, program.order()?);
    if quote.refusal.is_some() || order.refusal.is_none() {
        return Err(own_fault("the read-only program got no quote, or its order was accepted"));
    }
    if quote.token_hash == key_hash(&current_token(harness)?) {
        return Err(own_fault("the read-only program got the real token"));
    }
    step.say("It gets a stand-in for the token, and a quote. Its order gets this answer:")?;
    for sentence in order.message.split_inclusive(". ") {
        step.say(&format!("  {}", sentence.trim_end()))?;
    }
    step.close(Counts { data_calls: 1, ..Counts::default() })?;
    Ok(program)
}

/// The log is written behind the calls, so this waits for the last of them.
fn calls_table(harness: &Harness) -> Result<String> {
    let mut table = String::new();
    harness.wait_until("the call log", || {
        table = harness.output_of("calls")?;
        Ok(table.contains("blocked")
            && !table.contains("unknown")
            && table.matches("t1102").count() == 2)
    })?;
    Ok(table)
}

fn all_served(issuances: u64) -> Counts {
    Counts { issuances, data_calls: SHARERS, ..Counts::default() }
}

fn current_token(harness: &Harness) -> Result<String> {
    Ok(harness.client.call::<Token>(&token_request())?.access_token)
}

fn daemon_issuances(harness: &Harness) -> Result<u64> {
    Ok(harness.client.status()?.accounts.iter().map(|account| account.issuances).sum())
}

/// A part of the demo, with the sandbox's counts at its start.
struct Step<'a> {
    harness: &'a Harness,
    start: Counts,
}

impl<'a> Step<'a> {
    fn open(harness: &'a Harness, title: &str) -> Result<Self> {
        harness.pause(STEP_PAUSE)?;
        output::line(&format!("\n{title}"))?;
        Ok(Self { harness, start: harness.ls.counts() })
    }

    fn say(&self, text: &str) -> Result<()> {
        output::line(&format!("   {text}"))?;
        self.harness.pause(LINE_PAUSE)
    }

    fn all_call(&self, programs: &mut [Program]) -> Result<()> {
        programs.iter_mut().try_for_each(Program::begin_call)?;
        let reports = programs.iter_mut().map(|program| Ok(program.report()?.token_hash));
        match reports.collect::<Result<HashSet<_>>>()?.len() {
            1 => {
                self.say(&format!("All {} ask for a quote at once, on one token.", programs.len()))
            }
            tokens => Err(own_fault(&format!("the programs got {tokens} different tokens"))),
        }
    }

    /// Prints what the sandbox counted, and fails unless that is `expected`.
    fn close(self, expected: Counts) -> Result<()> {
        let (start, now) = (self.start, self.harness.ls.counts());
        let counted = tally(Counts {
            issuances: now.issuances - start.issuances,
            data_calls: now.data_calls - start.data_calls,
            refusals: now.refusals - start.refusals,
            orders: now.orders - start.orders,
            ..Counts::default()
        });
        output::line(&format!("   => {counted}"))?;
        let expected = tally(expected);
        if counted == expected {
            Ok(())
        } else {
            Err(own_fault(&format!("it expected {expected}")))
        }
    }
}

fn tally(Counts { issuances, data_calls, refusals, orders, .. }: Counts) -> String {
    format!(
        "calls: {data_calls}, orders: {orders}, refused: {refusals}, tokens issued: {issuances}"
    )
}
