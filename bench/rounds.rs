//! Contenders take short turns in shuffled order, so that a change in the machine's load meets all
//! of them. A ratio is taken within each round.

/// For each contender, its figure in each round.
pub fn interleave<C, const N: usize>(
    rounds: usize,
    contenders: &mut [C; N],
    mut turn: impl FnMut(&mut C) -> f64,
) -> [Vec<f64>; N] {
    let mut random = fastrand::Rng::with_seed(1);
    let mut order: Vec<_> = (0..N).collect();
    let mut figures = [const { Vec::new() }; N];
    for _ in 0..rounds {
        random.shuffle(&mut order);
        for &index in &order {
            figures[index].push(turn(&mut contenders[index]));
        }
    }
    figures
}

/// The first decile, the median and the last decile of each round's ratio.
pub fn ratios(above: &[f64], below: &[f64]) -> [f64; 3] {
    let ratios: Vec<_> = above.iter().zip(below).map(|(above, below)| above / below).collect();
    [0.1, 0.5, 0.9].map(|share| quantile(&ratios, share))
}

pub fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share) as usize]
}
