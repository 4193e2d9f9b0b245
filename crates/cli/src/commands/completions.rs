use crate::output::Output;
use crate::{Arguments, Result};
use clap::CommandFactory;
use clap_complete::Shell;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shredlog completions bash > ~/.local/share/bash-completion/completions/shredlog
  shredlog completions zsh > ~/.zfunc/_shredlog
  shredlog completions fish > ~/.config/fish/completions/shredlog.fish")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(&self) -> Result<()> {
        // The generator panics if it cannot write, as to a closed pipe.
        let (mut script, mut out) = (Vec::new(), Output::new(false));
        clap_complete::generate(self.shell, &mut Arguments::command(), "shredlog", &mut script);
        // After `*::`, zsh offers no flags once an argument is given, as in `erase SCOPE --`.
        let script = String::from_utf8_lossy(&script).replace("\n'*::", "\n'*:");
        out.line(script.trim_end().as_bytes())?;
        out.flush()
    }
}
