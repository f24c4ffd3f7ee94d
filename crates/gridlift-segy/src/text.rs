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
    let line = |line| String::from_utf8_lossy(line).replace(char::is_control, " ").trim_end().to_owned();
    ascii.chunks(LINE).map(line).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Whether this extended header says that it is the last.
pub(crate) fn is_last(block: &[u8]) -> bool {
    decode(block).replace(' ', "").to_ascii_lowercase().contains("((seg:endtext))")
}

/// A header of numbered cards in EBCDIC. What does not fit is left out.
pub(crate) fn encode(text: &str, revision: u8) -> [u8; TEXT_BYTES] {
    let printable = |c: char| if c.is_ascii_graphic() || c == ' ' || c == '\n' { c } else { '?' };
    let text: String = text.chars().map(printable).collect();
    let mut cards: Vec<_> = text.lines().flat_map(|line| line.as_bytes().chunks(LINE - 4)).collect();
    cards.resize(38, b"");
    cards.extend([if revision == 1 { &b"SEG Y REV1"[..] } else { b"SEG-Y_REV2.0" }, b"END TEXTUAL HEADER"]);
    let card = |(card, number): (&&[u8], usize)| format!("C{number:2} {:76}", String::from_utf8_lossy(card));
    let ascii: String = cards.iter().zip(1..).map(card).collect();
    let mut block = [0; TEXT_BYTES];
    Ebcdic::ascii_to_ebcdic(ascii.as_bytes(), &mut block, TEXT_BYTES, false);
    block
}
