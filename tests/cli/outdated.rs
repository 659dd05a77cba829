//! `outdated` and `why`, which explain the versions of a project.

use testkit::{Module, Release};

use crate::messages::{assert_messages, filtered};
use crate::modules::{call, requires};
use crate::reviewed::{DNS, marked};
use crate::scene::Scene;
use crate::terragrunt::source;

/// Everything but `acme/gadget` has had a release since it was locked. A nested module holds `acme/widget` back.
fn dated(scene: Scene) -> Scene {
    for source in ["acme/widget", "acme/gadget"] {
        scene.origin.add(&Release::new(source, "1.0.0"));
    }
    scene
        .origin
        .add_module(&Module::new("acme/inner/aws", "1.0.0").file("main.tf", &requires("acme/widget", "~> 1.0.0")));
    scene
        .origin
        .add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", &call("in", "acme/inner/aws", "< 2")));
    scene.commit("dns", "v1.0.0", &[("main.tf", "")]);
    for root in ["stacks/a", "stacks/b"] {
        scene.sandbox.require(root, &[("acme/widget", ">= 1.0"), ("acme/gadget", ">= 1.0")]);
        scene.sandbox.write(
            &format!("{root}/main.tf"),
            call("local", "../../common", "") + &call("dns", &format!("{DNS}?ref=v1.0.0"), ""),
        );
    }
    scene.sandbox.write("common/main.tf", call("net", "acme/net/aws", "~> 1.0"));
    scene.sandbox.write("stacks/unit/terragrunt.hcl", source(&format!("{DNS}?ref=main")));
    scene.lock_project("");
    for version in ["1.0.1", "1.1.0", "2.0.0-rc.1"] {
        scene.origin.add(&Release::new("acme/widget", version));
    }
    scene.origin.add_module(&marked("acme/inner/aws", "2.0.0", ""));
    scene.origin.add_module(&marked("acme/net/aws", "1.1.0", ""));
    for tag in ["v1.10.0", "v1.9.0", "other/v3.0.0"] {
        scene.commit("dns", tag, &[]);
    }
    scene
}

#[test]
fn outdated_names_each_version_and_the_line_that_holds_it_back() {
    let scene = dated(Scene::with_git_hosts(&[]));
    scene.sandbox.forget_downloads();
    let run = scene.run_in("stacks", "outdated --summary ../outdated.md").success();
    insta::assert_snapshot!(filtered(&format!("{}{}{}", run.stdout, run.stderr, scene.sandbox.read("outdated.md"))), @r#"
    Address                               Locked             Allowed            Newest             Held back by
    git::git.example.com/acme/dns         main@[HEX]  main@[HEX]  main@[HEX]
      used by: unit
    git::git.example.com/acme/dns         v1.0.0             v1.0.0             v1.10.0            a/main.tf:4 ("v1.0.0"), b/main.tf:4 ("v1.0.0")
      used by: a, b
    registry.opentofu.org/acme/inner/aws  1.0.0              1.0.0              2.0.0              registry.opentofu.org/acme/net/aws 1.0.0//main.tf:1 ("< 2")
    registry.opentofu.org/acme/net/aws    1.0.0              1.1.0              1.1.0
    registry.opentofu.org/acme/widget     1.0.0              1.0.1              1.1.0              registry.opentofu.org/acme/inner/aws 1.0.0//main.tf:3 ("~> 1.0.0")
    3 upgradable, 2 held

    ### tofumirror: 3 upgradable, 2 held

    | Address | Locked | Allowed | Newest | Held back by |
    |---|---|---|---|---|
    | git::git.example.com/acme/dns | main@[HEX] | main@[HEX] | main@[HEX] |  |
    | git::git.example.com/acme/dns | v1.0.0 | v1.0.0 | v1.10.0 | a/main.tf:4 ("v1.0.0"), b/main.tf:4 ("v1.0.0") |
    | registry.opentofu.org/acme/inner/aws | 1.0.0 | 1.0.0 | 2.0.0 | registry.opentofu.org/acme/net/aws 1.0.0//main.tf:1 ("\< 2") |
    | registry.opentofu.org/acme/net/aws | 1.0.0 | 1.1.0 | 1.1.0 |  |
    | registry.opentofu.org/acme/widget | 1.0.0 | 1.0.1 | 1.1.0 | registry.opentofu.org/acme/inner/aws 1.0.0//main.tf:3 ("~\> 1.0.0") |
    "#);
    let report = scene.run("outdated stacks/a --json").success().json();
    let widget = report["items"].as_array().unwrap().last().unwrap();
    assert_eq!([&widget["version"], &widget["allowed"], &widget["newest"]], ["1.0.0", "1.0.1", "1.1.0"]);
    assert_eq!([&widget["held_by"][0]["constraint"], &widget["used_by"][0]], ["~> 1.0.0", "stacks/a"]);

    // Without the module, the root module's lock file still has its constraint.
    let unread = scene.sandbox.sh("TOFUMIRROR_TO=./absent tofumirror outdated stacks/a").success();
    unread.stdout_has("stacks/a/.terraform.lock.hcl:").stdout_has("1.0.1").stderr_has("is not known");
}

#[test]
fn outdated_asks_each_origin_once_and_with_a_warm_cache_the_mirror_nothing() {
    let mut scene = Scene::with_git_hosts(&[]);
    let front = testkit::Front::start(&scene.registry);
    scene.use_store(format!("{}/mirror", front.host()));
    let scene = dated(scene);
    front.traffic().reset();
    scene.run("outdated").success();
    assert_eq!(front.traffic().count(|it| it.method == "GET" && it.path.contains("/blobs/")), 0);
    front.traffic().reset();
    scene.origin.traffic().reset();
    scene.run("outdated").success();
    let mut paths: Vec<_> = scene.origin.traffic().requests().into_iter().map(|it| it.path).collect();
    paths.sort();
    // Listing a repository's refs takes git two requests.
    insta::assert_snapshot!(paths.join("\n"), @"
    /git/acme/dns.git/git-upload-pack
    /git/acme/dns.git/info/refs
    /registry.opentofu.org/modules/acme/inner/aws/versions
    /registry.opentofu.org/modules/acme/net/aws/versions
    /registry.opentofu.org/providers/acme/gadget/versions
    /registry.opentofu.org/providers/acme/widget/versions
    ");
    assert_eq!(front.traffic().requests().len(), 0);
}

#[test]
fn behind_a_gap_outdated_compares_with_the_mirror() {
    let scene = dated(Scene::with_git_hosts(&[]));
    scene.run("outdated --from STORE").success().stderr_has("nothing to report");
    scene.sandbox.require(".new", &[("acme/widget", "1.0.1")]);
    scene.calls(".new", &[&format!("{DNS}?ref=v1.9.0")]);
    scene.run("publish .new").success();
    scene.origin.stop();
    assert_eq!(scene.run("outdated --from STORE --json").success().column("newest"), ["v1.9.0", "1.0.1"]);
    scene.run("outdated --retries 0").exits(1);
}

#[test]
fn why_shows_each_way_without_the_origin() {
    let scene = dated(Scene::with_git_hosts(&[]));
    scene.origin.stop();
    let runs = [
        scene.run("why acme/widget").success(),
        scene.run_in("stacks/a", "why acme/inner/aws --summary ../../why.md").success(),
        scene.run(&format!("why {DNS}")).success(),
    ];
    let text = runs.iter().flat_map(|run| [&*run.stdout, &run.stderr]).collect::<String>();
    insta::assert_snapshot!(filtered(&(text + &scene.sandbox.read("why.md"))), @r#"
    needed  registry.opentofu.org/acme/widget 1.0.0  stacks/a
      module `local` (stacks/a/main.tf:1)
        module `net` (common/main.tf:1): registry.opentofu.org/acme/net/aws 1.0.0, for "~> 1.0"
          module `in` (registry.opentofu.org/acme/net/aws 1.0.0//main.tf:1): registry.opentofu.org/acme/inner/aws 1.0.0, for "< 2"
            provider (registry.opentofu.org/acme/inner/aws 1.0.0//main.tf:3): registry.opentofu.org/acme/widget 1.0.0, for "~> 1.0.0"
      provider (stacks/a/versions.tf:3): registry.opentofu.org/acme/widget 1.0.0, for ">= 1.0.0"
    needed  registry.opentofu.org/acme/widget 1.0.0  stacks/b
      module `local` (stacks/b/main.tf:1)
        module `net` (common/main.tf:1): registry.opentofu.org/acme/net/aws 1.0.0, for "~> 1.0"
          module `in` (registry.opentofu.org/acme/net/aws 1.0.0//main.tf:1): registry.opentofu.org/acme/inner/aws 1.0.0, for "< 2"
            provider (registry.opentofu.org/acme/inner/aws 1.0.0//main.tf:3): registry.opentofu.org/acme/widget 1.0.0, for "~> 1.0.0"
      provider (stacks/b/versions.tf:3): registry.opentofu.org/acme/widget 1.0.0, for ">= 1.0.0"
    checked 2 root modules: 2 needed
    needed  registry.opentofu.org/acme/inner/aws 1.0.0  .
      module `local` (main.tf:1)
        module `net` (../../common/main.tf:1): registry.opentofu.org/acme/net/aws 1.0.0, for "~> 1.0"
          module `in` (registry.opentofu.org/acme/net/aws 1.0.0//main.tf:1): registry.opentofu.org/acme/inner/aws 1.0.0, for "< 2"
    checked 1 root module: 1 needed
    needed  git::git.example.com/acme/dns v1.0.0             stacks/a
      module `dns` (stacks/a/main.tf:4): git::git.example.com/acme/dns v1.0.0
    needed  git::git.example.com/acme/dns v1.0.0             stacks/b
      module `dns` (stacks/b/main.tf:4): git::git.example.com/acme/dns v1.0.0
    needed  git::git.example.com/acme/dns main@[HEX]  stacks/unit
      unit's source (stacks/unit/terragrunt.hcl:2): git::git.example.com/acme/dns main@[HEX], for "main"
    checked 3 root modules: 3 needed

    ### tofumirror: checked 1 root module: 1 needed

    | Status | Address | Version | Platforms | Signature | Where | Notes |
    |---|---|---|---|---|---|---|
    | needed | registry.opentofu.org/acme/inner/aws | 1.0.0 |  |  | . | module \`local\` (main.tf:1) \> module \`net\` (../../common/main.tf:1): registry.opentofu.org/acme/net/aws 1.0.0, for "~\> 1.0" \> module \`in\` (registry.opentofu.org/acme/net/aws 1.0.0//main.tf:1): registry.opentofu.org/acme/inner/aws 1.0.0, for "\< 2" |
    "#);
    let ways = &scene.run("why widget stacks/b --json").success().json()["items"][0]["ways"];
    assert_eq!(
        [&ways[1][2]["address"], &ways[1][3]["constraint"]],
        ["registry.opentofu.org/acme/inner/aws", "~> 1.0.0"]
    );
    assert_messages!([scene.run("why inner").exits(2), scene.run("why acme/widget stacks/unit").exits(2)], @"
    $ tofumirror why inner
    error: no root module in the current folder needs `inner`
      hint: did you mean `registry.opentofu.org/acme/inner/aws`?

    $ tofumirror why acme/widget stacks/unit
    error: no root module in `stacks/unit` needs `acme/widget`
      hint: write it as in `source`, and run the command in a folder above the root modules that need it
    ");
}

#[test]
fn list_has_the_size_of_each_version_and_their_total() {
    let scene = Scene::with(&[]);
    let sizes = ["1.0.0", "2.0.0"].map(|version| {
        let assets =
            scene.origin.add(&Release::new("acme/widget", version).platforms(&["linux_amd64"]).padding(1 << 20));
        assets.packages["linux_amd64"].size
    });
    scene.sandbox.require(".", &[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0")]);
    scene.project("platforms = [\"linux_amd64\"]");
    scene.run("publish").success();
    assert_eq!(scene.run("list --json").success().json()["size"], sizes.iter().sum::<u64>());
    let run = scene.run("list").success().stderr_has("2 present; 2.00 MiB in total");
    assert!(run.stdout.lines().all(|line| line.ends_with("1.00 MiB")), "{run}");
}
