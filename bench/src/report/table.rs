//! The figures as one Markdown table for the docs, and with more detail for a terminal.

use super::{Section, number, times, times_beside};
use crate::measure::{Comparison, Measure, TENFOLD, Unit};

/// One line for each measure.
pub fn markdown(sections: &[Section]) -> String {
    let mut text =
        String::from("| Measure | bearerd | In the same run (target) |\n|---|---|---|\n");
    for section in sections.iter().filter(|section| !section.measures.is_empty()) {
        text += &format!("| **{}** |\n", section.title);
        for measure in &section.measures {
            let compared = |other: &Comparison| {
                let ratio = match other.name.as_str() {
                    TENFOLD => format!("{TENFOLD}: {}", ratio(other)),
                    name if other.has_ratio() => times_beside(other.lead, name),
                    name => format!("{name} {}", figure(other.theirs, measure.unit)),
                };
                ratio + &verdict_on(other)
            };
            let beside: Vec<_> = measure.beside.iter().map(compared).collect();
            text += &format!("| {} | {} | {} |\n", measure.name, ours(measure), beside.join("; "));
        }
    }
    text
}

/// Also has the others' figures, and the middle 80% of the rounds' ratios.
pub fn detailed(section: &Section) -> String {
    let mut text = format!("{}\n", section.title);
    for measure in &section.measures {
        text += &format!("  {:44} {}\n", measure.name, ours(measure));
        for other in &measure.beside {
            let (name, figure) = (&other.name, figure(other.theirs, measure.unit));
            let (ratio, spread, verdict) = (ratio(other), spread(other), verdict_on(other));
            text += &format!("      {name:40} {figure:10} {ratio}{spread}{verdict}\n");
        }
    }
    text
}

pub fn figure(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Cost("") => value.to_string(),
        Unit::Cost(unit) => format!("{} {unit}", number(value)),
        Unit::Rate(unit) => format!("{}k{unit}", number(value / 1000.0)),
    }
}

fn ours(measure: &Measure) -> String {
    let target = measure.limit.zip(measure.is_in_limit());
    let target = target.map(|(limit, met)| verdict(&format!("≤{limit}"), met));
    figure(measure.ours, measure.unit) + &target.unwrap_or_default()
}

fn ratio(other: &Comparison) -> String {
    match other.name.as_str() {
        _ if !other.has_ratio() => String::new(),
        TENFOLD => format!("{}×", number(other.lead)),
        _ => times(other.lead),
    }
}

fn spread(other: &Comparison) -> String {
    let [low, high] = other.spread;
    if !other.has_ratio() || low == high || low <= 0.0 {
        return String::new();
    }
    let is_inverted = other.lead < 1.0 && other.name != TENFOLD;
    let [low, high] = if is_inverted { [1.0 / high, 1.0 / low] } else { [low, high] };
    format!(" [{}–{}]", number(low), number(high))
}

fn verdict_on(other: &Comparison) -> String {
    other.target.as_ref().map(|target| verdict(&target.words, target.met)).unwrap_or_default()
}

fn verdict(target: &str, met: bool) -> String {
    format!(" ({target}: {})", if met { "met" } else { "**missed**" })
}
