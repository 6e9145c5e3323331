//! Moves the wall clock of a home's processes from outside, so the binary needs no test hook.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use bearerd::clock::{self, Millis};

use super::{Home, Process};

static SHIM: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    // Renamed into place, since another run of the tests may have the library loaded.
    let draft = folder.join(format!("wall_clock.{}.so", std::process::id()));
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-x", "c", "-", "-o"]).arg(&draft);
    Process::spawn_with_input(&mut compiler, include_str!("wall_clock.c")).finish().success();
    let shim = folder.join("wall_clock.so");
    fs::rename(draft, &shim).unwrap();
    shim
});

/// The wall clock of what a home starts from now on. Use [`Home::serve`]: a daemon started on
/// demand drops the variables that this needs. The fake LS keeps a clock of its own.
pub struct WallClock {
    file: PathBuf,
    setting: Cell<Setting>,
}

#[derive(Clone, Copy)]
enum Setting {
    Ahead(Millis),
    Pinned(Millis),
}

impl WallClock {
    /// Takes over the clock, which is right for now.
    pub fn install(home: &mut Home) -> Self {
        let file = home.root().join("wall-clock");
        home.set("LD_PRELOAD", &*SHIM).set("WALL_CLOCK_FILE", &file);
        let clock = Self { file, setting: Cell::new(Setting::Ahead(0)) };
        clock.advance(0);
        clock
    }

    /// The time that it shows.
    pub fn now(&self) -> Millis {
        match self.setting.get() {
            Setting::Ahead(span) => clock::now().wall + span,
            Setting::Pinned(time) => time,
        }
    }

    /// Lets it run on from `time`.
    pub fn set(&self, time: Millis) {
        self.apply(Setting::Ahead(time - clock::now().wall));
    }

    /// Stops it at `time`.
    pub fn pin(&self, time: Millis) {
        self.apply(Setting::Pinned(time));
    }

    /// Steps it by `span`, which may be negative. A pinned clock stays pinned.
    pub fn advance(&self, span: Millis) {
        self.apply(match self.setting.get() {
            Setting::Ahead(ahead) => Setting::Ahead(ahead + span),
            Setting::Pinned(time) => Setting::Pinned(time + span),
        });
    }

    fn apply(&self, setting: Setting) {
        let text = match setting {
            Setting::Ahead(span) => format!("+ {span}"),
            Setting::Pinned(time) => format!("= {time}"),
        };
        let draft = self.file.with_extension("new");
        fs::write(&draft, text).unwrap();
        fs::rename(draft, &self.file).unwrap();
        self.setting.set(setting);
    }
}
