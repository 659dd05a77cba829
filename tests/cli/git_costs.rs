//! A git module costs its own commit, however many refs of its repository are mirrored.

use testkit::{Front, Habits, Output, Request};

use crate::git_clones::NET;
use crate::git_host::GIT_REPOSITORY;
use crate::scene::Scene;
use crate::serve::Served;
use crate::terragrunt::source;

const TAGS: usize = 12;
/// The size of the one large file in each commit.
const DATA: u64 = 400_000;

/// `acme/net` has the tags `v1` and so on, all of them mirrored. `change` runs before each is committed.
fn many_tags(change: &str) -> (Scene, Front) {
    let scene = Scene::with_git_hosts(&[]);
    scene.in_repository(
        "net",
        &format!(
            "data() {{ head -c {DATA} /dev/urandom > data; }}; data
             for n in $(seq {TAGS}); do echo \"#$n\" > main.tf; {change}; git add -A; git commit -qm $n; git tag v$n; done"
        ),
    );
    let queries: Vec<_> = (1..=TAGS).map(|number| format!("?ref=v{number}")).collect();
    scene.publish_refs("STORE", &queries.iter().map(String::as_str).collect::<Vec<_>>());
    let front = Front::start(&scene.registry);
    (scene, front)
}

/// The bytes of blobs and the number of requests that a successful run takes from the registry.
fn cost(scene: &Scene, front: &Front, run: impl FnOnce() -> Output) -> (u64, usize) {
    front.traffic().reset();
    run().success();
    let size = |Request { path, range, .. }: &Request| match range.as_ref().and_then(|it| it[6..].split_once('-')) {
        Some((first, last)) => last.parse::<u64>().unwrap() + 1 - first.parse::<u64>().unwrap(),
        None => scene.registry.blob(GIT_REPOSITORY, path.rsplit('/').next().unwrap()).len() as u64,
    };
    let requests = front.traffic().requests();
    (requests.iter().filter(|it| it.method == "GET" && it.path.contains("/blobs/")).map(size).sum(), requests.len())
}

#[test]
fn exec_reads_one_commit_and_asks_about_no_other() {
    let (scene, front) = many_tags("data");
    let link = format!("git submodule add -q {} part; git -C part checkout -q v7", &NET[5..]);
    scene.in_repository("top", &link);
    scene.commit("top", "v1", &[("main.tf", "")]);
    scene.calls("top", &["github.com/acme/top?ref=v1"]);
    scene.run("publish top --modules=all --to STORE").success();
    scene.calls("plain", &[&format!("{NET}?ref=v7")]);
    scene.calls("shallow", &[&format!("{NET}?ref=v7&depth=1")]);
    for unit in ["unit", "stored"] {
        scene.sandbox.write(&format!("{unit}/terragrunt.hcl"), source(&format!("{NET}?ref=v7")));
    }
    let assert_cheap = |command: &str| {
        let exec = format!("exec --layout consumer --from {} -- {command}", front.store("mirror"));
        let (bytes, requests) = cost(&scene, &front, || scene.run(&exec));
        assert!((DATA..DATA * 11 / 10).contains(&bytes) && requests < TAGS, "{command}: {bytes} in {requests}");
        scene.sandbox.remove("consumer");
    };
    for command in [
        "tofu -chdir=plain init",
        "terraform1.15 -chdir=plain init -upgrade",
        "tofu -chdir=shallow init",
        "tofu -chdir=top init",
        "terragrunt --working-dir unit --non-interactive init",
        "terragrunt --experiment cas --working-dir stored --non-interactive init",
    ] {
        assert_cheap(command);
    }
    scene.sandbox.write("unit/terragrunt.hcl", source(&format!("{NET}?ref=v8")));
    assert_cheap("terragrunt --working-dir unit --non-interactive init");
    let files = "plain/.t*/modules/m0/main.tf top/.t*/modules/m0/part/main.tf unit/.t*/*/*/main.tf";
    assert_eq!(scene.sandbox.sh(&format!("cat {files}")).stdout, "#7\n#7\n#8\n");
}

#[test]
fn serve_reads_what_commits_share_once_and_nothing_for_a_second_clone() {
    let (scene, front) = many_tags("true");
    let served = Served::start(&scene, &front.store("mirror"));
    scene.calls("app", &[&format!("{NET}?ref=v7")]);
    let init = || cost(&scene, &front, || scene.through_server(&served, "tofu -chdir=app init -upgrade")).0;
    let first = init();
    assert!((DATA..DATA * 3 / 2).contains(&first), "{first}");
    assert_eq!((init(), scene.sandbox.read("app/.terraform/modules/m0/main.tf")), (0, "#7\n".to_owned()));
}

#[test]
fn publish_with_nothing_to_do_and_check_read_only_the_configuration() {
    let (scene, front) = many_tags("data");
    let commands = ["publish set --modules=all --layout empty --to", "check set --modules=all --layout empty --from"];
    for command in commands {
        let (bytes, _) = cost(&scene, &front, || scene.run(&format!("{command} {}", front.store("mirror"))));
        assert!(bytes < DATA / 4, "{command}: {bytes}");
    }
    for habits in
        [Habits { ignore_ranges: true, ..Habits::default() }, Habits { longest_range: Some(100), ..Habits::default() }]
    {
        let store = Front::with(&scene.registry, habits);
        scene.run(&format!("{} {}", commands[1], store.store("mirror"))).success();
    }
}

/// More roots wait for a download than there are threads to read them on.
#[test]
fn many_roots_read_their_git_modules_in_parts_at_once() {
    let scene = Scene::with_git_hosts(&[]);
    let script =
        "for n in $(seq 80); do mkdir $n; (printf '#%s' $n; head -c 30000 /dev/zero | tr '\\0' a) > $n/main.tf; done";
    scene.in_repository("net", script);
    scene.commit("net", "v1", &[]);
    for number in 1..=80 {
        scene.calls(&format!("set/{number}"), &[&format!("{NET}//{number}?ref=v1")]);
    }
    scene.run("publish set --modules=all --to STORE").success();
    scene.run("check set --modules=all --from STORE --jobs 100").success().stderr_has("80 ok");
}

/// The same for a copy, which reads each branch to learn what it needs.
#[test]
fn a_copy_reads_many_branches_in_parts_at_once() {
    let scene = Scene::with_git_hosts(&[]);
    let script = "for n in $(seq 80); do (printf '#%s' $n; head -c 30000 /dev/zero | tr '\\0' a) > main.tf
                  git add -A; git commit -qm $n; git branch b$n; done";
    scene.in_repository("net", script);
    let queries: Vec<_> = (1..=80).map(|number| format!("?ref=b{number}")).collect();
    scene.publish_refs("STORE", &queries.iter().map(String::as_str).collect::<Vec<_>>());
    scene.run("export set --modules=all --from STORE --output all.tar").success();
    scene.run("import all.tar --to ./copy --jobs 100").success().stderr_has("80 added");
}
