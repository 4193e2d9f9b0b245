use std::fmt::{self, Debug, Display, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// How many of a case's last steps a failure shows.
const SHOWN: usize = 24;
/// The most characters that one value takes in a step.
const BRIEF_LEN: usize = 240;

/// What a case has done so far. Clones share one list.
#[derive(Clone, Default)]
pub(crate) struct Steps(Arc<Mutex<Vec<String>>>);

impl Steps {
    /// Notes a step.
    pub(crate) fn note(&self, step: impl Display) {
        self.list().push(step.to_string());
    }

    /// Notes a call before it is made, so that one that hangs is shown, and then its answer.
    pub(crate) async fn call<T: Debug, E: Debug>(
        &self,
        call: impl Display,
        answer: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let index = {
            let mut list = self.list();
            list.push(call.to_string());
            list.len() - 1
        };
        let answer = answer.await;
        let shown = match &answer {
            Ok(value) => format!(" -> {}", brief(value)),
            Err(error) => format!(" -> failed: {}", brief(error)),
        };
        self.list()[index].push_str(&shown);
        answer
    }

    /// The last steps, numbered.
    pub(crate) fn last(&self) -> Vec<String> {
        let list = self.list();
        let numbered = (1..).zip(list.iter()).skip(list.len().saturating_sub(SHOWN));
        numbered.map(|(number, step)| format!("{number}. {step}")).collect()
    }

    fn list(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The start of a value's `Debug` form. The rest, which may be megabytes, is never formatted.
pub(crate) fn brief(value: &impl Debug) -> String {
    struct Bounded(String);

    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let fits = text.floor_char_boundary(BRIEF_LEN - self.0.len());
            self.0.push_str(&text[..fits]);
            if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }

    let mut text = Bounded(String::new());
    match write!(text, "{value:?}") {
        Ok(()) => text.0,
        Err(fmt::Error) => text.0 + "…",
    }
}
