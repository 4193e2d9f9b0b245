//! Shell completions.

use crate::support::Shell;

#[test]
fn bash_completes_commands_flags_and_values() {
    let shell = Shell::new();
    shell.write("completions", shell.ok("completions bash"));
    let completed = |line: &str| {
        let script = format!(
            r#"source completions; COMP_WORDS=(shredlog {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            $(complete -p shredlog | grep -o "_shredlog") shredlog "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
            printf %s "${{COMPREPLY[*]}}""#
        );
        shell.sh(&format!("bash -c '{script}'")).exits(0).out
    };
    assert_eq!(completed("era"), "erase erasure");
    assert_eq!(completed("scope alias f"), "free");
    assert_eq!(completed("keys take-over --ten"), "--tenant");
    assert_eq!(completed("erase subject:ada --dr"), "--dry-run");
    assert_eq!(completed("hold place --case-variants in"), "include");
}

#[test]
fn completions_need_no_sound_configuration_and_no_reader() {
    let shell = Shell::new();
    shell.write("shredlog.toml", "not toml");
    for name in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert!(shell.ok(&format!("completions {name}")).contains("case-variants"), "{name}");
    }
    assert_eq!(shell.sh("(shredlog completions zsh) | true").exits(0).err, "");
    shell.run("completions cmd").fails(2, "bash");
}
