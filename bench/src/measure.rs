//! bearerd's figure, the figures beside it, and the targets that judge them.

use crate::rounds::{Series, quantile};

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

pub struct Target {
    pub words: String,
    pub least_lead: f64,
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
        let words = if times == 1.0 { "no worse".into() } else { format!("{times}× better") };
        self.aim(other, times, words)
    }

    /// We are to be at most `times` worse than `other`.
    pub fn within(self, other: &str, times: f64) -> Self {
        self.aim(other, 1.0 / times, format!("within {times}×"))
    }

    /// Nobody can be asked to beat the floor, so coming this near it meets the targets so far.
    pub fn or_within(mut self, floor: &str, times: f64) -> Self {
        let is_near = self.against(floor).is_some_and(|floor| floor.lead * times >= 1.0);
        for target in self.beside.iter_mut().filter_map(|other| other.target.as_mut()) {
            target.words += &format!(", or within {times}× of the floor");
            target.met |= is_near;
        }
        self
    }

    fn aim(mut self, other: &str, least_lead: f64, words: String) -> Self {
        if let Some(other) = self.beside.iter_mut().find(|beside| beside.name == other) {
            other.target = Some(Target { words, least_lead, met: other.lead >= least_lead });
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
