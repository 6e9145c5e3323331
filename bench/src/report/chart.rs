//! Every comparison with a peer that has a target or that the peer wins, as bars on a log scale.

use super::{Section, times};
use crate::measure::{Comparison, Measure, TENFOLD};
use crate::peers::{NGINX, OIDC_AGENT, REDIS, VAULT};

const WIDTH: f64 = 900.0;
const ROW: f64 = 19.0;
const TOP: f64 = 72.0;
/// Where a lead of 1 is, and how far off one of 10.
const LEVEL: f64 = 590.0;
const DECADE: f64 = 105.0;
const SHOWN: [f64; 2] = [0.1, 100.0];

const MET: &str = "#2a7ab0";
const MISSED: &str = "#d9730d";
const NO_TARGET: &str = "#9aa0a6";

pub fn render(sections: &[Section]) -> String {
    let (mut rows, mut y) = (String::new(), TOP);
    for section in sections {
        let pairs = section.measures.iter().flat_map(|measure| {
            measure.beside.iter().filter(|other| is_shown(other)).map(move |other| (measure, other))
        });
        for (index, (measure, other)) in pairs.enumerate() {
            if index == 0 {
                y += ROW + 6.0;
                rows += &text(12.0, y, r#"font-weight="bold""#, section.title);
            }
            y += ROW;
            rows += &bar(y, measure, other);
        }
    }
    let height = y + ROW;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" \
         font-family=\"sans-serif\" font-size=\"12\" fill=\"#202124\">\n{}{}{}{rows}</svg>\n",
        rectangle([0.0, WIDTH], 0.0, height, "white"),
        legend(),
        scale(height),
    )
}

fn is_shown(other: &Comparison) -> bool {
    let is_peer = [NGINX, REDIS, OIDC_AGENT, VAULT].contains(&other.name.as_str());
    other.has_ratio()
        && other.name != TENFOLD
        && (other.target.is_some() || is_peer && other.lead < 1.0)
}

fn place(lead: f64) -> f64 {
    LEVEL + DECADE * lead.clamp(SHOWN[0], SHOWN[1]).log10()
}

fn bar(y: f64, measure: &Measure, other: &Comparison) -> String {
    let (end, target) = (place(other.lead), other.target.as_ref());
    let colour = target.map_or(NO_TARGET, |target| if target.met { MET } else { MISSED });
    let goal = target.map(|target| place(target.lead));
    let tick = goal.map(|goal| rectangle([goal - 1.0, goal + 1.0], y - 13.0, 17.0, "black"));
    let label = format!("{}, beside {}", measure.name, other.name);
    [
        text(24.0, y, "", &label),
        rectangle([end.min(LEVEL), end.max(LEVEL)], y - 11.0, 13.0, colour),
        tick.unwrap_or_default(),
        text(end.max(goal.unwrap_or(LEVEL)).max(LEVEL) + 6.0, y, "", &times(other.lead)),
    ]
    .concat()
}

fn legend() -> String {
    let keys = [(MET, "target met"), (MISSED, "target missed"), (NO_TARGET, "a peer wins")];
    let key = |(index, (colour, words))| {
        let x = 12.0 + 125.0 * index as f64;
        rectangle([x, x + 12.0], 36.0, 12.0, colour) + &text(x + 17.0, 46.0, "", words)
    };
    let title = text(12.0, 22.0, r#"font-size="15" font-weight="bold""#, "bearerd, side by side");
    let tick =
        rectangle([390.0, 392.0], 34.0, 16.0, "black") + &text(398.0, 46.0, "", "the target");
    title + &keys.into_iter().enumerate().map(key).collect::<String>() + &tick
}

fn scale(height: f64) -> String {
    let marks = [(0.1, "10× worse"), (1.0, "level"), (10.0, "10× better"), (100.0, "100× better")];
    let mark = |(lead, words)| {
        let x = place(lead);
        rectangle([x - 0.5, x + 0.5], TOP + 6.0, height - TOP - 16.0, "#dadce0")
            + &text(x, TOP, r#"text-anchor="middle""#, words)
    };
    marks.map(mark).concat()
}

fn rectangle([left, right]: [f64; 2], y: f64, height: f64, colour: &str) -> String {
    let width = right - left;
    format!(
        "<rect x=\"{left:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"{height}\" fill=\"{colour}\"/>\n"
    )
}

fn text(x: f64, y: f64, attributes: &str, words: &str) -> String {
    let words = words.replace('`', "").replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x:.1}\" y=\"{y}\" {attributes}>{words}</text>\n")
}
