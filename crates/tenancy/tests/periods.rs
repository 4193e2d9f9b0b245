//! Lengths of time.

use shredlog_tenancy::{Period, Timestamp};

fn after(start: &str, period: &str) -> String {
    period.parse::<Period>().unwrap().after(start.parse().unwrap()).to_string()
}

#[test]
fn ret_2_years_and_months_are_the_calendars_and_never_end_early() {
    assert_eq!(after("2020-03-01T10:00:00Z", "7y"), "2027-03-01T10:00:00Z");
    assert_eq!(after("2024-02-29T10:00:00Z", "1y"), "2025-03-01T00:00:00Z");
    assert_eq!(after("2024-02-29T10:00:00Z", "4 Years"), "2028-02-29T10:00:00Z");
    assert_eq!(after("2025-01-31T00:00:00Z", "1mo"), "2025-03-01T00:00:00Z");
    assert_eq!(after("2024-02-01T00:00:00Z", "30d"), "2024-03-02T00:00:00Z");
    assert_eq!(after("2024-02-01T00:00:00Z", "4000000000y"), Timestamp::MAX.to_string());
}

#[test]
fn a_period_that_could_mean_two_things_is_refused() {
    for text in ["", "7", "y", "6m", "-1d", "1.5y", "1y6mo", "99999999999d"] {
        assert!(text.parse::<Period>().is_err(), "{text}");
    }
}
