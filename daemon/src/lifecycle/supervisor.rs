//! Restarts a daemon that has failed, which Windows's Task Scheduler does not do.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use bearerd_proto::{Error, Paths, Result};
use tracing::{error, warn};

use super::{detached, former_folder, service};
use crate::{log, os};

/// The exit code of a daemon that another try would not help.
const BAD_SETUP: i32 = 78;
/// The seconds before each restart in a row.
const PAUSES: [u64; 6] = [1, 1, 2, 5, 15, 60];
/// A daemon that ran for this long ends a row of failures.
const STEADY: Duration = Duration::from_secs(60);

/// Runs `serve` as a child until it stops in good order, is stopped, or keeps failing.
pub fn supervise(paths: &Paths) -> Result<()> {
    former_folder::move_and_report(paths);
    os::create_private_folder(paths.folder())
        .and_then(|()| os::open_private(&service::restart_marker(paths)))
        .map_err(|error| os::unusable(paths.folder(), &error))?;
    log::to_file(paths.log())?;
    restart_after_failures(paths).inspect_err(|error| error!("{error}"))
}

fn restart_after_failures(paths: &Paths) -> Result<()> {
    let mut pauses = PAUSES.iter();
    while service::restart_marker(paths).exists() {
        let began = Instant::now();
        let status = Command::new(detached::image())
            .args(["serve", "--log-to-file"])
            .status()
            .map_err(|error| Error::setup(format!("cannot start the daemon: {error}")))?;
        if status.success() {
            break;
        }
        if began.elapsed() > STEADY {
            pauses = PAUSES.iter();
        }
        let Some(&pause) = pauses.next().filter(|_| status.code() != Some(BAD_SETUP)) else {
            let cause = format!("the daemon failed ({status}), and is not restarted");
            return Err(Error::setup(cause).remedy("see its log"));
        };
        warn!("the daemon failed ({status}), and restarts in {pause} s unless it was stopped");
        thread::sleep(Duration::from_secs(pause));
    }
    Ok(())
}
