//! A private registry is redirected wherever it is named, and however long that takes to find.

use testkit::{Module, Origin, Release};

use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::serve::Served;
use crate::serve_login::TOKEN;

const STORE: &str = "STORE/${hostname}/${namespace}/${type}";
const HOST: &str = Origin::PRIVATE_HOST;

/// `app` calls a public module, which calls a git module, and only that names the private registry.
fn hidden_registry() -> Scene {
    let scene = Scene::with_git_hosts(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    let inner = requires(&format!("{HOST}/acme/widget"), "1.0.0");
    scene.origin.add_module(&Module::new("acme/inner/aws", "1.0.0").file("main.tf", &inner));
    scene.commit("middle", "v1", &[("main.tf", &call("inner", &format!("{HOST}/acme/inner/aws"), "1.0.0"))]);
    let outer = call("middle", "git::https://git.example.com/acme/middle.git?ref=v1", "");
    scene.origin.add_module(&Module::new("acme/outer/aws", "1.0.0").file("main.tf", &outer));
    scene.sandbox.write("live/app/main.tf", call("outer", "acme/outer/aws", "1.0.0"));
    scene.run(&format!("publish live --for both --modules=all --to {STORE}")).success();
    scene.sandbox.sh("rm -r ~/.gitconfig ~/.cache/tofumirror").success();
    scene.origin.traffic().reset();
    scene
}

#[test]
fn exec_finds_it_for_every_kind_of_command() {
    let scene = hidden_registry();
    scene.run(&format!("check live --modules=all --from {STORE}")).success().lacks("warning");
    scene.sandbox.write("live/app/terragrunt.hcl", "");
    scene.sandbox.install_script("job", "cd live/app && tofu init");
    for command in [
        "-- terraform -chdir=live/app init",
        "absent -- tofu -chdir=live/app init",
        "-- job",
        "live -- job",
        "-- terragrunt run --all --non-interactive --provider-cache --working-dir live init",
    ] {
        scene.sandbox.sh("rm -rf live/app/.terraform* live/app/.terragrunt-cache").success();
        scene.run(&format!("exec --from {STORE} {command}")).success();
        // Only the registry protocol gives these.
        assert!(scene.sandbox.read("live/app/.terraform.lock.hcl").contains("zh:"), "{command}");
    }
    assert_eq!(scene.origin.traffic().requests().len(), 0);
}

#[test]
fn exec_finds_it_through_a_units_dependency() {
    let scene = hidden_registry();
    scene.sandbox.write("live/app/terragrunt.hcl", "");
    scene.sandbox.write("live/user/main.tf", "");
    scene.sandbox.write(
        "live/user/terragrunt.hcl",
        "dependency \"app\" {\n  config_path = \"../app\"\n  mock_outputs = { a = 1 }\n}\n",
    );
    scene.run(&format!("exec --from {STORE} -- terragrunt --non-interactive --working-dir live/user init")).success();
    assert!(scene.sandbox.read("live/app/.terraform.lock.hcl").contains("zh:"));
    assert_eq!(scene.origin.traffic().requests().len(), 0);
}

#[test]
fn exec_reads_a_source_with_the_variables_that_its_command_is_given() {
    let scene = hidden_registry();
    let text = "variable \"from\" { default = \"./absent\" }\nmodule \"it\" { source = var.from }\n";
    scene.sandbox.write("other/main.tf", text);
    scene.sandbox.write("other/it's.tfvars", "from = \"acme/outer/aws\"\n");
    for arguments in ["-var from=acme/outer/aws", "-var-file=it's.tfvars"] {
        scene.run(&format!("exec --from {STORE} -- tofu -chdir=other init {arguments}")).success();
        scene.sandbox.sh("rm -r other/.terraform*").success();
    }
    assert_eq!(scene.origin.traffic().requests().len(), 0);
}

#[test]
fn the_command_waits_for_a_slow_search() {
    let scene = hidden_registry();
    // The search cannot pass this file until something is written to it.
    let script = format!(
        "mkdir live/a; mkfifo live/a/main.tf; (sleep 1; touch written; echo >live/a/main.tf) &
        tofumirror exec --from '{}' -- sh -ec 'test -e written; cd live/app; tofu init'",
        scene.with_store(STORE)
    );
    scene.sandbox.sh(&script).success();
    assert_eq!(scene.origin.traffic().requests().len(), 0);

    let hanging = scene.run(&format!("exec --timeout 1 --from {STORE} -- false")).exits(1);
    assert_messages!(hanging, @"warning: the root modules could not be read in time, so the command may have asked a private registry itself");
}

#[test]
fn a_command_that_installs_nothing_does_not_ask_the_mirror() {
    let scene = hidden_registry();
    let front = testkit::Front::start(&scene.registry);
    scene.run(&format!("exec --from {} -- tofu -chdir=live/app version", front.store("mirror"))).success();
    assert_eq!(front.traffic().requests().len(), 0);
}

#[test]
fn config_asks_the_server_and_says_so_if_it_cannot() {
    let (scene, credentials) =
        (hidden_registry(), |host: &str| format!("credentials {host:?} {{ token = {TOKEN:?} }}\n"));
    scene.sandbox.write("tokens", TOKEN);
    let served = Served::start(&scene, &format!("{STORE} --tokens tokens"));
    let config = |flags| scene.run(&format!("config live {flags} --from https://{}/providers/", served.host)).success();
    assert_messages!(config("--modules=all"), @"warning: the configuration may lack what only a remote module names, because `registry.opentofu.org/acme/outer/aws` could not be read: the registry refused to list the tags of `127.0.0.1:[PORT]/registry.opentofu.org/modules/acme/outer/aws`: 401 Unauthorized: UNAUTHORIZED: this mirror needs a valid token; print it again when the mirror can be read, with a server's token in a `credentials` block");

    scene.sandbox.configure(&credentials(&served.host));
    scene.sandbox.write("~/.gitconfig", config("--format git").lacks("warning").lacks(TOKEN).stdout);
    scene.sandbox.write("~/.netrc", format!("machine 127.0.0.1 login any password {TOKEN}\n"));
    let printed = config("--modules=all").lacks("warning").lacks(TOKEN).stdout;
    scene.sandbox.configure(&(printed + &[&served.host, "registry.opentofu.org", HOST].map(credentials).concat()));
    scene.sandbox.tofu("-chdir=live/app init").success().stdout_has(&format!("Installed {HOST}/acme/widget"));
    assert_eq!(scene.origin.traffic().requests().len(), 0);
}
