//! Times as files give them. One that could mean two instants is refused.

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use shredlog::Timestamp;

#[derive(clap::Args)]
pub(crate) struct TimeFlags {
    /// How times are written, as for strftime: '%d/%m/%Y %H:%M', or %s for Unix seconds
    /// [default: ISO 8601]
    #[arg(long, value_name = "FORMAT", requires = "time_from")]
    time_format: Option<String>,
    /// The zone of times that have no offset, such as UTC or Europe/Paris
    #[arg(long, value_name = "ZONE", requires = "time_from", value_parser = TimeZone::get)]
    time_zone: Option<TimeZone>,
}

/// A date or a time that is given as an argument. Without a zone it is UTC.
pub(crate) fn parse_date(text: &str) -> Result<Timestamp, &'static str> {
    let flags = TimeFlags { time_format: None, time_zone: Some(TimeZone::UTC) };
    flags.parse(text).map_err(|_| "write it as 2027-01-31, or as 2027-01-31T17:00:00+01:00")
}

impl TimeFlags {
    /// The parser's own errors are dropped, since they quote the data.
    pub(crate) fn parse(&self, text: &str) -> Result<Timestamp, &'static str> {
        let text = text.trim();
        let (civil, has_time) = match &self.time_format {
            Some(format) => {
                const UNFIT: &str = "its time does not fit --time-format";
                let parsed = strtime::parse(format, text).map_err(|_| UNFIT)?;
                if parsed.year().is_some_and(|year| (0..100).contains(&year)) {
                    return Err("its year has two digits; write %y for it in --time-format");
                }
                if let Ok(instant) = parsed.to_timestamp() {
                    return Ok(instant);
                }
                (parsed.to_datetime().map_err(|_| UNFIT)?, parsed.hour().is_some())
            }
            None => {
                if let Ok(instant) = text.parse() {
                    return Ok(instant);
                }
                // Bare digits could be a date, Unix seconds or a spreadsheet's day count.
                let civil = text.parse::<DateTime>().ok().filter(|_| text.contains('-')).ok_or(
                    "its time is not ISO 8601, and could be read in several ways; \
                     say how, as in --time-format '%d/%m/%Y'",
                )?;
                (civil, text.parse::<Date>().is_ok_and(|date| date.to_string() != text))
            }
        };
        let zone = self.time_zone.clone().or((!has_time).then_some(TimeZone::UTC));
        let zone = zone.ok_or("its time has no offset; say which zone, as in --time-zone UTC")?;
        let instant = zone.to_ambiguous_timestamp(civil);
        (if has_time { instant.unambiguous() } else { instant.compatible() }).map_err(
            |_| "its time falls into a change of the clocks in --time-zone; give it an offset",
        )
    }
}
