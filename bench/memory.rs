//! The resident memory of a daemon that has issued, served and gone quiet.

use std::time::Duration;

use crate::daemon::Daemon;
use crate::verdict::Verdict;

const QUIET: Duration = Duration::from_secs(1);
const MAX_MIB: f64 = 8.0;

pub fn run(daemon: &Daemon) -> Vec<Verdict> {
    std::thread::sleep(QUIET);
    let mib = |field| daemon.process.mebibytes(field);
    let (figure, anonymous) = (mib("VmRSS"), mib("RssAnon"));
    println!("idle: {figure:.2} MiB resident, of which {anonymous:.2} MiB is heap and stack");
    vec![Verdict { measure: "idle resident memory, MiB".into(), figure, at_most: MAX_MIB }]
}
