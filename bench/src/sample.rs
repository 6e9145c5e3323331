//! Seeded inputs that look like real ones: tokens, a broker's JSON, and Korean and English text.

use bytes::Bytes;
use fastrand::Rng;

const COMPANIES: &str = "삼성전자 SK하이닉스 현대차 NAVER 카카오 셀트리온 LG에너지솔루션 기아 KB금융 한화오션 삼성전자우";
const WORDS: &str = "주문 체결 잔고를 조회했습니다. 오늘의 시세는 전일보다 올랐고 거래량은 줄었다. 회의록 \
    배포 일정 검토가 필요합니다 the request failed after retry and was merged into main, see \
    \"release notes\" for `config.toml` C:\\Users\\민수 https://wiki.invalid/page?id=42 naïve → 🚀";

/// The same numbers for the same name.
pub fn random(name: &str) -> Rng {
    Rng::with_seed(name.bytes().fold(1, |seed: u64, byte| seed.wrapping_mul(131) ^ u64::from(byte)))
}

/// Letters and digits that begin as a JWT does.
pub fn token(random: &mut Rng, length: usize) -> String {
    "eyJ".chars().chain(std::iter::repeat_with(|| random.alphanumeric())).take(length).collect()
}

/// At least `size` bytes, with quotes, backslashes and line breaks that JSON must escape.
pub fn prose(random: &mut Rng, size: usize) -> String {
    let (words, mut text) = (WORDS.split(' ').collect::<Vec<_>>(), String::new());
    while text.len() < size {
        text += words[random.usize(..words.len())];
        text.push(if random.u8(..12) == 0 { '\n' } else { ' ' });
    }
    text
}

/// An object whose `block` lists quotes, padded to `size` bytes.
pub fn quotes(random: &mut Rng, block: &str, size: usize) -> String {
    let companies: Vec<_> = COMPANIES.split(' ').collect();
    let mut text = format!(r#"{{"{block}":["#);
    loop {
        let row = format!(
            r#"{{"hname":"{}","shcode":"{:06}","price":{},"diff":"{:.2}","volume":{}}},"#,
            companies[random.usize(..companies.len())],
            random.u32(..1_000_000),
            random.u32(10..9000) * 100,
            random.f32() * 20.0 - 10.0,
            random.u32(..30_000_000),
        );
        if text.len() + row.len() >= size {
            let text = format!("{}]}}", text.trim_end_matches(','));
            return text.clone() + &" ".repeat(size - text.len());
        }
        text += &row;
    }
}

/// One call to a broker.
pub struct Exchange {
    /// Sent as LS's paging key, by which the origin picks the reply.
    pub key: String,
    pub request: String,
    pub reply: Bytes,
}

/// Different calls whose replies have `size` bytes. A request has a fifth of that, up to 2 KB.
pub fn exchanges(size: usize) -> Vec<Exchange> {
    let exchange = |number| {
        let key = format!("{size}-{number}");
        let mut random = random(&key);
        let request = quotes(&mut random, "InBlock", (size / 5).min(2000));
        Exchange { key, request, reply: quotes(&mut random, "OutBlock", size).into() }
    };
    (0..if size < 1 << 20 { 32 } else { 2 }).map(exchange).collect()
}
