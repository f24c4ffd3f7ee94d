//! Trace headers: their fields, and what those mean in seconds and metres.

use std::io;

use crate::bytes::{Block, ByteOrder, Field, at};
use crate::{Dialect, invalid};

pub(crate) const HEADER_BYTES: usize = 240;
pub(crate) type RawHeader = Block<HEADER_BYTES>;

pub(crate) const NUMBER_IN_LINE: Field<i32> = at(1);
pub(crate) const NUMBER_IN_FILE: Field<i32> = at(5);
const RECORD: Field<i32> = at(9);
const CHANNEL: Field<i32> = at(13);
const SOURCE_POINT: Field<i32> = at(17);
const CDP: Field<i32> = at(21);
pub(crate) const KIND: Field<i16> = at(29);
const OFFSET: Field<i32> = at(37);
const RECEIVER_ELEVATION: Field<i32> = at(41);
const SURFACE_ELEVATION: Field<i32> = at(45);
const SOURCE_DEPTH: Field<i32> = at(49);
pub(crate) const ELEVATION_SCALAR: Field<i16> = at(69);
pub(crate) const COORDINATE_SCALAR: Field<i16> = at(71);
/// Source x and y, receiver x and y, midpoint x and y.
const COORDINATES: [Field<i32>; 6] = [at(73), at(77), at(81), at(85), at(181), at(185)];
const COORDINATE_UNITS: Field<i16> = at(89);
const DELAY: Field<i16> = at(109);
pub(crate) const SAMPLES: Field<u16> = at(115);
pub(crate) const INTERVAL: Field<u16> = at(117);
const INLINE: Field<i32> = at(189);
const CROSSLINE: Field<i32> = at(193);
const TIME_SCALAR: Field<i16> = at(215);
/// Seismic Unix's `d1` and `f1`: the interval and the first sample, in seconds or metres.
pub(crate) const SU_INTERVAL: Field<f32> = at(181);
const SU_START: Field<f32> = at(185);
/// How many bytes the two dialects agree on.
const SHARED_BYTES: usize = 180;

/// Runs of fields, as how many and how wide, up to the name in the last eight bytes.
const WIDTHS: [(usize, usize); 12] =
    [(7, 4), (4, 2), (8, 4), (2, 2), (4, 4), (46, 2), (5, 4), (2, 2), (1, 4), (8, 2), (1, 4), (2, 2)];

/// Revision 2's first extension of the header, whose fields win unless they are zero.
mod extension {
    use super::{Field, at};

    pub(super) const NAME: &[u8] = b"SEG00001";
    pub(super) const RECEIVER_ELEVATION: Field<f64> = at(33);
    pub(super) const RECEIVER_DEPTH: Field<f64> = at(41);
    pub(super) const SURFACE_ELEVATION: Field<f64> = at(49);
    pub(super) const SOURCE_DEPTH: Field<f64> = at(57);
    pub(super) const COORDINATES: [Field<f64>; 6] = [at(97), at(105), at(113), at(121), at(161), at(169)];
    pub(super) const OFFSET: Field<f64> = at(129);
}

/// What lies between two samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sampling {
    /// Seconds.
    Time(f64),
    /// Metres.
    Depth(f64),
}

impl Sampling {
    /// The interval, in seconds or metres.
    pub fn interval(self) -> f64 {
        let (Self::Time(interval) | Self::Depth(interval)) = self;
        interval
    }

    pub(crate) fn is_depth(self) -> bool {
        matches!(self, Self::Depth(_))
    }
}

/// A delay is in milliseconds or metres, and an interval in thousandths of those.
pub(crate) fn delay_units(is_depth: bool) -> f64 {
    if is_depth { 1.0 } else { 1e3 }
}

/// The standard counts an interval of depth in whole metres or feet, but most programs in thousandths.
/// These words in a text header settle it. Without them, the interval's size does.
pub(crate) const IN_THOUSANDTHS: &str = "headers give the interval in mm";
pub(crate) const MOST_WHOLE_UNITS: f64 = 200.0;

impl Dialect {
    /// The identification code of a trace in depth.
    pub(crate) fn depth_kind(self) -> i16 {
        if self == Self::Segy { 25 } else { 130 }
    }
}

/// A place, in metres.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    /// Easting.
    pub x: f64,
    /// Northing.
    pub y: f64,
    /// Height above the datum: the negative of depth.
    pub elevation: f64,
}

/// What a trace's header says, with its scalars applied and feet turned into metres.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TraceHeader {
    /// The number of the field record, or shot.
    pub record: i32,
    /// The number of the trace in its record.
    pub channel: i32,
    /// Its elevation is that of the surface, less the source's depth.
    pub source: Position,
    /// The receiver group.
    pub receiver: Position,
    /// The number of the common midpoint.
    pub cdp: i32,
    /// The midpoint's easting.
    pub cdp_x: f64,
    /// The midpoint's northing.
    pub cdp_y: f64,
    /// The line of a cube.
    pub inline: i32,
    /// The place in that line.
    pub crossline: i32,
    /// The signed distance from source to receiver, which is stored in whole metres.
    pub offset: f64,
    /// The time of the first sample in seconds, or its depth in metres.
    pub start: f64,
    /// Whether the trace is marked as dead, as a dummy, or as an auxiliary channel such as a time break.
    pub dead: bool,
    /// Whether x and y are angles, left as they are stored, and not lengths.
    pub geographic: bool,
}

/// What the whole file says about its trace headers.
#[derive(Clone, Copy)]
pub(crate) struct Units {
    pub dialect: Dialect,
    pub is_depth: bool,
    /// The unit of length.
    pub metres: f64,
}

/// Multipliers are powers of ten. Any other is left over from another use of the field.
pub(crate) fn is_valid_scalar(scalar: i16) -> bool {
    matches!(scalar, i16::MIN..=1 | 10 | 100 | 1000 | 10_000)
}

fn scaled(value: impl Into<f64>, scalar: i16) -> f64 {
    match scalar {
        ..=-1 => value.into() / -f64::from(scalar),
        1.. if is_valid_scalar(scalar) => value.into() * f64::from(scalar),
        _ => value.into(),
    }
}

/// The first of `scalars` with which all the values fit in `T`, and what is then stored.
fn unscaled<T: num_traits::NumCast + Copy + Default, const N: usize>(
    what: &str,
    values: [f64; N],
    scalars: &[i16],
) -> io::Result<(i16, [T; N])> {
    let with = |&scalar: &i16| {
        let stored = values.map(|value| T::from((value / scaled(1, scalar)).round()));
        stored.iter().all(Option::is_some).then(|| (scalar, stored.map(Option::unwrap_or_default)))
    };
    scalars
        .iter()
        .find_map(with)
        .ok_or_else(|| invalid(format!("a header cannot hold the {what} {values:?}")))
}

impl TraceHeader {
    /// `extra` is the header after the standard one, if the file has such.
    pub(crate) fn decode(raw: &RawHeader, extra: Option<RawHeader>, units: Units) -> Self {
        let extra = extra.filter(|extra| extra.bytes.ends_with(extension::NAME));
        let exact = |field| extra.as_ref().map(|extra| extra.get(field)).filter(|v: &f64| v.is_normal());
        let su_start = (units.dialect == Dialect::SeismicUnix && units.is_depth).then(|| raw.get(SU_START));
        let mut raw = raw.clone();
        if units.dialect == Dialect::SeismicUnix {
            raw.bytes[SHARED_BYTES..].fill(0);
        }
        let geographic = matches!(raw.get(COORDINATE_UNITS), 2..=4);
        let [source_x, source_y, x, y, cdp_x, cdp_y] = std::array::from_fn(|i| {
            let stored = scaled(raw.get(COORDINATES[i]), raw.get(COORDINATE_SCALAR));
            exact(extension::COORDINATES[i]).unwrap_or(stored) * if geographic { 1.0 } else { units.metres }
        });
        let height = |field, wide| exact(wide).unwrap_or(scaled(raw.get(field), raw.get(ELEVATION_SCALAR)));
        let source = height(SURFACE_ELEVATION, extension::SURFACE_ELEVATION)
            - height(SOURCE_DEPTH, extension::SOURCE_DEPTH);
        let receiver = height(RECEIVER_ELEVATION, extension::RECEIVER_ELEVATION)
            - exact(extension::RECEIVER_DEPTH).unwrap_or(0.0);
        let delay = scaled(raw.get(DELAY), raw.get(TIME_SCALAR)) / delay_units(units.is_depth);
        Self {
            record: raw.get(RECORD),
            channel: raw.get(CHANNEL),
            source: Position { x: source_x, y: source_y, elevation: source * units.metres },
            receiver: Position { x, y, elevation: receiver * units.metres },
            cdp: raw.get(CDP),
            cdp_x,
            cdp_y,
            inline: raw.get(INLINE),
            crossline: raw.get(CROSSLINE),
            offset: exact(extension::OFFSET).unwrap_or(raw.get(OFFSET).into()) * units.metres,
            start: su_start.map_or(if units.is_depth { delay * units.metres } else { delay }, f64::from),
            dead: raw.is_dead(),
            geographic,
        }
    }

    /// A SEG-Y header, less what the file gives to every trace.
    pub(crate) fn encode(&self, is_depth: bool) -> io::Result<RawHeader> {
        /// Millimetres if they fit. Keeping to one scalar helps programs that read only the first.
        const FINEST_FIRST: [i16; 4] = [-1000, -100, -10, 1];
        let Self { source, receiver, .. } = self;
        let mut raw = RawHeader::zeros(ByteOrder::Big);

        let places = [source.x, source.y, receiver.x, receiver.y, self.cdp_x, self.cdp_y];
        let (scalar, places) = unscaled("coordinates", places, &FINEST_FIRST)?;
        raw.set(COORDINATE_SCALAR, scalar);
        raw.set(COORDINATE_UNITS, 1 + i16::from(self.geographic));
        let (scalar, [receiver, source]) =
            unscaled::<i32, 2>("elevations", [receiver.elevation, source.elevation], &FINEST_FIRST)?;
        raw.set(ELEVATION_SCALAR, scalar);
        let (_, [offset]) = unscaled("offset", [self.offset], &[1])?;
        let others = [
            (RECORD, self.record),
            (CHANNEL, self.channel),
            (SOURCE_POINT, self.record),
            (CDP, self.cdp),
            (OFFSET, offset),
            (RECEIVER_ELEVATION, receiver),
            (SURFACE_ELEVATION, source.max(0)),
            (SOURCE_DEPTH, source.min(0).saturating_neg()),
            (INLINE, self.inline),
            (CROSSLINE, self.crossline),
        ];
        COORDINATES.into_iter().zip(places).chain(others).for_each(|(field, value)| raw.set(field, value));

        let delay = self.start * delay_units(is_depth);
        let is_whole = (delay - delay.round()).abs() < 1e-6;
        let scalars: &[_] = if is_whole { &[1, 10, 100] } else { &FINEST_FIRST };
        let (scalar, [delay]) = unscaled("delay", [delay], scalars)?;
        raw.set(TIME_SCALAR, scalar);
        raw.set(DELAY, delay);
        raw.set(KIND, if self.dead { 2 } else { 1 });
        Ok(raw)
    }
}

impl RawHeader {
    /// The codes are dead, dummy, time break, uphole, sweep, timing and water break.
    pub(crate) fn is_dead(&self) -> bool {
        matches!(self.get(KIND), 2..=8)
    }

    /// The same fields for a file of another dialect or byte order. `start` is that of the trace.
    pub(crate) fn translated(
        mut self,
        from: Dialect,
        to: Units,
        order: ByteOrder,
        start: f64,
    ) -> io::Result<Self> {
        let mut rest = &mut self.bytes[..];
        for width in WIDTHS.into_iter().flat_map(|(count, width)| std::iter::repeat_n(width, count)) {
            let field = rest.split_off_mut(..width).expect("the widths fit the header");
            self.order.turn(field);
            order.turn(field);
        }
        self.order = order;
        if from == Dialect::SeismicUnix || to.dialect == Dialect::SeismicUnix {
            // The scalar of the delay goes with the rest.
            self.bytes[SHARED_BYTES..].fill(0);
            let delay = if to.is_depth { start / to.metres } else { start * delay_units(false) };
            self.set(DELAY, unscaled::<i16, 1>("delay", [delay], &[1])?.1[0]);
        }
        if to.is_depth && to.dialect == Dialect::SeismicUnix {
            self.set(SU_START, start as f32);
        }
        Ok(self)
    }
}
