//! Where things are.

use crate::support::*;

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let mut shell = Shell::initialised();
    for tenant in ["default", "variable", "flag"] {
        shell.ok(&format!("init --tenant {tenant}"));
        shell.pipe(tenant, &format!("append subject:ada --tenant {tenant}")).exits(0);
    }
    assert_eq!(shell.ok("read --all"), "default\n");
    shell.variables.push(("SHREDLOG_TENANT", "variable".into()));
    assert_eq!(shell.ok("read --all"), "variable\n");
    assert_eq!(shell.ok("read --all --tenant flag"), "flag\n");
    shell.run("read --all --tenant ''").exits(2);
}

#[test]
fn the_file_is_read_as_people_save_it_and_from_any_folder() {
    let shell = Shell::initialised();
    shell.write("shredlog.toml", "\u{feff}data = 'd'\r\nkeys = 'k'\r\n");
    shell.sh("cd /; shredlog scope list --config $OLDPWD/shredlog.toml").exits(0);
    shell.write("shredlog.toml", "data = 'd'\nkyes = 'k'\n");
    shell.run("verify").fails(2, "line 2: unknown field `kyes`");
    shell.run("verify --config typo.toml").fails(2, "typo.toml");
}

#[test]
fn rec_6_the_file_sets_the_deployments_ceiling() {
    let shell = Shell::initialised();
    shell.sh("echo \"ceiling = 'internal'\" >> shredlog.toml").exits(0);
    shell.pipe("x", "append subject:ada --sensitivity confidential").fails(4, "ceiling");
}

#[test]
fn ten_7_and_key_7_wrong_places_are_refused_and_nothing_is_created() {
    let shell = Shell::initialised();
    shell.ok("init --data d2 --keys k2");
    shell.run("scope list --keys k2").fails(6, "do not belong to this data");
    shell.run("scope list --keys typo").fails(6, "holds none");
    shell.run("init --keys typo").fails(6, "holds none");
    shell.run("scope list --data typo").fails(2, "no shredlog store in typo");
    shell.run("init --data typo --keys typo/keys").fails(2, "kept apart");
    assert!(!shell.path("typo").exists());
}

#[test]
fn the_actor_is_the_user_unless_it_is_given() {
    let mut shell = Shell::initialised();
    shell.variables.clear();
    let erased = shell.json("erase subject:ada --unknown --reason asked --yes");
    assert_eq!(erased["actor"]["name"], shell.sh("id -un").out.trim());
}
