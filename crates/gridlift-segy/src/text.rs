//! Text headers: 40 lines of 80 characters, in EBCDIC or ASCII.

use ebcdic::ebcdic::Ebcdic;

pub(crate) const TEXT_BYTES: usize = 3200;
const LINE: usize = 80;

/// No field says which it is, but text is mostly blanks, digits and letters.
pub(crate) fn is_ebcdic(block: &[u8]) -> bool {
    let plain = |text: &[u8]| text.iter().filter(|&&c| c == b' ' || c.is_ascii_alphanumeric()).count();
    plain(&from_ebcdic(block)) > plain(block)
}

fn from_ebcdic(block: &[u8]) -> Vec<u8> {
    let mut ascii = vec![0; block.len()];
    Ebcdic::ebcdic_to_ascii(block, &mut ascii, block.len(), false, true);
    ascii
}

/// The lines that are not blank, with nothing in them that a terminal would obey.
pub(crate) fn decode(block: &[u8]) -> String {
    let ascii = if is_ebcdic(block) { from_ebcdic(block) } else { block.to_vec() };
    let is_noise = |c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER;
    let line = |line| String::from_utf8_lossy(line).replace(is_noise, " ").trim_end().to_owned();
    let is_blank = |line: &str| line.len() <= 3 && line.chars().all(|c| matches!(c, 'C' | ' ' | '0'..='9'));
    ascii.chunks(LINE).map(line).filter(|line| !is_blank(line)).collect::<Vec<_>>().join("\n")
}

/// Whether this extended header says that it is the last.
pub(crate) fn is_last(block: &[u8]) -> bool {
    decode(block).replace(' ', "").to_ascii_lowercase().contains("((seg:endtext))")
}

fn cards(text: &str) -> Vec<String> {
    let printable = |c: char| if c.is_ascii_graphic() || c == ' ' { c } else { '?' };
    let lines = text.lines().map(|line| line.chars().map(printable).collect::<Vec<_>>());
    lines.flat_map(|line| line.chunks(LINE - 4).map(String::from_iter).collect::<Vec<_>>()).collect()
}

/// A header of numbered cards in EBCDIC, with as much of the description as leaves room for the facts.
pub(crate) fn encode(description: &str, facts: &str, revision: u8) -> [u8; TEXT_BYTES] {
    let (mut all, facts) = (cards(description), cards(facts));
    all.truncate(38 - facts.len());
    all.extend(facts);
    all.resize(38, String::new());
    all.extend(
        [if revision == 1 { "SEG Y REV1" } else { "SEG-Y_REV2.0" }, "END TEXTUAL HEADER"].map(Into::into),
    );
    let ascii: String = all.iter().zip(1..).map(|(card, number)| format!("C{number:2} {card:76}")).collect();
    let mut block = [0; TEXT_BYTES];
    Ebcdic::ascii_to_ebcdic(ascii.as_bytes(), &mut block, TEXT_BYTES, false);
    block
}
