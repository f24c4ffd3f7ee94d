//! Amounts of memory, as people write them.

/// The bytes in `500M`, `4 GiB` or `1024`. Units are powers of 1024.
pub fn parse_bytes(text: &str) -> Result<usize, &'static str> {
    let lower = text.to_ascii_lowercase();
    let digits = lower.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let power = match &lower.as_bytes()[digits.len()..] {
        [] | [b'b'] => Some(0),
        [unit] | [unit, b'b'] | [unit, b'i', b'b'] => {
            b"kmgt".iter().position(|known| known == unit).map(|it| it + 1)
        }
        _ => None,
    };
    let count = digits.trim().parse::<f64>().ok().filter(|count| count.is_finite() && *count >= 0.0);
    let bytes = count.zip(power).map(|(count, power)| (count * 1024f64.powi(power as i32)) as usize);
    bytes.ok_or("write a number of bytes, perhaps with K, M or G, such as 500M")
}
