//! A geometry as CSV: a header, then one row for each trace.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

use super::geometry::Add;
use super::read_text;
use crate::survey::Trace;

const MOST_BYTES: u64 = 1 << 32;
const COLUMNS: [&str; 7] =
    ["source_x", "source_y", "source_z", "receiver_x", "receiver_y", "receiver_z", "shot"];

/// Hands each row to `add`, and counts them.
pub fn read(path: &Path, is_3d: bool, add: Add) -> Result<usize> {
    let (text, name) = (read_text(path, MOST_BYTES)?, path.display());
    // Titles and remarks may stand above the header.
    let is_above = |line: &&str| line.starts_with('#') || !plain(line).contains(COLUMNS[0]);
    let unmarked = text.trim_start_matches('\u{feff}');
    let above: usize = unmarked.split_inclusive(['\r', '\n']).take_while(is_above).map(str::len).sum();
    let table = &unmarked[if above < unmarked.len() { above } else { 0 }..];
    let header = table.lines().next().unwrap_or_default();
    let delimiter = (*b";\t").into_iter().find(|&mark| header.as_bytes().contains(&mark)).unwrap_or(b',');
    let mut reader = ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    let is_blank =
        |row: &csv::Result<StringRecord>| row.as_ref().is_ok_and(|row| row.iter().all(str::is_empty));
    let mut rows = reader.from_reader(table.as_bytes()).into_records().filter(|row| !is_blank(row));

    let header = rows.next().with_context(|| format!("{name} is empty"))??;
    let columns = find_columns(&header, is_3d).map_err(|error| anyhow!("{name}: {error}"))?;
    // Where semicolons separate, commas may be decimal; then a point could only separate thousands.
    let has_decimal_commas =
        delimiter == b';' && table.as_bytes().windows(2).any(|two| two[0] == b',' && two[1].is_ascii_digit());
    if delimiter == b';'
        && !has_decimal_commas
        && let Some(cell) = ambiguous_point(table)
    {
        bail!(
            "{name} has semicolons, so the point in {cell:?} may separate thousands\n\
             help: remove thousands separators; or if it is a decimal point, put commas between the values"
        );
    }

    let mut count = 0;
    for row in rows {
        let row = row?;
        let offset = text.len() - table.len() + row.position().map_or(0, |position| position.byte() as usize);
        let place = || format!("trace {} (line {} of {name})", count + 1, line_at(&text, offset));
        ensure!(
            row.len() >= header.len() && row.iter().skip(header.len()).all(str::is_empty),
            "{} has {} values, but the header has {}\nhelp: decimal commas need semicolons between the values",
            place(),
            row.len(),
            header.len()
        );
        let mut values = [0.0; COLUMNS.len()];
        for (which, column) in
            columns.iter().enumerate().filter_map(|(which, column)| Some((which, (*column)?)))
        {
            values[which] = number(&row[column], has_decimal_commas).map_err(|help| {
                anyhow!("{}: `{}` is {:?}, which {help}", place(), COLUMNS[which], &row[column])
            })?;
        }
        let [sx, sy, sz, rx, ry, rz, shot] = values;
        ensure!(
            f64::from(shot as i32) == shot,
            "{}: `shot` is {shot}, which is not a whole number of 32 bits",
            place()
        );
        add(
            Trace {
                index: count,
                record: columns[6].map(|_| shot as i32),
                source: [sx, sy, sz],
                receiver: [rx, ry, rz],
            },
            &place,
        )?;
        count += 1;
    }
    ensure!(count > 0, "{name} has no rows below its header");
    Ok(count)
}

/// A name as [`COLUMNS`] would spell it.
fn plain(name: &str) -> String {
    name.to_lowercase().replace([' ', '-'], "_")
}

/// A number such as `1.040`, if all numbers with a point are like that.
fn ambiguous_point(table: &str) -> Option<&str> {
    let cells = table.split([';', '\r', '\n']).map(|cell| cell.trim_matches([' ', '"', '-']));
    let mut pointed = cells.filter(|cell| cell.contains('.') && cell.parse::<f64>().is_ok());
    let is_grouped = |cell: &str| {
        cell.split_once('.')
            .is_some_and(|(high, low)| high.len() <= 3 && !high.starts_with('0') && low.len() == 3)
    };
    pointed.clone().all(is_grouped).then(|| pointed.next())?
}

/// The reader's own count of lines falls behind at CRLF and at blank lines.
fn line_at(text: &str, offset: usize) -> usize {
    let (before, after) = text.as_bytes().split_at(offset);
    let skipped = after.iter().take_while(|byte| b"\r\n".contains(byte));
    1 + before.iter().chain(skipped).filter(|&&byte| byte == b'\n').count()
}

fn find_columns(header: &StringRecord, is_3d: bool) -> Result<[Option<usize>; COLUMNS.len()]> {
    let in_metres = |name: &str| plain(name.trim_end_matches("(m)").trim_end_matches("[m]").trim_end());
    let names: Vec<String> = header.iter().map(in_metres).collect();
    let mut columns = [None; COLUMNS.len()];
    for (column, wanted) in columns.iter_mut().zip(COLUMNS) {
        *column = names.iter().position(|name| name == wanted);
        ensure!(
            *column == names.iter().rposition(|name| name == wanted),
            "two columns are called `{wanted}`"
        );
        if column.is_none() && wanted != "shot" && (is_3d || !wanted.ends_with('y')) {
            bail!(
                "there is no column `{wanted}`; the header is {:?}\n\
                 help: begin with a header of source_x, source_z, receiver_x and receiver_z, and in 3-D \
                 source_y and receiver_y, \
                 in metres, with commas, semicolons or tabs between them",
                header.iter().take(12).collect::<Vec<_>>()
            );
        }
    }
    Ok(columns)
}

fn number(text: &str, has_decimal_commas: bool) -> Result<f64, &'static str> {
    let parsed = match has_decimal_commas {
        true if text.contains('.') => {
            return Err(
                "has a point, though this file has decimal commas\nhelp: remove thousands separators",
            );
        }
        false if text.contains(',') => {
            return Err("has a comma\n\
                 help: remove thousands separators; decimal commas need semicolons between the values");
        }
        _ => text.replace(',', ".").parse::<f64>(),
    };
    parsed.ok().filter(|number| number.is_finite()).ok_or("is not a plain number")
}
