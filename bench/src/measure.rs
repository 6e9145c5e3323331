//! bearerd's figure, the figures beside it, and the targets that judge them.

use crate::daemon::BEARERD;
use crate::rounds::{Series, quantile};

/// The name of bearerd's own series at ten times the size. Its "lead" is the growth of the cost.
pub const TENFOLD: &str = "tenfold";
/// The names of bearerd's two series, and the factor of each one's size.
pub const SIZES: [(&str, usize); 2] = [(BEARERD, 1), (TENFOLD, 10)];
/// What a tie leaves to noise.
const LEVEL_TOLERANCE: f64 = 1.05;
const GROWTH_TOLERANCE: f64 = 1.1;

/// How the work that a measure cannot avoid depends on its size.
#[derive(Clone, Copy)]
pub enum Job {
    Constant,
    Linear,
}

#[derive(Clone, Copy)]
pub enum Unit {
    /// Less is better.
    Cost(&'static str),
    /// More is better.
    Rate(&'static str),
}

pub const MICROS: Unit = Unit::Cost("µs");
pub const MILLIS: Unit = Unit::Cost("ms");
pub const MEBIBYTES: Unit = Unit::Cost("MiB");
pub const COUNT: Unit = Unit::Cost("");
pub const PER_SECOND: Unit = Unit::Rate("/s");

pub struct Measure {
    pub name: String,
    pub unit: Unit,
    pub ours: f64,
    /// A target for our figure alone.
    pub limit: Option<f64>,
    pub beside: Vec<Comparison>,
}

pub struct Comparison {
    pub name: String,
    pub theirs: f64,
    /// How many times better we are, taken within each round: the median of the rounds.
    pub lead: f64,
    /// The first and last decile of the same.
    pub spread: [f64; 2],
    pub target: Option<Target>,
}

impl Comparison {
    /// False if a figure is zero, or a difference that came out below it.
    pub fn has_ratio(&self) -> bool {
        self.lead.is_normal() && self.lead > 0.0
    }
}

pub struct Target {
    pub words: String,
    /// The lead at which the verdict changes.
    pub lead: f64,
    pub met: bool,
}

impl Measure {
    /// The first series is ours.
    pub fn new(name: &str, unit: Unit, series: impl IntoIterator<Item = Series>) -> Self {
        let mut series = series.into_iter();
        let ours = series.next().expect("bearerd takes part");
        let compare = |other: Series| {
            let lead = |(ours, theirs): (&f64, &f64)| match unit {
                Unit::Cost(_) => theirs / ours,
                Unit::Rate(_) => ours / theirs,
            };
            let leads: Vec<_> = ours.figures.iter().zip(&other.figures).map(lead).collect();
            let [low, lead, high] = [0.1, 0.5, 0.9].map(|share| quantile(&leads, share));
            let (theirs, name) = (other.median(), other.name);
            Comparison { name, theirs, lead, spread: [low, high], target: None }
        };
        let beside = series.map(compare).collect();
        Self { name: name.into(), unit, ours: ours.median(), limit: None, beside }
    }

    /// One figure of ours, with none beside it.
    pub fn alone(name: &str, unit: Unit, figure: f64) -> Self {
        Self::new(name, unit, [Series::once("", figure)])
    }

    pub fn at_most(self, limit: f64) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// We are to be `times` better than `other`, if it took part.
    pub fn beats(self, other: &str, times: f64) -> Self {
        self.aim(other, format!("{times}×"), times, f64::ge)
    }

    /// We are to be at most `times` worse than `other`.
    pub fn within(self, other: &str, times: f64) -> Self {
        self.aim(other, format!("within {times}×"), 1.0 / times, f64::ge)
    }

    pub fn level_with(self, other: &str) -> Self {
        self.aim(other, "level".into(), 1.0 / LEVEL_TOLERANCE, f64::ge)
    }

    /// The [`TENFOLD`] series is to cost no more than the job needs.
    pub fn grows_as(self, job: Job) -> Self {
        let (words, growth) = match job {
            Job::Constant => ("constant", 1.0),
            Job::Linear => ("linear", 10.0),
        };
        self.aim(TENFOLD, words.into(), growth * GROWTH_TOLERANCE, f64::le)
    }

    fn aim(mut self, other: &str, words: String, lead: f64, meets: fn(&f64, &f64) -> bool) -> Self {
        if let Some(other) = self.beside.iter_mut().find(|beside| beside.name == other) {
            let met = other.has_ratio() && meets(&other.lead, &lead);
            other.target = Some(Target { words, lead, met });
        }
        self
    }

    pub fn against(&self, other: &str) -> Option<&Comparison> {
        self.beside.iter().find(|beside| beside.name == other)
    }

    pub fn is_in_limit(&self) -> Option<bool> {
        self.limit.map(|limit| self.ours <= limit)
    }

    /// Whether each of its targets is met.
    pub fn verdicts(&self) -> impl Iterator<Item = bool> {
        let compared = self.beside.iter().filter_map(|other| Some(other.target.as_ref()?.met));
        self.is_in_limit().into_iter().chain(compared)
    }
}
