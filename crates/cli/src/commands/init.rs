use crate::output::{self, escape};
use crate::settings::{self, Settings, is_url};
use crate::{Context, Failure, Result};
use serde_json::json;
use std::fs::File;
use std::io::{ErrorKind, Write};

const BACKUPS: &str = "\
Back up the data as often as you like: it holds only ciphertext, and erasure reaches its copies.
Back up the keys apart from the data, and keep few copies: without the keys nothing opens, and a
copy of them from before an erasure can undo that erasure.";

pub(super) async fn run(context: &mut Context) -> Result<()> {
    let Settings { data, keys, .. } = &mut context.settings;
    for (location, question) in [
        (data, "Where should the data be (a folder, or a postgres:// URL)?"),
        (keys, "Where should the keys be (another folder, or a Vault URL)?"),
    ] {
        *location = location.take().or_else(|| output::ask(question));
    }
    let tenant = context.create_tenant().await?;
    let wrote_config = write_config(context)?;

    let (name, public_key) = (tenant.name().as_str(), tenant.public_key());
    let config = wrote_config.then(|| context.config.display().to_string());
    let text = format!(
        "Tenant \"{}\" is ready.\nIts public key checks its receipts: {public_key}",
        escape(name)
    );
    context
        .out
        .result(&json!({ "tenant": name, "public_key": public_key, "config": config }), text)?;
    context.out.flush()?;
    output::note(match config {
        Some(config) => format!("Wrote the locations to {config}.\n\n{BACKUPS}"),
        None if is_configured_elsewhere(context) => format!(
            "{} names another store, and was left as it is. To use this one, give later commands \
             the same --data and --keys.\n\n{BACKUPS}",
            context.config.display()
        ),
        None => format!("\n{BACKUPS}"),
    });
    Ok(())
}

fn is_configured_elsewhere(context: &Context) -> bool {
    let file =
        File::open(&context.config).ok().and_then(|it| settings::read(&context.config, it).ok());
    let used =
        context.settings.data.as_ref().and_then(|it| context.adapters.without_secrets(it).ok());
    file.and_then(|it| it.data).zip(used).is_some_and(|(named, used)| !used.ends_with(&named))
}

/// Writes the configuration file unless there is one, and says whether it did.
fn write_config(context: &Context) -> Result<bool> {
    let is_here = context.config.parent().is_none_or(|folder| folder.as_os_str().is_empty());
    let storable = |location: &String| -> Result<String> {
        match is_url(location) || is_here {
            true => Ok(context.adapters.without_secrets(location)?),
            false => {
                Ok(std::path::absolute(location).map_err(Failure::usage)?.display().to_string())
            }
        }
    };
    let mut stored = Settings { actor: None, ..context.settings.clone() };
    let Settings { data, keys, root, objects, archive, .. } = &mut stored;
    for location in [data, keys, root, objects, archive].into_iter().flatten() {
        *location = storable(location)?;
    }
    let text = toml::to_string(&stored);
    let text = text.expect("settings are plain text");
    match File::create_new(&context.config).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        written => written.map(|()| true).map_err(Failure::file(&context.config)),
    }
}
