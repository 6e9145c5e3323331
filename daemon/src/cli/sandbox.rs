//! `bearerd sandbox`.

use bearerd_proto::{Error, Result};
use jiff::civil::Time;

use super::output;
use crate::clock::{self, Millis, SECOND};
use crate::loopback::Listener;
use crate::sandbox::{self, Dawn, Habits, Keys, STATS_PATH};

/// Run a fake LS on this machine, and print the variables that point at it
#[derive(clap::Args)]
pub struct Sandbox {
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Let every token live this long, and not until 07:00 KST
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    lifetime: Option<u32>,
    /// Start its clock at this time in Korea, such as 06:54 or 06:59:30
    #[arg(long, value_name = "HH:MM", value_parser = since_midnight)]
    time: Option<Millis>,
    /// What a token issued from 06:55 to 07:00 KST does
    #[arg(long, value_enum, default_value_t, ignore_case = true, conflicts_with = "lifetime")]
    dawn: Dawn,
    /// Refuse calls beyond LS's limit for their TR, such as 10 a second of t1102 and 1 of t1305
    #[arg(long)]
    limits: bool,
}

impl Sandbox {
    pub fn run(self) -> Result<()> {
        let lifetime = self.lifetime.map(|seconds| Millis::from(seconds) * SECOND);
        let fake = sandbox::Sandbox::new(Habits {
            lifetime,
            dawn: self.dawn,
            limits: self.limits,
            ..Habits::default()
        });
        if let Some(time) = self.time {
            fake.set_time_of_day(time);
        }
        super::runtime::block_on(async {
            let port = self.port.unwrap_or(0);
            let listener = Listener::bind(port).await.map_err(|error| {
                Error::setup(format!("cannot listen on port {port}: {error}"))
                    .remedy("try another --port")
            })?;
            announce(&listener.origin())?;
            listener.serve(fake).await;
            Ok(())
        })
    }
}

fn announce(origin: &str) -> Result<()> {
    let Keys { app_key, secret } = Keys::default();
    output::line(&format!(
        "export LS_APPKEY={app_key}\n\
         export LS_APPSECRETKEY={secret}\n\
         export LS_BASEURL={origin}\n\
         export LS_MARKET=virtual"
    ))?;
    output::say(&format!(
        "a fake LS is listening until Ctrl-C. Set its variables in another shell, and run \
         `bearerd token`. Set BEARERD_HOME to an empty folder there too, or this account will \
         share the name `ls` with your real one. Its counts are at {origin}{STATS_PATH}"
    ));
    Ok(())
}

fn since_midnight(text: &str) -> Result<Millis, &'static str> {
    let time = ["%H:%M", "%H:%M:%S"]
        .into_iter()
        .find_map(|format| Time::strptime(format, text.trim()).ok())
        .ok_or("give a time of day, such as 06:54 or 06:59:30")?;
    Ok(clock::millis(time.duration_since(Time::midnight()).unsigned_abs()))
}
