//! The help groups the commands by job, and shows each command only its own flags.

use testkit::flags_in_help;

use crate::scene::Scene;

fn names_below(help: &str, is_heading: impl Fn(&str) -> bool) -> Vec<String> {
    let list = help.lines().skip_while(|line| !is_heading(line)).take_while(|line| !line.is_empty());
    list.filter_map(|line| Some(line.strip_prefix("  ")?.split(' ').next()?.to_owned())).collect()
}

#[test]
fn every_command_is_in_a_group_and_its_short_help_fits_a_screen() {
    let scene = Scene::with(&[]);
    let mut commands = names_below(&scene.run("-h").success().stdout, |line| line.starts_with("Set up"));
    commands.sort();
    let script = scene.run("completions bash").success().stdout;
    let known = script.lines().filter_map(|line| line.trim().strip_prefix("tofumirror,")?.strip_suffix(')'));
    assert_eq!(commands, known.filter(|name| *name != "help").collect::<Vec<_>>());

    commands.extend(["release provider", "release module", "install tofu"].map(str::to_owned));
    for command in commands {
        let run =
            scene.sandbox.command("tofumirror").args(&format!("{command} -h")).env("COLUMNS", "80").run().success();
        assert!(run.stdout.lines().count() < 24 && run.stdout.lines().all(|line| line.len() <= 80), "{run}");
    }
}

#[test]
fn a_command_accepts_the_flags_that_it_does_not_use_but_does_not_offer_them() {
    let scene = Scene::with(&[]);
    for (command, unused, used) in
        [("completions", "--jobs", "--help"), ("trim", "--ca-file", "--layout"), ("exec", "--json", "--jobs")]
    {
        for help in [format!("{command} --help"), format!("help {command}")] {
            let flags = flags_in_help(&scene.run(&help).success().stdout);
            let has = |name: &str| flags.iter().any(|flag| flag.names.iter().any(|it| it == name));
            assert!(!has(unused) && (has(used) || flags.is_empty()), "{help}");
        }
    }
    scene.run("completions bash --jobs 2").success();
}
