//! What a clone from `exec` or `serve` gets: the commit that its source names, or a failure that leaves nothing behind.

use testkit::{Output, fetch};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::serve::Served;
use crate::terragrunt::source;

pub(crate) const NET: &str = "git::https://git.example.com/acme/net";

impl Scene {
    /// Publishes `acme/net` with each of these queries.
    pub(crate) fn publish_refs(&self, store: &str, queries: &[&str]) {
        let sources: Vec<_> = queries.iter().map(|query| format!("{NET}{query}")).collect();
        self.calls("set", &sources.iter().map(String::as_str).collect::<Vec<_>>());
        self.run(&format!("publish set --modules=all --to {store}")).success();
    }

    /// Runs a client whose git fetches `git.example.com` from a server.
    pub(crate) fn through_server(&self, served: &Served, command: &str) -> Output {
        let rule =
            format!("[url \"https://{}/git/git.example.com/\"]\ninsteadOf = https://git.example.com/\n", served.host);
        let (config, (program, arguments)) =
            (self.sandbox.write("served.gitconfig", rule), command.split_once(' ').unwrap());
        self.sandbox.command(program).env("GIT_CONFIG_GLOBAL", config).args(arguments).run()
    }
}

/// What each program installs as `main.tf` for this query, through `exec` and through `serve`. `None` if it fails.
fn installed(scene: &Scene, served: &Served, query: &str) -> Option<String> {
    scene.calls("app", &[&format!("{NET}{query}")]);
    let mut results = Vec::new();
    // This Terraform resolves a ref before it checks that out, which tofu does only from 1.12.
    for command in ["tofu -chdir=app get", "terraform1.15 -chdir=app get"] {
        for run in [&(|| scene.exec(command)) as &dyn Fn() -> Output, &|| scene.through_server(served, command)] {
            results.push(text_after(scene, &run()));
        }
    }
    assert!(results.iter().all(|result| *result == results[0]), "{query}: {results:?}");
    results.remove(0)
}

fn text_after(scene: &Scene, run: &Output) -> Option<String> {
    let text = (run.code == Some(0)).then(|| scene.sandbox.read("app/.terraform/modules/m0/main.tf"));
    scene.sandbox.sh("rm -rf app/.terraform").success();
    text
}

#[test]
fn each_spelling_of_a_ref_gets_its_own_commit_whatever_else_is_mirrored() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "", &[("main.tf", "#tag"), ("dev/a.tf", "")]);
    scene.in_repository("net", "git tag old; git checkout -qb dev");
    scene.commit("net", "", &[("main.tf", "#dev")]);
    scene.in_repository("net", "git checkout -q main");
    scene.commit("net", "", &[("main.tf", "#main")]);
    scene.in_repository("net", "git tag main old");
    let served = Served::start(&scene, "STORE");

    scene.publish_refs("STORE", &["?ref=refs/heads/dev", "?ref=heads/dev", "?ref=refs/tags/main"]);
    for query in ["", "?depth=1", "?ref=HEAD", "?ref=main&depth=1", "?ref=dev"] {
        assert_eq!(installed(&scene, &served, query), None, "{query}");
    }
    let expected = [
        ("", "#main"),
        ("?depth=1", "#main"),
        ("?ref=origin/HEAD", "#main"),
        ("?ref=main&depth=1", "#main"),
        ("?ref=refs/heads/main", "#main"),
        ("?ref=refs/heads/dev", "#dev"),
        ("?ref=origin/dev", "#dev"),
        ("?ref=dev", "#dev"),
        ("?ref=refs/tags/main", "#tag"),
        ("?ref=tags/main", "#tag"),
    ];
    scene.publish_refs("STORE", &expected.map(|(query, _)| query));
    for (query, text) in expected {
        assert_eq!(installed(&scene, &served, query).as_deref(), Some(text), "{query}");
    }
}

#[test]
fn a_tag_with_the_name_of_the_default_branch_is_refused_because_the_programs_disagree() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "main", &[("main.tf", "#tag")]);
    scene.commit("net", "", &[("main.tf", "#branch")]);
    scene.calls("app", &["git::https://git.example.com/acme/net?ref=main"]);
    for (program, text) in [("tofu", "#branch"), ("terraform1.15", "#tag")] {
        scene.sandbox.run(program, "-chdir=app get").success();
        assert_eq!(scene.sandbox.read("app/.terraform/modules/m0/main.tf"), text);
        scene.sandbox.remove("app/.terraform");
    }
    assert_messages!(scene.run("publish app --modules=all --to ./store").exits(1), @"
    error: git::git.example.com/acme/net main@[HEX]: app/main.tf:1: the `ref` is the default branch and also a tag at another commit, and versions of tofu and Terraform differ in which they take
      hint: write `origin/NAME` for the branch, or `refs/tags/NAME` for the tag
    publishing to `./store`
    1 failed
    ");
}

#[test]
fn a_branch_that_became_a_tag_gives_the_tag_with_and_without_depth() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "", &[("main.tf", "#candidate")]);
    scene.in_repository("net", "git branch v1");
    scene.publish_refs("STORE", &["?ref=v1&depth=1", "?ref=origin/v1"]);
    scene.in_repository("net", "git branch -D v1");
    scene.commit("net", "v1", &[("main.tf", "#release")]);
    scene.publish_refs("STORE", &["?ref=v1&depth=1"]);
    let served = Served::start(&scene, "STORE");
    for query in ["?ref=v1", "?ref=v1&depth=1"] {
        assert_eq!(installed(&scene, &served, query).as_deref(), Some("#release"), "{query}");
    }
}

#[test]
fn a_tag_that_is_also_a_path_fails_until_it_is_mirrored() {
    let (scene, names) = (Scene::with_git_hosts(&[]), ["network", "modules", "modules/vpc", "VERSION"]);
    scene.commit("net", "", &[("main.tf", "#tagged"), ("network/a.tf", ""), ("modules/vpc/a.tf", ""), ("VERSION", "")]);
    scene.in_repository("net", "git tag network; git tag modules/vpc; git tag VERSION");
    scene.commit("net", "", &[("main.tf", "#later")]);
    scene.publish_refs("STORE", &[""]);
    let served = Served::start(&scene, "STORE");
    for query in names.iter().flat_map(|name| [format!("?ref={name}"), format!("?ref={name}&depth=1")]) {
        assert_eq!(installed(&scene, &served, &query), None, "{query}");
    }
    scene.publish_refs("STORE", &["?ref=network", "?ref=modules/vpc"]);
    for (query, text) in [("", "#later"), ("?ref=network", "#tagged"), ("?ref=modules/vpc", "#tagged")] {
        assert_eq!(installed(&scene, &served, query).as_deref(), Some(text), "{query}");
    }
    assert_eq!(installed(&scene, &served, "?ref=modules"), None);
}

#[test]
fn the_run_after_a_missing_ref_was_published_succeeds() {
    for (query, flags) in [("", ""), ("?ref=v2", ""), ("", "--experiment cas"), ("?ref=main&depth=1", "")] {
        let scene = Scene::with_git_hosts(&[]);
        for tag in ["v1", "v2"] {
            scene.commit("net", tag, &[("main.tf", &format!("#{tag}"))]);
        }
        scene.publish_refs("STORE", &["?ref=v1"]);
        let served = Served::start(&scene, "STORE");
        for folder in ["app", "served"] {
            scene.calls(folder, &[&format!("{NET}{query}")]);
        }
        scene.sandbox.write("unit/terragrunt.hcl", source(&format!("{NET}{query}")));
        let runs = || {
            let terragrunt = format!("terragrunt {flags} --working-dir unit --non-interactive init");
            [
                scene.exec("tofu -chdir=app init"),
                scene.through_server(&served, "tofu -chdir=served init"),
                scene.exec(&terragrunt),
            ]
        };
        for run in runs() {
            run.exits(1);
        }
        scene.publish_refs("STORE", &[query]);
        for run in runs() {
            run.success();
        }
        let texts = scene.sandbox.sh("cat */.terraform/modules/m0/*.tf unit/.terragrunt-cache/*/*/*.tf").stdout;
        assert_eq!(texts, "#v2#v2#v2", "{query} {flags}");
    }
}

#[test]
fn a_clone_gets_the_commits_that_it_was_offered_after_publish_and_prune() {
    for store in ["STORE", "./layout"] {
        let scene = Scene::with_git_hosts(&[]);
        let tagged = scene.commit("net", "v1", &[("main.tf", "#1")]);
        let earlier = scene.commit("net", "", &[("main.tf", "#2")]);
        scene.publish_refs(store, &["?ref=v1", "?ref=main"]);
        let (first, second) = (Served::start(&scene, store), Served::start(&scene, store));
        let path = "/git/git.example.com/acme/net";
        let offer = first.get(&format!("{path}/info/refs?service=git-upload-pack")).text();
        assert!(offer.contains(&tagged) && offer.contains(&earlier), "{offer}");
        let assert_fetches = |served: &Served| {
            let request = format!("0032want {tagged}\n0032want {earlier}\n00000009done\n");
            let url = format!("https://{}{path}/git-upload-pack", served.host);
            let reply = fetch("POST", &url, &[], request.as_bytes()).unwrap();
            scene
                .sandbox
                .write("pack", reply.body.strip_prefix(b"0008NAK\n").unwrap_or_else(|| panic!("{}", reply.text())));
            let script = "rm -rf clone; git init -q clone; cd clone; git unpack-objects -q < ../pack; git show";
            assert_eq!(
                scene.sandbox.sh(&format!("{script} {tagged}:main.tf {earlier}:main.tf")).success().stdout,
                "#1#2"
            );
        };

        scene.commit("net", "", &[("main.tf", "#3")]);
        scene.publish_refs(store, &["?ref=main"]);
        // Behind a load balancer, the second request may reach another server.
        assert_fetches(&second);
        scene.run(&format!("prune set --modules=all --from {store} --keep 0 --yes")).success().stderr_has("2 deleted");
        assert_fetches(&first);
    }
}
