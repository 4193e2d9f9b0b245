use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

/// A length of time as people give it, such as `30d` or `7y`. Months and years are the calendar's,
/// in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Period {
    count: u32,
    unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Seconds(u32),
    Months(u32),
}

/// Each unit's symbol, and its other spellings.
const UNITS: [(Unit, &str, &str); 7] = [
    (Unit::Seconds(1), "s", "second"),
    (Unit::Seconds(60), "min", "minute"),
    (Unit::Seconds(3600), "h", "hour"),
    (Unit::Seconds(86_400), "d", "day"),
    (Unit::Seconds(7 * 86_400), "w", "week"),
    (Unit::Months(1), "mo", "month"),
    (Unit::Months(12), "y", "year"),
];

/// The text is no period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a duration is a whole number and one of s, min, h, d, w, mo and y, as in 30d or 7y")]
pub struct InvalidPeriod;

impl Period {
    /// The first instant at which this much has passed since `start`. A month that lacks the day has
    /// passed when the next begins, so a year from 29 February ends as 1 March begins.
    pub fn after(self, start: Timestamp) -> Timestamp {
        let end = match self.unit {
            Unit::Seconds(_) => start.checked_add(self.at_least()).ok(),
            Unit::Months(months) => add_months(start, i64::from(months) * i64::from(self.count)),
        };
        end.unwrap_or(Timestamp::MAX)
    }

    /// A duration that is no shorter, wherever it starts.
    pub fn at_least(self) -> Duration {
        let seconds = match self.unit {
            Unit::Seconds(seconds) => u64::from(seconds),
            Unit::Months(months) => u64::from(months) * 31 * 86_400,
        };
        Duration::from_secs(seconds * u64::from(self.count))
    }
}

fn add_months(start: Timestamp, months: i64) -> Option<Timestamp> {
    let start = start.to_zoned_datetime(TimeZone::UTC);
    let end = start.checked_add(Span::new().try_months(months).ok()?).ok()?;
    let end =
        if end.day() == start.day() { end } else { end.tomorrow().ok()?.start_of_day().ok()? };
    Some(end.timestamp())
}

impl FromStr for Period {
    type Err = InvalidPeriod;

    /// A bare `m` is refused, since it could be minutes or months.
    fn from_str(text: &str) -> Result<Self, InvalidPeriod> {
        let text = text.trim().to_ascii_lowercase();
        let (count, unit) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit()).ok_or(InvalidPeriod)?);
        let unit = unit.trim_start();
        let is_meant = |(_, symbol, word): &(_, &str, &str)| {
            unit == *symbol || unit.strip_suffix('s').unwrap_or(unit) == *word
        };
        let unit = UNITS.into_iter().find(is_meant).ok_or(InvalidPeriod)?.0;
        Ok(Self { count: count.parse().map_err(|_| InvalidPeriod)?, unit })
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, symbol, _) =
            UNITS.iter().find(|it| it.0 == self.unit).expect("every unit is listed");
        write!(f, "{}{symbol}", self.count)
    }
}

impl TryFrom<String> for Period {
    type Error = InvalidPeriod;

    fn try_from(text: String) -> Result<Self, InvalidPeriod> {
        text.parse()
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.to_string()
    }
}
