//! A group's figures as a Markdown table, padded so that a terminal shows it well too.

use super::{Section, number, times};
use crate::measure::{Comparison, Measure, Unit};

type Row = [String; 5];

const HEADINGS: [&str; 5] = ["Measure", "Who", "Figure", "bearerd is", "Target"];

pub fn render(section: &Section) -> String {
    let mut rows = vec![HEADINGS.map(String::from)];
    for measure in &section.measures {
        rows.push(own_row(measure));
        rows.extend(measure.beside.iter().map(|other| other_row(other, measure.unit)));
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = [0, 1, 2, 3, 4].map(|column| width(column).unwrap_or_default());
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let line = |row: &Row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|\n"
    };
    format!("### {}\n\n{}", section.title, rows.iter().map(line).collect::<String>())
}

pub fn figure(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Cost("") => value.to_string(),
        Unit::Cost(unit) => format!("{} {unit}", number(value)),
        Unit::Rate(unit) => format!("{}{unit}", number(value)),
    }
}

fn own_row(measure: &Measure) -> Row {
    let target = measure.limit.zip(measure.is_in_limit());
    let target = target.map(|(limit, met)| verdict(&format!("at most {limit}"), met));
    let figure = figure(measure.ours, measure.unit);
    [measure.name.clone(), "bearerd".into(), figure, String::new(), target.unwrap_or_default()]
}

fn other_row(other: &Comparison, unit: Unit) -> Row {
    let target = other.target.as_ref().map(|target| verdict(&target.words, target.met));
    let (name, figure) = (other.name.clone(), figure(other.theirs, unit));
    [String::new(), name, figure, lead(other), target.unwrap_or_default()]
}

fn lead(&Comparison { lead, spread: [low, high], .. }: &Comparison) -> String {
    if !lead.is_normal() {
        return String::new();
    }
    if low == high || low <= 0.0 {
        return times(lead);
    }
    let [low, high] = if lead >= 1.0 { [low, high] } else { [1.0 / high, 1.0 / low] };
    format!("{} ({}–{})", times(lead), number(low), number(high))
}

fn verdict(target: &str, met: bool) -> String {
    format!("{target}: {}", if met { "met" } else { "**missed**" })
}
