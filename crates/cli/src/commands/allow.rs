use crate::{Context, Result};
use serde_json::json;
use shredlog::Scope;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shredlog allow subject:ada@example.org --reason 'new consent'")]
pub(crate) struct Allow {
    /// The erased scope, as kind:name
    scope: Scope,
    /// Why. It is kept for good, so it must not name the person
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

impl Allow {
    pub(super) async fn run(self, context: &mut Context) -> Result<()> {
        let (actor, tenant) = (context.actor()?, context.tenant().await?);
        let allowed = tenant.allow(&self.scope, actor, &self.reason).await?;
        let (scope, revision, was_live) = (allowed.scope, allowed.revision, allowed.was_live);
        let text = match was_live {
            true => "The scope already takes writes.".to_owned(),
            false => format!(
                "The scope takes writes again, as revision {revision}. What was erased stays erased."
            ),
        };
        context
            .out
            .result(&json!({ "scope": scope, "revision": revision, "was_live": was_live }), text)
    }
}
