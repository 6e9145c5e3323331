//! The four scenes. Every count is read from the sandbox or the programs, and checked.

use std::collections::HashSet;
use std::time::Duration;

use bearerd_proto::{Request, Result, Revoked, Token, mask};

use super::actor::token_request;
use super::stage::{Process, Program, Stage, broken};
use crate::cli::output;
use crate::clock::{MINUTE, Millis, SECOND};
use crate::sandbox::{Counts, Habits};

const SHARERS: u64 = 50;
/// Reaches the daemon's renewal point, five minutes before its end, while the reader watches.
const SHORT_LIFE: Millis = 5 * MINUTE + 3 * SECOND;
const LINE_PAUSE: Duration = Duration::from_millis(250);
const SCENE_PAUSE: Duration = Duration::from_millis(900);

pub fn give(stage: &Stage) -> Result<()> {
    output::line(
        "LS증권 allows one live token for each app key: a new one kills the one before.\n\
         Here is what that does to real processes, against a fake LS on this machine.",
    )?;
    without_daemon(stage)?;
    let (daemon, mut programs) = sharing(stage)?;
    renewal(stage, &mut programs)?;
    let _daemon = crash(stage, daemon, &mut programs)?;
    output::line(&format!("\n$ bearerd status\n{}", stage.status_table()?))?;
    output::line(
        "Every count was measured and checked. For your own account, set LS_APPKEY and\n\
         LS_APPSECRETKEY, and run `bearerd token`.",
    )
}

fn without_daemon(stage: &Stage) -> Result<()> {
    let scene = Scene::open(stage, "1. Without bearerd: two programs, one key")?;
    let mut programs = [stage.program_alone()?, stage.program_alone()?];
    for turn in 0..6 {
        let (name, program) = (["trading bot", "MCP server"][turn % 2], &mut programs[turn % 2]);
        let issued_before = stage.ls.counts().issuances;
        program.cue()?;
        let refusal = program.report()?.refusal;
        let issued = stage.ls.counts().issuances > issued_before;
        let deed = if issued { "issues a token, asks for a quote" } else { "asks again" };
        let outcome = refusal.map_or("ok".into(), |code| format!("REFUSED ({code})"));
        scene.say(&format!("{name:<12} {deed:<33} {outcome}"))?;
    }
    scene.say("Each one's new token kills the other's.")?;
    scene.close(Counts { issuances: 3, data_calls: 6, refusals: 2, ..Counts::default() })
}

fn sharing(stage: &Stage) -> Result<(Process, Vec<Program>)> {
    let scene = Scene::open(stage, &format!("2. With bearerd: {SHARERS} programs, the same key"))?;
    let daemon = stage.daemon()?;
    scene
        .say(&format!("The daemon (pid {}) has the keys. The programs have none.", daemon.pid()))?;
    let mut programs = (0..SHARERS).map(|_| stage.program_sharing()).collect::<Result<Vec<_>>>()?;
    scene.all_call(&mut programs)?;
    scene.close(all_served(1))?;
    Ok((daemon, programs))
}

fn renewal(stage: &Stage, programs: &mut [Program]) -> Result<()> {
    let scene = Scene::open(stage, "3. Renewal in the background, with 5 minutes left")?;
    let _: Revoked = stage.client.call(&Request::Revoke { account: "ls".into() })?;
    let before = daemon_issuances(stage)?;
    stage.ls.set_habits(Habits { lifetime: Some(SHORT_LIFE), ..Habits::default() });
    let short = current_token(stage)?;
    stage.ls.set_habits(Habits::default());
    scene.say(&format!(
        "To spare you a day's wait, we swap the token for {}, which lives 5 min 3 s.",
        mask(&short)
    ))?;
    scene.say("Nobody asks for anything...")?;
    stage.wait_until("the renewal", || Ok(daemon_issuances(stage)? >= before + 2))?;
    scene.say(&format!("The daemon has renewed it unasked: {}.", mask(&current_token(stage)?)))?;
    scene.all_call(programs)?;
    scene.close(all_served(2))
}

fn crash(stage: &Stage, daemon: Process, programs: &mut [Program]) -> Result<Process> {
    let scene = Scene::open(stage, "4. A crash costs no issuance")?;
    let before = current_token(stage)?;
    scene.say(&format!("kill -9 {}", daemon.pid()))?;
    drop(daemon);
    let daemon = stage.daemon()?;
    if current_token(stage)? != before {
        return Err(broken("the token did not survive the crash"));
    }
    let (pid, token) = (daemon.pid(), mask(&before));
    scene.say(&format!("A new daemon (pid {pid}) finds {token} in the encrypted cache."))?;
    scene.all_call(programs)?;
    scene.close(all_served(0))?;
    Ok(daemon)
}

fn all_served(issuances: u64) -> Counts {
    Counts { issuances, data_calls: SHARERS, ..Counts::default() }
}

fn current_token(stage: &Stage) -> Result<String> {
    Ok(stage.client.call::<Token>(&token_request())?.access_token)
}

fn daemon_issuances(stage: &Stage) -> Result<u64> {
    Ok(stage.client.status()?.accounts.iter().map(|account| account.issuances).sum())
}

/// A part of the tour, with the sandbox's counts at its start.
struct Scene<'a> {
    stage: &'a Stage,
    start: Counts,
}

impl<'a> Scene<'a> {
    fn open(stage: &'a Stage, title: &str) -> Result<Self> {
        stage.pause(SCENE_PAUSE)?;
        output::line(&format!("\n{title}"))?;
        Ok(Self { stage, start: stage.ls.counts() })
    }

    fn say(&self, text: &str) -> Result<()> {
        output::line(&format!("   {text}"))?;
        self.stage.pause(LINE_PAUSE)
    }

    fn all_call(&self, programs: &mut [Program]) -> Result<()> {
        programs.iter_mut().try_for_each(Program::cue)?;
        let reports = programs.iter_mut().map(|program| Ok(program.report()?.token_hash));
        match reports.collect::<Result<HashSet<_>>>()?.len() {
            1 => {
                self.say(&format!("All {} ask for a quote at once, on one token.", programs.len()))
            }
            tokens => Err(broken(&format!("the programs got {tokens} different tokens"))),
        }
    }

    /// Prints what the sandbox counted, and fails unless that is `expected`.
    fn close(self, expected: Counts) -> Result<()> {
        let (start, now) = (self.start, self.stage.ls.counts());
        let counted = tally(Counts {
            issuances: now.issuances - start.issuances,
            data_calls: now.data_calls - start.data_calls,
            refusals: now.refusals - start.refusals,
            ..Counts::default()
        });
        output::line(&format!("   => {counted}"))?;
        let expected = tally(expected);
        if counted == expected { Ok(()) } else { Err(broken(&format!("it expected {expected}"))) }
    }
}

fn tally(Counts { issuances, data_calls, refusals, .. }: Counts) -> String {
    format!("calls: {data_calls}, refused: {refusals}, tokens issued: {issuances}")
}
