//! Values that check themselves as they are parsed, so that an error underlines them.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};

/// No length, time or frequency in a survey is beyond this, nor so near zero as its inverse.
const LARGEST: f64 = 1e9;

macro_rules! number {
    ($name:ident, $least:expr) => {
        #[derive(Clone, Copy, Debug, Default, Deserialize)]
        #[serde(try_from = "f64")]
        pub struct $name(pub f64);

        impl TryFrom<f64> for $name {
            type Error = String;

            fn try_from(value: f64) -> Result<Self, String> {
                let refusal = || format!("expected a number from {:?} to {LARGEST:e}", $least);
                ($least..=LARGEST).contains(&value).then_some(Self(value)).ok_or_else(refusal)
            }
        }
    };
}

number!(Finite, -LARGEST);
number!(NonNegative, 0.0);
number!(Positive, 1.0 / LARGEST);

/// An enum of the spellings that a key takes, and the value of each.
macro_rules! choices {
    ($name:ident -> $value:ty: $($variant:ident $spelling:literal = $meaning:expr),*) => {
        #[derive(Clone, Copy, Debug, Deserialize)]
        pub enum $name {
            $(#[serde(rename = $spelling)] $variant),*
        }

        impl $name {
            pub fn value(self) -> $value {
                match self { $(Self::$variant => $meaning),* }
            }
        }
    };
}
pub(super) use choices;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "i64")]
pub struct Between<const LEAST: i64, const MOST: i64>(pub usize);

impl<const LEAST: i64, const MOST: i64> TryFrom<i64> for Between<LEAST, MOST> {
    type Error = String;

    fn try_from(value: i64) -> Result<Self, String> {
        let refusal = || format!("expected a whole number from {LEAST} to {MOST}");
        (LEAST..=MOST).contains(&value).then_some(Self(value as usize)).ok_or_else(refusal)
    }
}

pub type Count = Between<1, 10_000_000>;

/// An amount of memory, such as `"500M"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Bytes(pub usize);

impl TryFrom<String> for Bytes {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        gridlift_files::parse_bytes(&text).map(Self)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a number without quotes, or `{ x = …, z = … }`")]
pub struct ByAxis<T> {
    pub x: Option<T>,
    pub y: Option<T>,
    pub z: Option<T>,
}

impl<T> From<ByAxis<T>> for [Option<T>; 3] {
    fn from(ByAxis { x, y, z }: ByAxis<T>) -> Self {
        [x, y, z]
    }
}

/// A number, or else text, a list or a table. Unlike an untagged enum, it keeps the errors of both.
#[derive(Clone, Copy, Debug)]
pub enum NumberOr<N, T, L> {
    Number(N),
    Other(T),
    List(L),
}

impl<'de, N: Deserialize<'de>, T: Deserialize<'de>, L: Deserialize<'de>> Deserialize<'de>
    for NumberOr<N, T, L>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Sorter(PhantomData))
    }
}

struct Sorter<T>(PhantomData<T>);

impl<'de, N: Deserialize<'de>, T: Deserialize<'de>, L: Deserialize<'de>> Visitor<'de>
    for Sorter<NumberOr<N, T, L>>
{
    type Value = NumberOr<N, T, L>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_i64<E: serde::de::Error>(self, value: i64) -> Result<Self::Value, E> {
        N::deserialize(value.into_deserializer()).map(NumberOr::Number)
    }

    fn visit_f64<E: serde::de::Error>(self, value: f64) -> Result<Self::Value, E> {
        N::deserialize(value.into_deserializer()).map(NumberOr::Number)
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Self::Value, E> {
        T::deserialize(text.into_deserializer()).map(NumberOr::Other)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(NumberOr::Other)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        L::deserialize(SeqAccessDeserializer::new(list)).map(NumberOr::List)
    }
}

/// Stands where a list would leave the order of the axes to a guess.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Vec<f64>")]
pub enum NoList {}

impl TryFrom<Vec<f64>> for NoList {
    type Error = &'static str;

    fn try_from(_: Vec<f64>) -> Result<Self, Self::Error> {
        Err("a list does not say which axis is which: write `{ x = …, z = … }`")
    }
}

/// One value for all axes, or one for each by name.
pub type PerAxis<T> = NumberOr<T, ByAxis<T>, NoList>;

impl<T: Copy> PerAxis<T> {
    pub fn each(self) -> [Option<T>; 3] {
        match self {
            Self::Number(all) => [Some(all); 3],
            Self::Other(each) => each.into(),
        }
    }
}
