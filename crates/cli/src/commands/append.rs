use crate::{Context, Failure, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;
use shredlog::{Draft, ErrorKind, Expect, Mark, Scope, Sensitivity};
use std::io::Read;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  echo 'two pencils' | shredlog append subject:ada@example.org --stream orders"
)]
pub(crate) struct Append {
    /// The stream's owner, as kind:name
    scope: Scope,
    /// The stream
    #[arg(long, default_value = "main")]
    stream: String,
    /// Refuse unless the stream's last record has this number (0 for a new stream)
    #[arg(long, value_name = "N")]
    expect: Option<u64>,
    /// The record's type, which is stored in the clear
    #[arg(long = "type", value_name = "NAME")]
    type_name: Option<String>,
    /// Seal each value at the first path under the subject named at the second
    #[arg(long, value_name = "PATH=PATH")]
    field: Vec<Mark>,
    /// Claim another name for the scope, together with the append
    #[arg(long, value_name = "SCOPE")]
    alias: Vec<Scope>,
    /// Append only once, however often this is run with the same key
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// How sensitive the record is
    #[arg(long, default_value = "internal", value_parser = sensitivity())]
    sensitivity: Sensitivity,
    /// Seal only the --field values. The rest outlives the owner's erasure
    #[arg(long)]
    clear: bool,
}

fn sensitivity() -> impl TypedValueParser<Value = Sensitivity> {
    PossibleValuesParser::new(Sensitivity::ALL.map(Sensitivity::as_str)).map(|name| {
        Sensitivity::ALL.into_iter().find(|it| it.as_str() == name).expect("clap checked it")
    })
}

impl Append {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let payload = read_payload()?;
        if !self.field.is_empty() {
            let document = shredlog::json::Document::parse(&payload)?;
            for mark in &self.field {
                if !mark.selects(&document)? {
                    return Err(Failure::usage(format!("--field {mark} selects nothing")));
                }
            }
        }
        let draft = self.type_name.into_iter().fold(Draft::new(payload), |it, t| it.of_type(t, 1));
        let tenant = context.tenant().await?;
        let stream = tenant.raw_stream(&self.scope, self.stream).classified(self.sensitivity);
        let stream = stream.marks(self.field.into_iter().collect());
        let stream = if self.clear { stream.clear() } else { stream };

        let expect = self.expect.map_or(Expect::Any, Expect::Version);
        let batch = tenant.batch().append(&stream, expect, [draft]);
        let batch = self.alias.iter().fold(batch, |batch, alias| batch.claim(alias, &self.scope));
        let batch =
            self.idempotency_key.iter().fold(batch, |batch, key| batch.idempotency_key(key));
        let advice = "It takes no writes until `shredlog allow` permits a new key.";
        let appended =
            batch.commit().await.map_err(Failure::advising(ErrorKind::Erased, advice))?[0];

        let (seq, replayed) = (appended.version, appended.replayed);
        let text = match replayed {
            true => format!("This was already appended, as record {seq}."),
            false => format!("Appended record {seq}."),
        };
        context.out.result(&json!({ "seq": seq, "replayed": replayed }), text)
    }
}

/// Standard input, less one final newline.
fn read_payload() -> Result<Vec<u8>> {
    let mut payload = Vec::new();
    let mut input = std::io::stdin().take((Draft::MAX_LEN + "\r\n".len() + 1) as u64);
    input.read_to_end(&mut payload).map_err(Failure::file("standard input".as_ref()))?;
    let newline = [&b"\r\n"[..], b"\n"].into_iter().find(|newline| payload.ends_with(newline));
    payload.truncate(payload.len() - newline.map_or(0, <[u8]>::len));
    match payload.len() {
        ..=Draft::MAX_LEN => Ok(payload),
        _ => Err(Failure::usage(
            "the record is over the limit of 1 MiB; store it as a blob and append its address",
        )),
    }
}
