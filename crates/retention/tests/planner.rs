//! RET-1, RET-2 and RET-3, for the planner alone.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shredlog_retention::{Action, Facts, MustKeep, Policy, Rule, Since, Verdict};
use shredlog_tenancy::{Kind, Period, Timestamp};
use std::time::Duration;

const DAY: i64 = 86_400;

/// Often within a day of a 29 February.
fn instant() -> impl Strategy<Value = Timestamp> {
    let leap_day = (0..8i64, -DAY..2 * DAY).prop_map(|(n, off)| 951_782_400 + n * 1461 * DAY + off);
    prop_oneof![leap_day, 0..2_000_000_000i64].prop_map(|it| Timestamp::from_second(it).unwrap())
}

fn period() -> impl Strategy<Value = Period> {
    "[0-9]{1,2}(d|mo|y)".prop_map(|text| text.parse().unwrap())
}

fn since() -> impl Strategy<Value = Since> {
    prop_oneof![Just(Since::Opening), Just(Since::Closing)]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn ret_2_a_closed_scope_is_due_from_one_instant_on_and_never_while_it_must_be_kept(
        opened_at in instant(), closed_at in instant(),
        window in period(), minimum in period(), since in since(),
    ) {
        let kind = &Kind::subject();
        let policy = Policy::new([Rule::erase(kind.clone(), window, since).at_least(minimum)])?;
        let facts = Facts { kind, opened_at, closed_at: Some(closed_at), is_archived: false };
        let start = if since == Since::Opening { opened_at } else { closed_at };
        let (due_at, until) = (window.after(start).max(minimum.after(start)), minimum.after(start));
        let just_before = |at: Timestamp| at - Duration::from_nanos(1);

        prop_assert_eq!(policy.verdict(facts, just_before(due_at)), Verdict::DueAt(Action::Erase, due_at));
        prop_assert_eq!(policy.verdict(facts, due_at), Verdict::Due(Action::Erase));
        prop_assert_eq!(policy.minimums().must_keep(facts, just_before(until)), Some(MustKeep::Until(until)));
        prop_assert_eq!(policy.minimums().must_keep(facts, until), None);
        prop_assert_eq!(policy.verdict(Facts { closed_at: None, ..facts }, Timestamp::MAX), Verdict::Open);
    }

    #[test]
    fn ret_2_a_calendar_year_has_365_or_366_days(start in instant()) {
        let days = "1y".parse::<Period>()?.after(start).duration_since(start).as_secs() / DAY;
        prop_assert!((365..=366).contains(&days));
    }
}

#[test]
fn era_8_a_case_must_be_closed_unless_the_policy_says_otherwise() {
    let (case, now) = (&Kind::new("case").unwrap(), Timestamp::UNIX_EPOCH);
    let open = Facts { kind: case, opened_at: now, closed_at: None, is_archived: false };
    assert_eq!(Policy::default().minimums().must_keep(open, now), Some(MustKeep::WhileOpen));
    assert_eq!(Policy::default().must_close([]).minimums().must_keep(open, now), None);
    assert_eq!(Policy::default().verdict(open, now), Verdict::NoRule);
}

#[test]
fn ret_2_a_scope_is_archived_once_and_erased_later() {
    let (kind, at) = (&Kind::subject(), |year| format!("{year}-01-01T00:00:00Z").parse().unwrap());
    let archive = Rule::archive(kind.clone(), "1y".parse().unwrap(), Since::Closing);
    let erase = Rule::erase(kind.clone(), "7y".parse().unwrap(), Since::Closing);
    let policy = Policy::new([archive.at_least("8y".parse().unwrap()), erase]).unwrap();
    let closed = Facts { kind, opened_at: at(2000), closed_at: Some(at(2010)), is_archived: false };
    let archived = Facts { is_archived: true, ..closed };

    assert_eq!(policy.verdict(closed, at(2010)), Verdict::DueAt(Action::Archive, at(2011)));
    assert_eq!(policy.verdict(closed, at(2011)), Verdict::Due(Action::Archive));
    assert_eq!(policy.verdict(archived, at(2011)), Verdict::DueAt(Action::Erase, at(2018)));
    assert_eq!(policy.verdict(closed, at(2018)), Verdict::Due(Action::Erase));
}

#[test]
fn two_rules_for_one_kind_and_action_are_refused() {
    let rule = Rule::erase(Kind::subject(), "1d".parse().unwrap(), Since::Opening);
    assert!(Policy::new([rule.clone(), rule]).is_err());
}
