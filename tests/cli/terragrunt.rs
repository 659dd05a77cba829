//! Terragrunt units. Real Terragrunt is the judge of what each one needs.

use testkit::{Module, Origin, Output};

use crate::messages::assert_messages;
use crate::modules::{call, requires, selected};
use crate::scene::Scene;

pub(crate) const WIDGET: &str = "registry.opentofu.org/acme/widget";

pub(crate) fn source(text: &str) -> String {
    format!("terraform {{\n  source = \"{text}\"\n}}\n")
}

pub(crate) fn generate(path: &str, contents: &str) -> String {
    let label = path.replace('.', "_");
    format!(
        "generate \"{label}\" {{\n  path = \"{path}\"\n  if_exists = \"overwrite\"\n  contents = <<-END\n{contents}\nEND\n}}\n"
    )
}

pub(crate) fn widgets() -> Scene {
    let versions = ["1.0.0", "1.1.0", "1.2.0", "2.0.0"].map(|version| ("acme/widget", version));
    Scene::with_git_hosts(&[&versions[..], &[("acme/gadget", "1.0.0")]].concat())
}

#[track_caller]
pub(crate) fn terragrunt(scene: &Scene, folder: &str, arguments: &str) -> Output {
    let command = scene.sandbox.command("terragrunt").env("TG_TF_PATH", "tofu").env("TG_NON_INTERACTIVE", "true");
    let command = command.env("TG_TF_DEFAULT_REGISTRY_HOST", Origin::PRIVATE_HOST).env("STAGE", "prod");
    command.env("TG_FEATURE", "set=true").args(&format!("--working-dir {folder} --no-color {arguments}")).run()
}

/// `namespace/type version` of each entry of a folder's lock file.
pub(crate) fn locked(scene: &Scene, folder: &str) -> Vec<String> {
    let text = scene.sandbox.read(&format!("{folder}/.terraform.lock.hcl"));
    let entry = |block: &str| {
        let strings: Vec<_> = block.split('"').collect();
        format!("{} {}", strings[1].split_once('/').unwrap().1, strings[3])
    };
    text.split("\nprovider ").skip(1).map(entry).collect()
}

/// Mirrors and locks `live`. Terragrunt must accept the unit's lock with the mirror, and choose the same without either.
#[track_caller]
fn assert_agrees(scene: &Scene, unit: &str, expected: &[&str]) {
    let run = |line: &str| {
        let command = scene.sandbox.command("tofumirror").env("STAGE", "prod");
        let command = command.env("TG_TF_DEFAULT_REGISTRY_HOST", Origin::PRIVATE_HOST);
        command.args(&line.replace("STORE", &scene.store())).run().success().lacks("warning:")
    };
    for command in ["publish live --to STORE", "lock live --from STORE", "check live --from STORE"] {
        run(&format!("{command} --modules=all"));
    }
    assert_eq!(locked(scene, unit), expected);
    let clean =
        "find live -name .terragrunt-cache -prune -exec rm -r {} +; find live -name .terraform.lock.hcl -print -delete";
    if !scene.sandbox.read(&format!("{unit}/terragrunt.hcl")).contains("tfr://") {
        scene.sandbox.use_mirror(&scene.store());
    }
    terragrunt(scene, unit, "init -lockfile=readonly").success();
    assert_eq!(scene.sandbox.sh(clean).success().stdout, format!("{unit}/.terraform.lock.hcl\n"));
    scene.sandbox.configure("");
    terragrunt(scene, unit, "init").success();
    assert_eq!(locked(scene, unit), expected);
    scene.sandbox.sh(clean).success();
}

#[test]
fn a_unit_is_its_source_overlaid_with_its_own_and_its_generated_files() {
    let scene = widgets();
    let write = |path: &str, text: &str| scene.sandbox.write(&format!("live/{path}"), text);
    write("modules/app/versions.tf", &requires("acme/widget", ">= 1.0"));
    write("modules/app/main.tf", &call("common", "../common", ""));
    write("modules/common/main.tf", &requires("acme/widget", "< 2.0"));
    write("prod/app/terragrunt.hcl", &source("../../modules//app"));
    assert_agrees(&scene, "live/prod/app", &["acme/widget 1.2.0"]);

    write("prod/app/versions.tf", &requires("acme/widget", "~> 1.1.0"));
    assert_agrees(&scene, "live/prod/app", &["acme/widget 1.1.0"]);

    let generated = generate("versions.tf", &requires("acme/gadget", "1.0.0"));
    write("prod/app/terragrunt.hcl", &(source("../../modules//app") + &generated));
    assert_agrees(&scene, "live/prod/app", &["acme/gadget 1.0.0", "acme/widget 1.2.0"]);

    write("prod/app/terragrunt.hcl", &(source("../../modules//app") + &generated.replace("overwrite", "skip")));
    assert_agrees(&scene, "live/prod/app", &["acme/widget 1.1.0"]);
}

#[test]
fn a_unit_without_a_source_runs_on_its_own_files() {
    let scene = widgets();
    scene.sandbox.write("live/app/main.tf", requires("acme/widget", "< 2.0"));
    scene.sandbox.write("live/app/terragrunt.hcl", generate("a_override.tf", &requires("acme/widget", "1.0.0")));
    assert_agrees(&scene, "live/app", &["acme/widget 1.0.0"]);
}

#[test]
fn sources_and_requirements_are_computed_as_terragrunt_computes_them() {
    let scene = widgets();
    scene.commit("catalog", "v1.4.0", &[("modules/db/main.tf", &requires("acme/gadget", "1.0.0"))]);
    let root = r#"locals {
  stage    = read_terragrunt_config(find_in_parent_folders("stage.hcl"))
  pins     = yamldecode(file("${get_parent_terragrunt_dir()}/pins.yaml"))
  name     = basename(path_relative_to_include())
  base     = "git::git@github.com:acme/catalog.git//modules/${local.name}"
  widget   = lookup(local.pins.widget, get_env("STAGE"), "2.0.0")
}
"#;
    let generated = generate("versions.tf", &requires("acme/widget", "${local.widget}").replace("it =", "w ="));
    scene
        .sandbox
        .write("live/terragrunt.hcl", format!("{root}{}", generated.replace("versions.tf\"", "v_override.tf\"")));
    scene.sandbox.write("live/pins.yaml", "widget:\n  prod: \"1.1.0\"\n");
    scene.sandbox.write("live/prod/stage.hcl", "\u{feff}locals {\r\n  release = [1, 2 * 2, 0]\r\n}\r\n");
    let include = "include \"root\" {\n  path = find_in_parent_folders()\n  expose = true\n}\n";
    let computed = "${include.root.locals.base}?ref=v${join(\".\", include.root.locals.stage.locals.release)}";
    scene.sandbox.write("live/prod/db/terragrunt.hcl", format!("{include}{}", source(computed)));
    assert_agrees(&scene, "live/prod/db", &["acme/gadget 1.0.0", "acme/widget 1.1.0"]);
}

#[test]
fn a_units_source_overrides_the_one_that_it_includes() {
    let scene = widgets();
    scene.sandbox.write("live/modules/a/main.tf", requires("acme/widget", "1.0.0"));
    scene.sandbox.write("live/root.hcl", source("${get_parent_terragrunt_dir()}/modules/a"));
    let include = "include {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";
    scene.sandbox.write("live/app/terragrunt.hcl", include);
    assert_agrees(&scene, "live/app", &["acme/widget 1.0.0"]);

    scene.sandbox.remove("live/modules/a");
    scene.sandbox.write("live/modules/b/main.tf", requires("acme/widget", "1.1.0"));
    scene.sandbox.write("live/app/terragrunt.hcl", include.to_owned() + &source("../modules/b"));
    assert_agrees(&scene, "live/app", &["acme/widget 1.1.0"]);
}

#[test]
fn a_tfr_source_is_a_registry_module_and_one_with_a_host_is_reported_with_its_edit() {
    let scene = widgets();
    scene
        .origin
        .add_module(&Module::new("acme/net/aws", "1.0.0").file("parts/a/main.tf", &requires("acme/widget", "1.1.0")));
    scene.sandbox.write("live/app/terragrunt.hcl", source("tfr:///acme/net/aws//parts/a?version=1.0.0"));
    assert_agrees(&scene, "live/app", &["acme/widget 1.1.0"]);
    assert_eq!(scene.registry.tags("mirror/modules/acme/net/aws"), ["1.0.0"]);

    scene
        .sandbox
        .write("live/app/terragrunt.hcl", source("tfr://registry.opentofu.org/acme/net/aws//parts/a?version=1.0.0"));
    scene.run("publish live --modules=all --to ./store").success();
    let check = scene.run("check live --modules=all --from ./store").exits(1);
    assert_messages!(check, @"
    error: live/app/terragrunt.hcl:2: Terragrunt always downloads a `tfr://registry.opentofu.org/…` source from that host, so no mirror can serve it
      hint: replace `tfr://registry.opentofu.org/` with `tfr:///`
    checked 1 root module: 2 ok, 1 unknown
    ");
    assert_messages!(check, @"
    error: live/app/terragrunt.hcl:2: Terragrunt always downloads a `tfr://registry.opentofu.org/…` source from that host, so no mirror can serve it
      hint: replace `tfr://registry.opentofu.org/` with `tfr:///`
    checked 1 root module: 2 ok, 1 unknown
    ");
    scene.sandbox.write("live/app/terragrunt.hcl", source("tfr:///acme/net/aws//parts/a?version=1.0.0"));
    scene.run("check live --modules=all --from ./store").success();
}

#[test]
fn an_unknown_value_elsewhere_in_a_generated_file_does_not_hide_its_requirements() {
    let scene = widgets();
    let others = "locals {\n  a = \"${run_cmd(\"touch\", \"ran\")}\"\n  b = ${jsonencode(get_aws_account_id())}\n  \
                  c = \"${sops_decrypt_file(\"secrets.json\")}${dependency.db.outputs.name}\"\n}\n";
    let contents = others.to_owned() + &requires("acme/widget", "1.1.0");
    scene.sandbox.write("live/app/terragrunt.hcl", generate("provider.tf", &contents));
    let run = scene.run("publish live --modules=all --json --to STORE").success().lacks("warning:");
    assert_eq!(selected(&run), ["acme/widget 1.1.0"]);
    assert_eq!(scene.sandbox.sh("find . -name ran").success().stdout, "");
    assert!(scene.sandbox.proxy().refused().is_empty());
}

#[test]
fn a_unit_in_json_syntax_is_read_and_a_broken_one_fails_only_itself() {
    let scene = widgets();
    scene.sandbox.write("live/modules/a/main.tf", requires("acme/widget", "1.1.0"));
    let json = r#"{"locals": {"name": "a"}, "terraform": {"source": "../modules//${local.name}"}}"#;
    scene.sandbox.write("live/app/terragrunt.hcl.json", json);
    scene.sandbox.write("live/cut/terragrunt.hcl", "terraform {");
    scene.sandbox.write("live/gone/terragrunt.hcl", source("../modules/gone"));
    let run = scene.run("check live --set live --json").exits(1);
    assert_messages!(run, @r#"
    error: live/cut/terragrunt.hcl:1: a block or bracket opened here is not closed; add the closing one
      |     terraform {
    error: live/gone/terragrunt.hcl:2: the source `../modules/gone` is not a folder
      hint: correct the source, or skip the root module with `exclude` in the settings file
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/cut", "/gone"]
    checked 3 root modules: 1 ok, 2 failed
    "#);
    assert_eq!(run.column("root"), ["live/app", "live/cut", "live/gone"]);
    terragrunt(&scene, "live/app", "init").success();
    assert_eq!(locked(&scene, "live/app"), ["acme/widget 1.1.0"]);
}

#[test]
fn expressions_have_the_values_that_terragrunt_gives_them() {
    let expressions = r#"
        1 + 2 * 3 - 8 / 4 % 3
        -(2 - 5) >= 3 && !false || 1 == "1"
        [1.5 * 2, 7 / 2, "4" + 1, tonumber("10"), tobool("true"), tostring(3)]
        [upper("é"), lower("Ab"), trimspace(" a "), chomp("a\n"), trim("-a-", "-"), trimprefix("ab", "a"), trimsuffix("ab", "b")]
        [startswith("ab", "a"), endswith("ab", "a"), strcontains("ab", "b"), length("éa"), length({ a = 1 })]
        [substr("abcdé", -2, -1), substr("abc", 1, 9), indent(2, "a\nb"), split("/", "a//b"), join("-", ["a", 1])]
        [replace("a.b", ".", "-"), replace("a12", "/([a-z])([0-9]+)/", "$2$1"), format("%s-%d-%q%%", "a", 1, "b")]
        [regex("[a-z]+", "1ab"), regex("(a)(b)", "ab"), regex("(?P<x>a)", "a"), regexall("[ab]", "ab")]
        [lookup({ a = 1 }, "b", 2), keys({ b = 1, a = 2 }), values({ b = 1, a = 2 }), merge({ a = 1 }, null, { a = 2 })]
        [coalesce("", "a"), concat([1], [2]), element(["a", "b"], 3), slice([1, 2, 3], 1, 2), reverse([1, 2])]
        [flatten([[1], [[2]]]), contains(["a"], "a"), compact(["", "a"]), distinct(["b", "a", "b"]), toset(["b", "a"]), sort(["b", "a"])]
        [jsondecode("{\"a\": [1, null]}"), yamldecode("a: [1, b, true]"), try(local.shared.absent, "a"), can(regex("a", "b"))]
        [{ for k, v in { a = 1, b = 2 } : upper(k) => v if v > 1 }, { for v in ["a", "a"] : v => v... }, [{ a = 1 }][*].a]
        "%{ for v in [1, 2] ~} ${v}%{ if v == 1 }, %{ else }.%{ endif }%{~ endfor } $${a} %%{b}"
        [basename("a/b/"), dirname("a/b/c"), dirname("a"), fileexists("absent"), file("../../name.txt")]
        [get_terragrunt_dir(), get_parent_terragrunt_dir("root"), get_original_terragrunt_dir(), get_repo_root()]
        [path_relative_to_include("root"), path_relative_from_include("root"), get_path_to_repo_root(), get_path_from_repo_root()]
        [find_in_parent_folders("name.txt"), find_in_parent_folders("absent", "b"), get_env("STAGE", "a"), get_env("UNSET", "a")]
        [read_terragrunt_config("absent.hcl", { a = 1 }), include.root.locals.where, local.shared.locals.where]
        [feature.set.value, feature.unset.value, try(include.hidden.locals, "a"), read_terragrunt_config("../deep.hcl").inputs]
        templatefile("../../template.txt", { a = ["b"] })"#;
    let scene = widgets();
    let expressions: Vec<_> = expressions.trim().lines().map(str::trim).collect();
    let root =
        "locals {\n  where = [get_terragrunt_dir(), get_parent_terragrunt_dir(), path_relative_to_include()]\n}\n";
    scene.sandbox.write("live/root.hcl", root);
    scene.sandbox.write("live/hidden.hcl", "locals {}\ninputs = { a = { b = [1], c = 1 } }");
    let deep = "include {\n  path = \"../hidden.hcl\"\n  merge_strategy = \"deep\"\n}\ninputs = { a = { b = [2] } }";
    scene.sandbox.write("live/prod/deep.hcl", deep);
    scene.sandbox.write("live/name.txt", "a\n");
    scene.sandbox.write("live/template.txt", "%{ for v in a }${v}\n%{ endfor }");
    scene.sandbox.sh("git init -q .").success();
    let start = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n  expose = true\n}\n\
                 include \"hidden\" {\n  path = \"../../hidden.hcl\"\n}\n\
                 feature \"set\" { default = false }\nfeature \"unset\" { default = 1 }\n\
                 locals {\n  shared = read_terragrunt_config(\"../../root.hcl\")\n}\n";
    scene
        .sandbox
        .write("live/prod/app/terragrunt.hcl", format!("{start}inputs = {{ all = [{}] }}\n", expressions.join(",")));
    let rendered = terragrunt(&scene, "live/prod/app", "render --json").success().json();

    for (expression, expected) in expressions.iter().zip(rendered["inputs"]["all"].as_array().unwrap()) {
        scene.sandbox.write("live/prod/app/expected.json", expected.to_string());
        let version =
            format!("${{jsonencode({expression}) == jsonencode(jsondecode(file(\"expected.json\"))) ? 1 : 2}}.0.0");
        let generated = generate("v.tf", &requires("acme/widget", &version));
        scene.sandbox.write("live/prod/app/terragrunt.hcl", format!("{start}{generated}"));
        let run = scene
            .sandbox
            .command("tofumirror")
            .env("STAGE", "prod")
            .env("TG_FEATURE", "set=true")
            .args("check live --set live --json")
            .run();
        assert_eq!(run.success().column("version"), ["1.0.0"], "{expression} must be {expected}");
    }
}

#[test]
fn a_backend_file_and_an_absolute_path_replace_files_too() {
    let scene = widgets();
    scene.sandbox.write("live/modules/a/backend.tf", requires("acme/gadget", "1.0.0"));
    scene.sandbox.write("live/modules/a/main.tf", "");
    let state = "remote_state {\n  backend = \"local\"\n  config = {}\n  generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n}\n";
    let unit = |path| {
        source("../modules/a?ref=v1")
            + state
            + &generate("v.tf", &requires("acme/widget", "1.1.0")).replace("\"v.tf", path)
    };
    scene.sandbox.write("live/app/terragrunt.hcl", unit("\"v.tf"));
    assert_agrees(&scene, "live/app", &["acme/widget 1.1.0"]);
    scene.sandbox.write("live/app/terragrunt.hcl", unit("\"${get_terragrunt_dir()}/v.tf"));
    assert_eq!(selected(&scene.run("build live --json").success()), ["acme/widget 1.1.0"]);
}

#[test]
fn a_linked_unit_and_a_unit_that_its_neighbour_includes_are_roots() {
    let scene = widgets();
    let version = "${file(find_in_parent_folders(\"version\"))}";
    scene.sandbox.write("live/dev/app/terragrunt.hcl", generate("v.tf", &requires("acme/widget", version)));
    scene.sandbox.write("live/dev/version", "1.0.0");
    scene.sandbox.write("live/prod/version", "1.1.0");
    scene.sandbox.sh("ln -s ../dev/app live/prod/app; ln -s .. live/dev/cycle").success();
    let run = scene.run("check live ./live/dev --set live --json").success();
    assert_eq!(run.column("root"), ["live/dev/app", "live/prod/app"]);
    assert_eq!(run.column("version"), ["1.0.0", "1.1.0"]);
    terragrunt(&scene, "live/prod/app", "init").success().stdout_has("Installed acme/widget v1.1.0");

    scene.sandbox.require("other/old", &[("acme/widget", "1.2.0")]);
    scene.sandbox.require("other/new", &[("acme/widget", "2.0.0")]);
    scene.sandbox.write("other/prod/terragrunt.hcl", source("../old"));
    scene.sandbox.write(
        "other/dev/terragrunt.hcl",
        "include {\n  path = \"../prod/terragrunt.hcl\"\n}\n".to_owned() + &source("../new"),
    );
    assert_eq!(scene.run("check other --set other --json").success().column("root"), ["other/prod", "other/dev"]);
}

#[test]
fn a_units_own_modules_are_read_although_its_source_is_not() {
    let scene = widgets();
    scene.sandbox.write("live/app/terragrunt.hcl", source("github.com/acme/net"));
    scene.calls("live/app", &["./extra"]);
    scene.sandbox.require("live/app/extra", &[("acme/widget", "1.1.0")]);
    assert_eq!(selected(&scene.run("build live --modules=false --json").success()), ["acme/widget 1.1.0"]);
}

#[test]
fn a_token_in_a_source_without_a_scheme_is_not_printed() {
    let scene = widgets();
    let mut runs = Vec::new();
    for text in ["hunter2@github.com/acme/net.git", "git.example.com/acme/net.git?token=hunter2"] {
        scene.sandbox.write("live/app/terragrunt.hcl", source(text));
        runs.push(scene.run("build live").exits(2).lacks("hunter2"));
    }
    assert_messages!(runs, @"
    $ tofumirror build live
    error: live/app/terragrunt.hcl:2: the source `…@github.com/acme/net.git` is not a folder
      hint: correct the source, or skip the root module with `exclude` in the settings file

    $ tofumirror build live
    error: live/app/terragrunt.hcl:2: the source `git.example.com/acme/net.git` is not a folder
      hint: correct the source, or skip the root module with `exclude` in the settings file
    ");
}
