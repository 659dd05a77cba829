//! Terragrunt's provider cache, which stands between tofu and the mirror.

use testkit::{Command, Module, Origin, Release};

use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::serve::Served;
use crate::serve_login::TOKEN;
use crate::terragrunt::source;

/// `live/app` is a unit that requires a provider, and calls a registry module that requires a private one.
fn unit() -> Scene {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.1.0"));
    scene.origin.add(&Release::new("acme/gadget", "1.0.0"));
    let private = requires(&format!("{}/acme/gadget", Origin::PRIVATE_HOST), "1.0.0");
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").subdirectory("a").file("a/main.tf", &private));
    scene
        .sandbox
        .write("live/app/main.tf", requires("acme/widget", ">= 1.0.0") + &call("net", "acme/net/aws", "1.0.0"));
    scene.sandbox.write("live/app/terragrunt.hcl", "");
    scene
}

/// Starts from nothing, and checks that the cache was used and that nothing else was asked.
#[track_caller]
fn init(scene: &Scene, command: Command) -> String {
    scene.sandbox.sh("rm -rf live/*/.terra* ~/.cache/terragrunt").success();
    scene.origin.traffic().reset();
    command.env("TG_PROVIDER_CACHE", "1").env("TG_NON_INTERACTIVE", "true").run().success();
    assert!(
        scene.sandbox.path(&format!("~/.cache/terragrunt/providers/{}/acme/gadget", Origin::PRIVATE_HOST)).is_dir()
    );
    assert_eq!(scene.origin.traffic().requests().len(), 0);
    assert_eq!(scene.sandbox.proxy().refused(), [""; 0]);
    let lock = scene.sandbox.read("live/app/.terraform.lock.hcl");
    assert!(lock.contains("version     = \"1.1.0\"\n  constraints = \">= 1.0.0\""), "{lock}");
    lock
}

fn exec(scene: &Scene, store: &str, arguments: &str) -> Command {
    scene.sandbox.command("tofumirror").args(&format!("exec --from {store} -- terragrunt {arguments}"))
}

#[test]
fn it_gets_modules_and_the_real_constraints_through_exec() {
    let scene = unit();
    scene.run("export live --for both --modules --output b.tar").success();
    let app = || exec(&scene, "b.tar", "--working-dir live/app init");
    let lock = init(&scene, app());
    assert!(lock.contains("zh:"), "{lock}");
    for (flag, variable) in [("", "1"), ("--provider-cache", "0")] {
        let arguments = format!("--working-dir live/app run {flag} -- providers lock -platform=linux_arm64");
        exec(&scene, "b.tar", &arguments).env("TG_PROVIDER_CACHE", variable).run().success();
    }
    init(&scene, app().env("TG_TF_PATH", "terraform"));

    // Terragrunt would ask the real registry on account of either method.
    scene.sandbox.sh("mkdir local").success();
    let local = format!("filesystem_mirror {{ path = {:?} }}", scene.sandbox.path("local").to_str().unwrap());
    scene.sandbox.configure(&format!("provider_installation {{\n{local}\ndirect {{ exclude = [\"own/*\"] }}\n}}"));
    assert_eq!(init(&scene, app()), lock);

    // This one needs the variable that misleads the cache.
    scene.sandbox.configure("");
    scene.sandbox.write("live/remote/terragrunt.hcl", source("tfr:///acme/net/aws?version=1.0.0"));
    assert_eq!(init(&scene, exec(&scene, "b.tar", "run --all --working-dir live init")), lock);
}

#[test]
fn it_gets_unsigned_providers_through_exec() {
    let scene = unit();
    scene.run("export live --for both --modules --format filesystem-mirror --output tree").success();
    scene.run("publish --from ./tree --to ./store").success();
    scene.sandbox.require("live/app", &[(&format!("{}/acme/gadget", Origin::PRIVATE_HOST), "1.0.0")]);
    scene.sandbox.write("live/app/main.tf", requires("acme/widget", ">= 1.0.0"));
    scene.sandbox.sh("mv live/app/main.tf live/app/widget_override.tf").success();
    for program in ["tofu", "terraform"] {
        init(&scene, exec(&scene, "./store", "--working-dir live/app init").env("TG_TF_PATH", program));
    }
}

#[test]
fn it_takes_everything_from_serve_and_sends_the_token_nowhere_else() {
    let scene = unit();
    scene.run("export live --modules --output b.tar").success();
    scene.sandbox.write("tokens", TOKEN);
    let served = Served::start(&scene, "b.tar --tokens tokens");
    let credentials = |host: &str| format!("credentials {host:?} {{ token = {TOKEN:?} }}\n");
    scene.sandbox.configure(&credentials(&served.host));
    let printed = scene.run(&format!("config live --modules --from https://{}/providers/", served.host)).success();
    let hosts = |text: &str| {
        let named = text.lines().filter_map(|line| line.strip_prefix("# credentials \"")?.strip_suffix("\" {"));
        named.map(credentials).collect::<String>()
    };
    let (advised, _) = printed.stdout.split_once("leave out the rest").unwrap();
    for tokens in [hosts(&printed.stdout), hosts(advised)] {
        scene.sandbox.configure(&(printed.stdout.clone() + &tokens));
        init(&scene, scene.sandbox.command("terragrunt").args("--working-dir live/app init"));
    }
    // Here the cache ignores `host` blocks. The origin would let it in if it brought the server's token.
    scene.origin.require_api_token(TOKEN);
    let lock = scene.sandbox.command("terragrunt").env("TG_PROVIDER_CACHE", "1");
    lock.args("--working-dir live/app run -- providers lock -platform=linux_arm64")
        .run()
        .exits(1)
        .stderr_has("authentication credentials");
}
