//! What a run leaves: tables on stdout, a chart, and on request the figures in the docs.

mod chart;
mod headline;
mod table;

use std::fs;
use std::process::{Command, ExitCode};

use crate::daemon::BINARY_VARIABLE;
use crate::measure::Measure;
use crate::peers;
use crate::process::{self, output};

const CHART: &str = "target/bench/performance.svg";
const OPENING: &str = "<!-- bench/run --publish writes this part -->\n";
const CLOSING: &str = "<!-- up to here -->";

pub struct Section {
    title: &'static str,
    measures: Vec<Measure>,
}

pub struct Report {
    circumstances: String,
    sections: Vec<Section>,
}

impl Report {
    pub fn begin() -> Self {
        let circumstances = circumstances();
        println!("{circumstances}\n");
        Self { circumstances, sections: Vec::new() }
    }

    pub fn add(&mut self, title: &'static str, measures: Vec<Measure>) {
        let section = Section { title, measures };
        println!("{}", table::detailed(&section));
        self.sections.push(section);
    }

    /// Fails if a target is missed.
    pub fn finish(self, publish: bool) -> ExitCode {
        let measures = || self.sections.iter().flat_map(|section| &section.measures);
        let verdicts: Vec<_> = measures().flat_map(Measure::verdicts).collect();
        let met = verdicts.iter().filter(|&&met| met).count();
        let summary = format!("Targets met: {met} of {}.", verdicts.len());
        fs::write(CHART, chart::render(&self.sections)).expect("bench/run made the folder");
        println!("{summary} The chart is {CHART}.");
        if publish {
            let table = table::markdown(&self.sections);
            let figures = format!("{} {summary}\n\n{table}", self.circumstances);
            rewrite("docs/performance.md", &figures);
            rewrite("README.md", &headline::render(&measures().collect::<Vec<_>>()));
            fs::copy(CHART, "docs/performance.svg").expect("docs is writable");
        }
        if met == verdicts.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

fn rewrite(page: &str, figures: &str) {
    let text = fs::read_to_string(page).expect("the page is there");
    let (before, rest) = text.split_once(OPENING).expect("the page marks its figures");
    let (_, after) = rest.split_once(CLOSING).expect("the page marks their end");
    fs::write(page, format!("{before}{OPENING}\n{figures}\n{CLOSING}{after}")).expect("it is ours");
}

fn circumstances() -> String {
    let binary = process::provided(BINARY_VARIABLE);
    let headers = output(Command::new("readelf").arg("--program-headers").arg(&binary));
    let linked = if headers.contains("INTERP") { "dynamically" } else { "statically" };
    let version = output(Command::new(binary).arg("--version"));
    let read = |path| fs::read_to_string(path).expect("/proc is there");
    let (processors, load) = (read("/proc/cpuinfo"), read("/proc/loadavg"));
    let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
    let kernel = read("/proc/sys/kernel/osrelease");
    let missing = peers::OPTIONAL.into_iter().filter(|name| process::find(name).is_none());
    let left_out: String = missing.map(|name| format!(" Left out: {name}.")).collect();
    format!(
        "{}, {linked} linked, on Linux {} with {} cores ({}). Load average at the start: {}.{left_out}",
        version.trim(),
        kernel.split(['-', '\n']).next().unwrap_or_default(),
        std::thread::available_parallelism().expect("Linux tells"),
        model.unwrap_or(std::env::consts::ARCH),
        load.split(' ').next().unwrap_or_default(),
    )
}

/// About three digits of it.
fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

/// The leads that would round to 1.00×.
const TOO_SMALL_TO_SHOW: std::ops::Range<f64> = 1.0 / 1.005..1.005;

/// A lead, in words.
fn times(lead: f64) -> String {
    match lead {
        _ if TOO_SMALL_TO_SHOW.contains(&lead) => "the same".into(),
        1.0.. => format!("{}× better", number(lead)),
        _ => format!("{}× worse", number(1.0 / lead)),
    }
}

/// A lead over `other`, in words.
fn times_beside(lead: f64, other: &str) -> String {
    let word = if TOO_SMALL_TO_SHOW.contains(&lead) { "as" } else { "than" };
    format!("{} {word} {other}", times(lead))
}
