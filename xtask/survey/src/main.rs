//! Times every feature, beside its floor and beside a tenth of the work. `docs/performance.md` gives
//! the method. Every server is a throwaway one on loopback.

mod command;
mod counting;
mod distance;
mod floor;
mod http;
mod library;
mod place;
mod sheet;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use floor::Floor;
use futures_util::future::LocalBoxFuture;
use place::{Backend, Place};
use sheet::Sheet;

#[derive(Parser)]
struct Arguments {
    /// Only the stories whose names start so.
    stories: Vec<String>,
    /// Where the data is.
    #[arg(long, default_value = "shared")]
    on: Backend,
    /// Multiplies each story's size.
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
}

/// Some related work on a new deployment, which grows with a size.
struct Story {
    name: &'static str,
    size: usize,
    run: for<'a> fn(&'a Place, &'a Sheet, usize) -> LocalBoxFuture<'a, Result<()>>,
}

macro_rules! stories {
    ($($name:literal, $size:literal, $run:path;)*) => {
        [$(Story {
            name: $name,
            size: $size,
            run: |place, sheet, size| Box::pin($run(place, sheet, size)),
        }),*]
    };
}

const STORIES: &[Story] = &stories! {
    "library/plain", 100_000, library::records::plain;
    "library/small", 100_000, library::records::small;
    "library/large", 400, library::records::large;
    "library/long-stream", 300_000, library::records::long_stream;
    "library/many-scopes", 100_000, library::records::many_scopes;
    "library/fifty-fields", 5_000, library::records::fifty_fields;
    "library/columns", 50_000, library::others::columns;
    "library/blobs", 1_000, library::others::blobs;
    "library/values", 5_000, library::others::values;
    "library/items", 1_000, library::others::items;
    "library/inbox", 1_000, library::others::inbox;
    "library/cascades", 2_000, library::lifecycle::cascades;
    "library/holds", 1_000, library::lifecycle::holds;
    "library/retention", 20_000, library::lifecycle::retention;
    "library/archive", 100_000, library::lifecycle::archive;
    "library/copies", 100_000, library::lifecycle::copies;
    "command/records", 300_000, command::records;
    "command/shapes", 200_000, command::shapes;
    "command/many-scopes", 100_000, command::many_scopes;
    "http", 50_000, http::run;
};

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { stories, on, scale } = Arguments::parse();
    let is_asked = |story: &&Story| stories.iter().any(|it| story.name.starts_with(it));
    let asked = Vec::from_iter(STORIES.iter().filter(|it| stories.is_empty() || is_asked(it)));
    let known = Vec::from_iter(STORIES.iter().map(|story| story.name)).join(", ");
    ensure!(!asked.is_empty(), "there is no such story; there are {known}");

    let server = on.start()?;
    let floor = Floor::measure(&Place::new(on, server.as_ref())?).await?;
    println!("{floor}\n\n{}", sheet::HEADING);
    for story in asked {
        let (size, sheets) = (story.size as f64 * scale, [Sheet::default(), Sheet::default()]);
        for (sheet, size) in sheets.iter().zip([size / 10.0, size]) {
            let place = Place::new(on, server.as_ref())?;
            (story.run)(&place, sheet, size as usize).await.context(story.name)?;
        }
        println!("{} of {size}", story.name);
        sheets[1].print(&sheets[0], &floor);
    }
    Ok(())
}
